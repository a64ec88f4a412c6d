"""Execute jobs concurrently, restart those that are killed, and log the progress."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

from ier_core.errors import Failure
from ier_core.storage.status_summary import format_duration
from ier_core.system import shutdown
from ier_core.system.console import get_logger
from ier_study.sweep.jobs import Job, JobHandle, JobState, JobStatus

logger = get_logger(__name__)

_POLL_SECONDS = 0.5
_TERMINAL_PROGRESS_SECONDS, _LOG_PROGRESS_SECONDS = 1, 30
_MAX_ATTEMPTS_WITHOUT_PROGRESS = 3


class JobRunner:
    """Executes the unfinished `jobs` in order. Messages name them relative to `root`.

    `cooldown_seconds` is the minimum time from the end of one attempt to the start of the next.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        root: Path,
        start_job: Callable[[Job], JobHandle],
        cooldown_seconds: float = 0,
    ) -> None:
        self._root, self._start_job, self._cooldown_seconds = root, start_job, cooldown_seconds
        self._statuses = {
            job: JobStatus(
                JobState.FINISHED if job.is_finished else JobState.PENDING, job.current_step
            )
            for job in jobs
        }
        self._next_start_time = 0.0

    def run_jobs(self, worker_count: int, shares_terminal: bool = False) -> None:
        """Return when all jobs have ended, or after a shutdown. Raises Failure if any failed.

        With `shares_terminal`, the jobs print too, so the progress line is not overwritten.
        """
        start_time, start_steps = time.monotonic(), self._count_steps()
        pending_jobs = self._select_jobs(JobState.PENDING)
        is_transient = sys.stdout.isatty() and not shares_terminal
        period = _TERMINAL_PROGRESS_SECONDS if is_transient else _LOG_PROGRESS_SECONDS
        with ThreadPoolExecutor(worker_count) as executor:
            futures = [executor.submit(self._run_with_retries, job) for job in pending_jobs]
            while wait(futures, period).not_done:
                step_rate = (self._count_steps() - start_steps) / (time.monotonic() - start_time)
                progress = self._format_progress(step_rate, min(worker_count, len(pending_jobs)))
                logger.info(progress, extra={"transient": is_transient})
        for future in futures:
            future.result()
        logger.info(self._format_progress())
        if shutdown.requested.is_set():
            logger.info("Stopped and saved. The same command resumes the sweep.")
        if failures := [
            f"  {self._get_name(job)}: {self._statuses[job].message}"
            for job in self._select_jobs(JobState.FAILED)
        ]:
            raise Failure("\n".join([f"{len(failures)} of the runs failed:", *failures]))

    def _run_with_retries(self, job: Job) -> None:
        name = self._get_name(job)
        max_step, stalled_attempts = job.current_step, 0
        while not shutdown.requested.wait(self._next_start_time - time.monotonic()):
            try:
                status = self._run_attempt(job)
            except OSError as error:
                status = JobStatus(JobState.FAILED, max_step, str(error))
            step = job.current_step
            if job.is_finished:
                self._statuses[job] = JobStatus(JobState.FINISHED, step)
                return logger.info("Finished: %s", name)
            self._statuses[job] = JobStatus(JobState.PENDING, step)
            if shutdown.requested.is_set():
                break
            stalled_attempts = 0 if step > max_step else stalled_attempts + 1
            max_step = max(step, max_step)
            # A run that exited with an error would fail again, so only a killed one is retried.
            is_error = status.state is JobState.FAILED
            if is_error or stalled_attempts == _MAX_ATTEMPTS_WITHOUT_PROGRESS:
                stall_message = f"killed {stalled_attempts} times at the same step."
                message = status.message if is_error else stall_message
                self._statuses[job] = JobStatus(JobState.FAILED, step, message)
                return logger.info("Failed: %s", name)
            logger.info("Killed, and resumed: %s", name)
        return None

    def _run_attempt(self, job: Job) -> JobStatus:
        with closing(self._start_job(job)) as handle:
            while (status := handle.poll()).state.is_active:
                self._log_pause_change(job, status)
                self._statuses[job] = status
                if shutdown.requested.wait(_POLL_SECONDS):
                    handle.stop()
        self._next_start_time = time.monotonic() + self._cooldown_seconds
        return status

    def _log_pause_change(self, job: Job, status: JobStatus) -> None:
        previous = self._statuses[job]
        if status.state is JobState.PAUSED:
            if status.message != previous.message:
                logger.info("Paused: %s: %s", self._get_name(job), status.message)
        elif previous.state is JobState.PAUSED:
            logger.info("Resumed: %s", self._get_name(job))

    def _format_progress(self, step_rate: float = 0, worker_count: int = 1) -> str:
        """`step_rate` is in steps per second, over all workers. If 0, no time is estimated."""
        counts = Counter(status.state for status in self._statuses.values())
        fraction = self._count_steps() / sum(job.settings.steps for job in self._statuses)
        line = f"{counts[JobState.FINISHED]} of {len(self._statuses)} runs finished"
        line += f", {fraction:.0%} of the steps"
        if counts[JobState.FAILED]:
            line += f", {counts[JobState.FAILED]} failed"
        if counts[JobState.PAUSED]:
            line += f", {counts[JobState.PAUSED]} paused"
        elif step_rate > 0:
            remaining_steps = [
                job.settings.steps - status.step
                for job, status in self._statuses.items()
                if status.state.is_active
            ]
            # The longest job advances at the rate of one worker.
            steps = max(sum(remaining_steps), max(remaining_steps, default=0) * worker_count)
            line += f", {step_rate:.1f} a second, about {format_duration(steps / step_rate)} left"
        return line

    def _select_jobs(self, state: JobState) -> list[Job]:
        return [job for job, status in self._statuses.items() if status.state is state]

    def _count_steps(self) -> int:
        return sum(status.step for status in self._statuses.values())

    def _get_name(self, job: Job) -> Path:
        return job.directory.relative_to(self._root)
