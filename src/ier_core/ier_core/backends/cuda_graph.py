"""The compiled backend on a GPU: an update captured as one CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

_WARMUP_CALLS = 3


class CudaGraphFunction:
    """Captures `function`, and replays it at every call into the same result tensors.

    One graph launch replaces hundreds of kernel launches, which take longer than their arithmetic.
    """

    def __init__(self, function: Callable[[], dict[str, Tensor]]) -> None:
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            # cuBLAS and autograd initialize lazily, which is not allowed during capture.
            for _ in range(_WARMUP_CALLS):
                function()
        with torch.cuda.graph(self._graph, stream=stream):
            self._results = function()
        torch.cuda.current_stream().wait_stream(stream)

    def __call__(self) -> dict[str, Tensor]:
        self._graph.replay()
        return self._results
