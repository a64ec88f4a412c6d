"""Load the policies of a run directory. Only a call that returns a Policy imports torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ier_core.config.stored_run import StoredRun
from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import SpaceDimensions
from ier_core.storage import npz_io
from ier_core.storage.run_directory import BEST_POLICY_FILE, FINAL_POLICY_FILE

if TYPE_CHECKING:
    from ier_core.algorithms.policy import Policy


def load_policy(
    run_directory: Path, which: str = "final", overrides: Mapping[str, Any] | None = None
) -> "Policy":
    """Return the run's "final" or "best" policy. `restore_policy` describes `overrides`."""
    return restore_policy(run_directory, load_policy_file(run_directory, which), overrides)


def load_policy_file(run_directory: Path, which: str) -> dict[str, Any]:
    """Return the content of the policy file for `which`: "final", "best" or "record".

    It has the keys "step" and "policy". "record" reads the final policy's file, whose
    "record_actions" holds the best episode's actions, with shape (length, action_size).
    """
    initial_record = StoredRun.read(run_directory).values["initial_record"]
    if which == "best" and not (run_directory / BEST_POLICY_FILE).exists():
        raise InvalidInputError(
            f"policy cannot be 'best': {run_directory} has had no evaluation. Give final."
        )
    content = npz_io.load_tree(
        run_directory / (BEST_POLICY_FILE if which == "best" else FINAL_POLICY_FILE)
    )
    if which == "record" and not len(content["record_actions"]):
        raise InvalidInputError(
            f"policy cannot be 'record': no episode of {run_directory} passed its initial record, "
            f"{initial_record}. Give final or best."
        )
    return content


def restore_policy(
    run_directory: Path, content: Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> "Policy":
    """Return the policy in `content`, a result of `load_policy_file`.

    Any policy but an MlpPolicy needs the run's learner class. That is imported only if this user
    trusts it, or if `overrides` gives it as "algorithm".
    """
    from ier_core.algorithms.policy import decode_policy
    from ier_core.algorithms.torch_context import TorchContext
    from ier_core.training.factories import create_learner

    def create_policy(dimensions: SpaceDimensions) -> "Policy":
        # Inference needs neither a GPU nor the strategy, whose class may be absent or untrusted.
        inference_values = {"device": "cpu", "backend": "eager", "repetition": "none"}
        settings = StoredRun.read(run_directory).load_settings(
            {**(overrides or {}), **inference_values}
        )
        with TorchContext(settings.seed, "cpu").activate():
            rng = np.random.default_rng(settings.seed)
            return create_learner(settings, dimensions, rng).get_policy()

    return decode_policy(content["policy"], create_policy)
