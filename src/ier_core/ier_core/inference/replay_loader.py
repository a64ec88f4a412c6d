"""Read the transitions that a run directory stores."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ier_core.config.stored_run import StoredRun
from ier_core.errors import InvalidInputError
from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.replay.transitions import SpaceDimensions
from ier_core.storage.checkpoints import CheckpointManager
from ier_core.storage.layout import CHECKPOINT_DIRECTORY
from ier_core.system.console import get_logger

logger = get_logger(__name__)


def load_transitions(run_directory: Path) -> dict[str, NDArray[Any]]:
    """Return the replay buffer of the run's latest checkpoint, with one row per step, oldest first.

    The keys are observations (flat), actions (in [-1, 1]), rewards, next_observations, terminations
    and truncations. Damaged rows are left out. A step is truncated if it did not terminate and the
    next row does not continue its episode. The run directory is not changed.
    """
    replay = _load_replay_buffer(StoredRun.read(run_directory))
    indices = replay.get_valid_indices(np.arange(len(replay) - replay.count_damaged()))
    transitions = replay.get_transitions(indices)
    terminations = transitions.terminated[:, 0] != 0
    is_last_step = np.ones(len(indices), bool)  # A checkpoint ends at an episode boundary.
    is_last_step[:-1] = (np.diff(indices) > 1) | (replay.get_episode_steps(indices[1:]) == 0)
    return {
        "observations": transitions.observation,
        "actions": transitions.action,
        "rewards": transitions.reward[:, 0],
        "next_observations": transitions.next_observation,
        "terminations": terminations,
        "truncations": is_last_step & ~terminations,
    }


def _load_replay_buffer(run: StoredRun) -> ReplayBuffer:
    signature, directory = run.env_signature, run.directory / CHECKPOINT_DIRECTORY
    dimensions = SpaceDimensions(int(signature["observation_size"]), len(signature["action_low"]))
    replay = ReplayBuffer(run.settings.buffer_size, dimensions, run.settings.steps)
    with ExitStack() as stack:
        if run.format_version == 1 and directory.is_dir():  # Its migration writes checksum files.
            temporary_directory = Path(stack.enter_context(TemporaryDirectory()))
            directory = shutil.copytree(directory, temporary_directory / CHECKPOINT_DIRECTORY)
        if CheckpointManager(directory, replay, ()).load(logger.warning) is None:
            raise InvalidInputError(f"{run.directory} has no checkpoint, so it has no replay.")
    return replay
