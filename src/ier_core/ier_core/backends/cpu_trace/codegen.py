"""Compile traced operations to one TorchScript function, which runs without the GIL."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ier_core.backends.cpu_trace.tracer import Operation, TensorIndex


class ScriptedBlock:
    """Runs `operations` on a list of tensors that `tensor_index` indexes.

    Of the tensors that the operations create, it stores those in `required_indices` in that list.
    """

    def __init__(
        self, operations: Sequence[Operation], tensor_index: TensorIndex, required_indices: set[int]
    ) -> None:
        created = {tensor_index(tensor) for op in operations for tensor in op.outputs}
        consumed = {tensor_index(tensor) for op in operations for tensor in op.inputs}
        self._input_indices = sorted(consumed - created)
        self._output_indices = sorted(created & required_indices)

        lines = [f"def script({', '.join(f't{index}' for index in self._input_indices)}):"]
        mutated_lists = []
        for op in operations:
            arguments = [_format_value(value, tensor_index) for value in op.args]
            arguments += [
                f"{name}={_format_value(value, tensor_index)}" for name, value in op.kwargs.items()
            ]
            if op.mutated_inputs and isinstance(op.args[0], list):
                # TorchScript eliminates a call that mutates a list, unless that list is returned.
                mutated_lists.append(f"list{len(lines)}")
                lines.append(f"{mutated_lists[-1]} = {arguments[0]}")
                arguments[0] = mutated_lists[-1]
            call = f"torch.ops.{op.function.overloadpacket}({', '.join(arguments)})"
            targets = ", ".join(
                "_" if tensor is None else f"t{tensor_index(tensor)}" for tensor in op.results
            )
            lines.append(f"{targets} = {call}" if targets else call)
        outputs = f"[{', '.join(f't{index}' for index in self._output_indices)}]"
        lines.append(f"return {' + '.join([outputs, *mutated_lists])}\n")
        self._function = torch.jit.CompilationUnit("\n    ".join(lines)).script

    def __call__(self, tensors: list[Any]) -> None:
        results = self._function(*map(tensors.__getitem__, self._input_indices))
        for index, tensor in zip(self._output_indices, results, strict=False):
            tensors[index] = tensor


def _format_value(value: Any, tensor_index: TensorIndex) -> str:
    """Return the TorchScript expression for an operation's argument."""
    if isinstance(value, Tensor):
        return f"t{tensor_index(value)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_format_value(item, tensor_index) for item in value)}]"
    return f"torch.device('{value}')" if isinstance(value, torch.device) else repr(value)
