"""Turn a sweep file into validated jobs, describe them, and execute them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ier_core.errors import InvalidInputError
from ier_core.storage.run_directory import lock_directory
from ier_core.system.files import prefix_errors
from ier_study.sweep import backends
from ier_study.sweep.differences import describe_differences
from ier_study.sweep.directory_names import build_run_paths
from ier_study.sweep.jobs import Job, create_jobs
from ier_study.sweep.run_spec import TaskLoader, resolve_runs
from ier_study.sweep.sweep_file import read_sweep_file

_RESET_SECONDS = 5.0  # Measured on the twin.


class SweepPlan:
    """The jobs of the sweep file at `path`, with `overrides` applied. Creating it writes nothing.

    Raises InvalidInputError if the settings of any run are invalid.
    """

    def __init__(self, path: Path, overrides: Mapping[str, str], loader: TaskLoader) -> None:
        self._loader = loader
        self.options, grid = read_sweep_file(path, overrides, loader.rig_settings_class)
        self.root = Path(self.options.folder or Path("runs", path.stem)).absolute()
        with prefix_errors(path):
            runs = resolve_runs(grid, loader)
        self._uses_rig = any(run.uses_rig for run in runs)
        is_parallel = self.options.cluster or self.options.workers > 1
        if self._uses_rig and (is_parallel or not all(run.uses_rig for run in runs)):
            raise InvalidInputError(
                "rig cannot be combined with cluster, workers above 1 or simulated runs: a rig "
                "executes one run at a time, on this machine. Give it a sweep of its own."
            )
        self.jobs = create_jobs(self.root, dict(zip(build_run_paths(runs), runs, strict=True)))
        self.unfinished_jobs = [job for job in self.jobs if not job.is_finished]

    def describe_jobs(self) -> Iterator[str]:
        """Yield lines: the job count, a rig's time estimate, and the stored runs that differ."""
        job_count = len(self.unfinished_jobs)
        yield f"{job_count} of {len(self.jobs)} runs to do, in {self.root}"
        if self._uses_rig:
            hours = sum(map(_estimate_rig_seconds, self.unfinished_jobs)) / 3600
            cooldown_hours = max(0, job_count - 1) * self.options.cool_down / 60
            yield f"About {hours:.1f} robot-hours, and {cooldown_hours:.1f} hours of cooling down."
        yield from describe_differences(self.jobs, self.root)

    def run_jobs(self) -> None:
        """Execute the unfinished jobs while holding the lock on `root`."""
        if not self.unfinished_jobs:
            return
        run_backend = backends.run_on_cluster if self.options.cluster else backends.run_locally
        if self._uses_rig:
            self._loader.validate_rig(self.jobs[0].run.values)
            run_backend = backends.run_on_rig
        with lock_directory(self.root, "folder"):
            run_backend(self.jobs, self.root, self.options)


def _estimate_rig_seconds(job: Job) -> float:
    """Assumes that every episode reaches its step limit. Each drop adds a reset."""
    settings, metadata = job.settings, job.run.env_metadata
    assert metadata.max_episode_steps and metadata.step_period
    remaining_steps = settings.steps - job.current_step
    evaluation_count = remaining_steps // settings.eval_every if settings.eval_every else 0
    episode_count = remaining_steps / metadata.max_episode_steps
    episode_count += evaluation_count * settings.eval_episodes
    return episode_count * (metadata.max_episode_steps * metadata.step_period + _RESET_SECONDS)
