"""Run a function of fixed-shape tensors on the eager or the compiled backend."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ier_core.backends.cuda_graph import CudaGraphFunction
from ier_core.system.console import get_logger

logger = get_logger(__name__)

Metrics = dict[str, Tensor]

# The PyTorch releases (major.minor) on which tests/ier_core/backends passes.
TESTED_TORCH_RELEASES = ("2.16",)


class CompiledFunction:
    """Calls `function` with one float32 tensor per entry of `input_shapes`, on `device`.

    With `backend="eager"`, every call is a plain Python call, and the constructor makes none.

    With `backend="compiled"`, the constructor calls `function` on zeros and records its tensor
    operations, which every later call replays: as a trace on `thread_count` threads on the CPU, or
    as a CUDA graph. The caller must therefore restore any state that `function` modifies. Python
    numbers and branches are fixed in the recording, and `Tensor.item()` is an error. A PyTorch
    release outside `TESTED_TORCH_RELEASES` gets the eager backend, with a warning.
    """

    def __init__(
        self,
        function: Callable[..., Metrics],
        input_shapes: Sequence[Sequence[int]],
        device: str,
        thread_count: int = 1,
        backend: str = "compiled",
    ) -> None:
        if backend not in ("eager", "compiled"):
            raise ValueError(f"backend must be 'eager' or 'compiled'; got {backend!r}.")
        self._inputs = [torch.zeros(tuple(shape), device=device) for shape in input_shapes]
        bound_function = partial(function, *self._inputs)
        self._run: Callable[[], Metrics] = partial(_call_and_detach, bound_function)
        if backend == "compiled" and _check_torch_version(torch.__version__):
            self._run = _compile_function(self._run, device, thread_count)

    def __call__(self, *arrays: NDArray[np.float32]) -> Metrics:
        """Run on `arrays` and return detached results, which the next call may overwrite."""
        for tensor, array in zip(self._inputs, arrays, strict=True):
            tensor.copy_(torch.from_numpy(array))
        return self._run()


def _call_and_detach(function: Callable[[], Metrics]) -> Metrics:
    return {name: tensor.detach() for name, tensor in function().items()}


@cache
def _check_torch_version(version: str) -> bool:
    """Return whether the compiled backend is tested on `version`. If it is not, warn once."""
    is_tested = ".".join(version.split(".")[:2]) in TESTED_TORCH_RELEASES
    if not is_tested:
        logger.warning(
            f"The compiled backend is tested with PyTorch {', '.join(TESTED_TORCH_RELEASES)}, not "
            f"{version}, so updates run on the slower eager backend."
        )
    return is_tested


def _compile_function(
    function: Callable[[], Metrics], device: str, thread_count: int
) -> Callable[[], Metrics]:
    if device != "cpu":
        return CudaGraphFunction(function)
    # Imported on demand, because it depends on private and deprecated PyTorch APIs.
    from ier_core.backends.cpu_trace.executor import TracedFunction

    return TracedFunction(function, thread_count)
