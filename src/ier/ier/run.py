"""Read a run directory."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import yaml
from numpy.typing import NDArray

from ier_core.config import schema
from ier_core.config.stored_run import StoredRun
from ier_core.inference.settings import ExportSettings
from ier_core.storage.run_directory import RunDirectory
from ier_core.storage.run_log import RunLog

if TYPE_CHECKING:
    from ier_core.inference.env_units import EnvPolicy

Columns = dict[str, NDArray[Any]]

_EPISODE_DTYPES = {
    **{"step": int, "episode": int, "mode": str, "length": int, "return": float, "record": float},
    **{"seconds": float, "repeats_left": int, "fault": int, "repeated": int},
    "stored_return": float,
}
_EVALUATION_DTYPES = {"step": int, "episode": int, "return": float}


class Run(os.PathLike[str]):
    """A read-only view of the run in `directory`. It can be passed wherever a path can.

    Every access reads the files again, so it also follows a run that is still training.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).expanduser().absolute()
        StoredRun.read(self.directory)  # Raises if it holds no run.

    def __fspath__(self) -> str:
        return str(self.directory)

    def __str__(self) -> str:
        return str(self.directory)

    def __repr__(self) -> str:
        return f"Run({str(self.directory)!r})"

    @property
    def label(self) -> str:
        """The method's name in reports, such as IER-SAC."""
        return StoredRun.read(self.directory).label

    @property
    def config(self) -> dict[str, Any]:
        """The content of config.yaml: every setting by name, and the description of the Env."""
        stored_run = StoredRun.read(self.directory)
        typed_values = yaml.safe_load(stored_run.config_path.read_bytes())
        typed_values |= schema.to_builtins(stored_run.settings)
        return {key: typed_values[key] for key in stored_run.values}

    @property
    def episodes(self) -> Columns:
        """The columns of episodes.csv, as arrays with one element per training episode."""
        columns = _read_columns(RunDirectory(self.directory).episodes, _EPISODE_DTYPES)
        return columns | {"fault": columns["fault"].astype(bool)}

    @property
    def evaluations(self) -> Columns:
        """The columns of eval.csv, as arrays with one element per evaluation episode."""
        return _read_columns(RunDirectory(self.directory).evaluations, _EVALUATION_DTYPES)

    def load_policy(
        self, policy: Literal["final", "best"] = "final", **overrides: Any
    ) -> EnvPolicy:
        """Return the final policy, or that of the best evaluation, in the Env's own spaces.

        `overrides` may give `algorithm` and its settings, for an outside learner that this process
        cannot import or that this user has not yet trusted.
        """
        from ier_core.inference import policy_loader
        from ier_core.inference.env_units import EnvPolicy, EnvSpaces

        validate_override_names(StoredRun.read(self.directory), overrides)
        settings = schema.build_settings(ExportSettings, {"policy": policy})
        flat_policy = policy_loader.load_policy(self.directory, settings.policy, overrides)
        return EnvPolicy(flat_policy, EnvSpaces.read(self.directory))

    def load_replay(self) -> Columns:
        """Return the replay buffer of the latest checkpoint, oldest step first, in the Env's units.

        The keys are observations, actions, rewards, next_observations, terminations and
        truncations. Each array has one row per step. A row of a Box space has that space's shape
        and dtype; a row of any other space is flat, as `gymnasium.spaces.flatten` makes it.
        """
        from ier_core.inference.env_units import EnvSpaces, convert_transitions
        from ier_core.inference.replay_loader import load_transitions

        return convert_transitions(load_transitions(self.directory), EnvSpaces.read(self.directory))


def load_run(directory: str | os.PathLike[str]) -> Run:
    """Open the run in `directory`. Raises InvalidInputError if there is none."""
    return Run(directory)


def validate_override_names(
    run: StoredRun, overrides: Mapping[str, Any], *other_names: str
) -> None:
    """Reject a name that is neither in `other_names` nor a setting of the run's learner class."""
    learner_names = run.plugin_settings.get("algorithm", {})
    schema.validate_names(overrides, ["algorithm", "policy", *learner_names, *other_names])


def _read_columns(log: RunLog, dtypes: Mapping[str, type]) -> Columns:
    rows = log.read_rows()
    return {
        name: np.array([dtype(row[name]) for row in rows], dtype) for name, dtype in dtypes.items()
    }
