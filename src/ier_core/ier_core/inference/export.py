"""Export a policy as ONNX, from flat observations to flat actions in the Env's own units."""

import logging
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ier_core.algorithms.policy import Policy
from ier_core.config.stored_run import StoredRun
from ier_core.errors import Failure
from ier_core.inference import policy_loader
from ier_core.system.console import get_logger
from ier_core.system.files import open_atomic

logger = get_logger(__name__)


class _ScaledPolicy(torch.nn.Module):
    """Maps the actions of `policy` from [-1, 1] to [low, high]."""

    def __init__(self, policy: Policy, low: Tensor, high: Tensor) -> None:
        super().__init__()
        self.policy, self.low, self.high = policy, low, high

    def forward(self, observation: Tensor) -> Tensor:
        fraction = (self.policy.compute_actions(observation) + 1) / 2
        return (self.low + fraction * (self.high - self.low)).clamp(self.low, self.high)


def export_policy(
    run_directory: Path, which: str, output_path: Path, overrides: Mapping[str, Any] | None = None
) -> None:
    """Write the run's "final" or "best" policy to `output_path`.

    The input "observation" has shape (batch, observation_size), and the output "action" has shape
    (batch, action_size). `policy_loader.restore_policy` describes `overrides`.
    """
    run = StoredRun.read(run_directory)
    content = policy_loader.load_policy_file(run_directory, which)
    policy = policy_loader.restore_policy(run_directory, content, overrides)
    low, high = (
        torch.tensor([float(bound) for bound in run.env_signature[key]])
        for key in ("action_low", "action_high")
    )
    try:
        with _silence_exporter():
            program = torch.onnx.export(
                _ScaledPolicy(policy, low, high).eval(),
                (torch.zeros(2, policy.dimensions.observation_size),),
                input_names=["observation"],
                output_names=["action"],
                dynamic_shapes=[{0: "batch"}],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise Failure(f"PyTorch cannot export the policy of {run_directory}: {cause}") from error
    assert program
    program.model.metadata_props.update(
        env=run.env_name or "", step=str(content["step"]), action_repeat=str(policy.action_repeat)
    )
    for node in program.model.graph:
        node.metadata_props.clear()  # They hold stack traces, with local paths.
    with open_atomic(output_path) as file:
        file.write(program.model_proto.SerializeToString())
    if policy.action_repeat > 1:
        logger.info("Hold each of its actions for %d steps, as training did.", policy.action_repeat)


@contextmanager
def _silence_exporter() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for name in ("torch.onnx", "torch.utils.flop_counter"):  # They miss torchvision and Triton.
            torch_logger = logging.getLogger(name)
            stack.callback(torch_logger.setLevel, torch_logger.level)
            torch_logger.setLevel(logging.ERROR)
        if "triton" not in sys.modules:
            # The exporter imports this GPU compiler without need, and it reports leaks at exit.
            sys.modules["triton"] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, "triton")
        yield
