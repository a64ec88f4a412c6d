"""Jobs on a Ray cluster. Each trains in a directory on its node, which is copied to the driver."""

import logging
import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ray

from ier_core.errors import Failure
from ier_core.system import shutdown
from ier_core.system.console import get_logger
from ier_study.sweep.directory_sync import Listing, SyncedDirectory, is_outdated, sync_directory
from ier_study.sweep.job_process import LocalJobProcess
from ier_study.sweep.jobs import Job, JobState, JobStatus

logger = get_logger(__name__)

_POLL_SECONDS = 1.0
_POLLS_BEFORE_WAIT_NOTICE = 60


@contextmanager
def connect_to_cluster(address: str) -> Iterator[int]:
    """Connect for the duration of the block, and yield the cluster's core count."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise Failure(f"cannot connect to the Ray cluster at {address}: {error}") from None
    shutdown.install_signal_handlers()  # ray.init has replaced the SIGTERM handler.
    try:
        yield int(ray.cluster_resources().get("CPU", 1))
    finally:
        ray.shutdown()


class JobActor(SyncedDirectory):
    """The Ray actor: a temporary run directory, and the process that trains in it."""

    def __init__(self) -> None:
        self._temporary_directory = TemporaryDirectory(".ier")
        super().__init__(Path(self._temporary_directory.name, "run"))
        self._process: LocalJobProcess | None = None

    def start(self, argv: Sequence[str]) -> None:
        self._process = LocalJobProcess(argv, self.path)

    def poll(self, should_stop: bool) -> JobStatus:
        assert self._process
        if should_stop:
            self._process.stop()
        status = self._process.poll()
        if status.state is JobState.PAUSED:
            return status._replace(message=f"on the node {socket.gethostname()}: {status.message}")
        return status

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._temporary_directory.cleanup()


class _BlockingProxy:
    """Calls the methods of a Ray actor, and waits for their results."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: ray.get(getattr(self._actor, name).remote(*arguments))


class RayJobProcess:
    """One attempt at `job` in a `JobActor`. Each checkpoint is copied to `job.directory`."""

    def __init__(self, job: Job) -> None:
        self._job, self._local_directory = job, SyncedDirectory(job.directory)
        actor_class: Any = ray.remote(JobActor)
        self._actor = actor_class.options(
            num_cpus=job.thread_count,
            num_gpus=int(job.settings.device == "cuda"),
            memory=job.memory_bytes,
        ).remote()
        self._proxy: Any = _BlockingProxy(self._actor)
        self._first_call = self._actor.list_files.remote()  # Returns once the actor is scheduled.
        self._pending_poll_count = 0
        self._synced_listing: Listing | None = None  # None until the process has started.
        self._should_stop = False

    def poll(self) -> JobStatus:
        try:
            return self._poll_actor()
        except ray.exceptions.RayActorError:
            return JobStatus(JobState.KILLED, self._job.current_step)
        except ray.exceptions.RayError as error:
            last_line = str(error).strip().rpartition("\n")[2]
            return JobStatus(JobState.FAILED, self._job.current_step, last_line)

    def stop(self) -> None:
        self._should_stop = True

    def close(self) -> None:
        if self._synced_listing is not None:
            with suppress(ray.exceptions.RayError):
                self._proxy.close()
        ray.kill(self._actor)

    def _poll_actor(self) -> JobStatus:
        if self._synced_listing is None:
            if not self._wait_until_scheduled():
                state = JobState.EXITED if self._should_stop else JobState.PENDING
                return JobStatus(state, self._job.current_step)
            sync_directory(self._local_directory, self._proxy, {})
            self._synced_listing = self._proxy.list_files()
            self._proxy.start(self._job.build_argv())
        time.sleep(_POLL_SECONDS)
        status: JobStatus = self._proxy.poll(self._should_stop)
        listing = self._synced_listing
        if not status.state.is_active or is_outdated(listing, self._proxy.list_files()):
            self._synced_listing = sync_directory(self._proxy, self._local_directory, listing)
        return status

    def _wait_until_scheduled(self) -> bool:
        """Return whether the actor is scheduled within one poll period."""
        if ray.wait([self._first_call], timeout=_POLL_SECONDS)[0]:
            return True
        self._pending_poll_count += 1
        if self._pending_poll_count == _POLLS_BEFORE_WAIT_NOTICE:
            logger.info("Waiting for a node with enough resources for %s", self._job.directory)
        return False
