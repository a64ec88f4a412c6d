"""Record the ATen operations that a function executes, including those of backward passes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from torch import Tag, Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ier_core.backends.cpu_trace.matmul import aten, fuse_relu, select_matmul_kernel

_UNTRACEABLE_TAGS = {Tag.data_dependent_output, Tag.dynamic_output_shape, Tag.inplace_view}


@dataclass(eq=False)
class Operation:
    """One call of the operator `function`, with the tensors that it had during tracing."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: list[Tensor]
    mutated_inputs: list[Tensor]
    results: list[Tensor | None]  # None for a gradient that is not required.

    @property
    def outputs(self) -> list[Tensor]:
        return [result for result in self.results if result is not None]


def get_view_key(tensor: Tensor) -> Hashable:
    """Return a key that is equal for tensors with the same memory, shape, strides and dtype."""
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


class TensorIndex(dict[Hashable, int]):
    """Assigns consecutive indices to tensors. Tensors with equal view keys share an index."""

    def __call__(self, tensor: Tensor) -> int:
        return self.setdefault(get_view_key(tensor), len(self))


def get_storage_pointer(tensor: Tensor) -> int:
    """Return the address that a tensor shares with all its views."""
    return tensor.untyped_storage().data_ptr()


def trace_operations[T](function: Callable[[], T]) -> tuple[list[Operation], T]:
    """Call `function`, and return its operations and its result.

    The operations keep every tensor alive, so no address is reused during the trace.
    """
    with _Tracer() as tracer:
        return tracer.operations, function()


class _Tracer(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.operations: list[Operation] = []
        self._created_storages: set[int] = set()
        self._created_views: set[Hashable] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # True would import TorchDynamo, which takes over a second.

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if _UNTRACEABLE_TAGS.intersection(function.tags):
            raise TypeError(
                f"{function} cannot be traced, because the trace would fix its values or shapes. "
                "Use backend:=eager."
            )
        if function == aten.relu_.default and self.operations:
            previous = self.operations[-1]
            fused_args = fuse_relu(previous.function, previous.args)
            if fused_args and get_view_key(previous.outputs[0]) == get_view_key(args[0]):
                previous.args = fused_args
                return function(*args)
        function, args, kwargs = select_matmul_kernel(
            self._run_operation, function, args, kwargs or {}
        )
        return self._run_operation(function, *args, **kwargs)

    def _run_operation(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        parameters = function._schema.arguments
        names = (parameter.name for parameter in parameters)
        arguments = dict(zip(names, args, strict=False)) | kwargs
        mutated_inputs = _list_tensors(
            [arguments.get(parameter.name) for parameter in parameters if parameter.is_write]
        )
        results = [] if mutated_inputs else tree_leaves(result)
        outputs = _list_tensors(results)
        # A view of a persistent tensor stays valid, and a duplicate view already has an index.
        if function.is_view and (
            get_storage_pointer(args[0]) not in self._created_storages
            or self._created_views.issuperset(map(get_view_key, outputs))
        ):
            return result
        self._created_storages.update(map(get_storage_pointer, outputs))
        self._created_views.update(map(get_view_key, outputs))
        self.operations.append(
            Operation(function, args, kwargs, _list_tensors(arguments), mutated_inputs, results)
        )
        return result


def _list_tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
