"""Select the fastest matrix multiplication kernel for this CPU."""

from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten
Call = tuple[Any, tuple[Any, ...], dict[str, Any]]  # An operator, its args and its kwargs.

# PyTorch's own matmul calls MKL, which does not use AVX-512 on AMD. oneDNN does, but it takes 15 µs
# to set up each call, so it is used only for large products.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_MIN_ONEDNN_MULTIPLICATIONS = 700_000
_ONEDNN_LINEAR = torch.ops.mkldnn._linear_pointwise.default if _HAS_AVX512 else None


def select_matmul_kernel(
    run_operation: Callable[..., Any], function: Any, args: Any, kwargs: dict[str, Any]
) -> Call:
    """Return a call equivalent to `function(*args, **kwargs)`, which may be that call itself.

    `run_operation` executes and records any operation that the new arguments need.
    """
    if _HAS_AVX512 and function in (aten.mm.default, aten.addmm.default) and not kwargs:
        bias, left, right = args[0] if len(args) == 3 else None, args[-2], args[-1]
        is_large = left.numel() * right.shape[1] >= _MIN_ONEDNN_MULTIPLICATIONS
        if is_large and (bias is None or bias.shape == right.shape[1:]):
            weight = run_operation(aten.t.default, right)
            return _ONEDNN_LINEAR, (left, weight, bias, "none", [], ""), {}
    return function, args, kwargs


def fuse_relu(function: Any, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """Return the arguments with which `function` also applies ReLU, or None if it cannot."""
    return (*args[:3], "relu", *args[4:]) if function == _ONEDNN_LINEAR else None
