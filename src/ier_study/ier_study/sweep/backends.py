"""Execute a sweep's jobs on this machine's cores, on a Ray cluster, or on a rig."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import psutil

from ier_core.errors import InvalidInputError
from ier_core.replay.replay_buffer import get_available_memory
from ier_study.settings import SweepSettings
from ier_study.sweep.job_process import LocalJobProcess
from ier_study.sweep.jobs import Job
from ier_study.sweep.runner import JobRunner


def run_locally(jobs: Sequence[Job], root: Path, options: SweepSettings) -> None:
    """Use `options.workers` processes, or as many as the cores and the available memory allow."""
    core_count = len(psutil.Process().cpu_affinity()) if psutil.LINUX else psutil.cpu_count()
    memory_limit = max(1, get_available_memory() // max(job.memory_bytes for job in jobs))
    runner = JobRunner(jobs, root, lambda job: LocalJobProcess(job.build_argv(), job.directory))
    runner.run_jobs(options.workers or min(_count_workers(jobs, core_count), memory_limit))


def run_on_cluster(jobs: Sequence[Job], root: Path, options: SweepSettings) -> None:
    """Use `options.workers` Ray actors, or as many as the cluster's cores allow."""
    if not find_spec("ray"):
        raise InvalidInputError(
            "cluster needs Ray. Install this package's extra: pip install '.[cluster]'."
        )
    from ier_study.sweep import ray_cluster

    with ray_cluster.connect_to_cluster(options.cluster) as core_count:
        runner = JobRunner(jobs, root, ray_cluster.RayJobProcess)
        runner.run_jobs(options.workers or _count_workers(jobs, core_count))


def run_on_rig(jobs: Sequence[Job], root: Path, options: SweepSettings) -> None:
    """Run one job at a time, and show its output, which may ask for an operator."""

    def start_job(job: Job) -> LocalJobProcess:
        return LocalJobProcess(job.build_argv(), job.directory, show_output=True)

    runner = JobRunner(jobs, root, start_job, cooldown_seconds=60 * options.cool_down)
    runner.run_jobs(worker_count=1, shares_terminal=True)


def _count_workers(jobs: Sequence[Job], core_count: int) -> int:
    return max(1, core_count // max(job.thread_count for job in jobs))
