"""Assign traced operations to threads. Every schedule gives bit-identical results."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import product

from ier_core.backends.cpu_trace.tracer import Operation, get_storage_pointer, get_view_key

_WAKEUP_MICROSECONDS = 40  # From one thread's result to the start of a thread that waits for it.
_SMALL_MICROSECONDS = 20  # A shorter operation joins a neighbor's block where it can.
_CRITICAL_PATH_WEIGHTS = (0.1, 0.2, 0.4, 0.8, 100)  # None suits every update, so all are tried.
_MATMUL_NAMES = ("aten::mm", "aten::addmm", "aten::addmm_", "mkldnn::_linear_pointwise")


@dataclass(eq=False)
class OpBlock:
    """Operations that one thread runs without synchronization, once `predecessors` have run."""

    predecessors: set["OpBlock"]
    operations: list[Operation] = field(default_factory=list)

    @property
    def microseconds(self) -> float:
        return sum(map(_estimate_microseconds, self.operations))

    def merge_predecessor(self, predecessor: "OpBlock") -> None:
        """Prepend the operations of `predecessor`, and inherit its dependencies."""
        self.predecessors = predecessor.predecessors | self.predecessors - {predecessor}
        self.operations[:0] = predecessor.operations


ThreadSchedule = list[OpBlock]


def schedule_operations(operations: list[Operation], thread_count: int) -> list[ThreadSchedule]:
    """Return the blocks of up to `thread_count` threads, each thread's in execution order."""
    blocks = _group_into_blocks(operations)
    candidates = [_assign_blocks(blocks, thread_count, weight) for weight in _CRITICAL_PATH_WEIGHTS]
    _, schedules = min(candidates, key=lambda candidate: candidate[0])
    return _merge_adjacent_blocks(schedules)


def _group_into_blocks(operations: list[Operation]) -> list[OpBlock]:
    """Make a block of each large operation, with the small ones that feed it or follow from it."""
    block_by_operation: dict[Operation, OpBlock] = {}
    closures: dict[OpBlock, set[OpBlock]] = {}  # A block with all its transitive predecessors.
    for operation, dependencies in _find_dependencies(operations).items():
        block = OpBlock({block_by_operation[dependency] for dependency in dependencies})
        ancestors = set().union(*map(closures.__getitem__, block.predecessors))
        if ancestors and _estimate_microseconds(operation) < _SMALL_MICROSECONDS:
            parents = (other for other in closures if closures[other] == ancestors)
            small_siblings = (
                other
                for other in closures
                if closures[other] - {other} == ancestors
                and _estimate_microseconds(other.operations[0]) < _SMALL_MICROSECONDS
            )
            block = next(parents, None) or next(small_siblings, block)
        closures.setdefault(block, ancestors | {block})
        block.operations.append(operation)
        block_by_operation[operation] = block

    blocks = list(closures)
    for block in reversed(closures):
        successors = [other for other in blocks if block in other.predecessors]
        if len(successors) == 1 and block.microseconds < _SMALL_MICROSECONDS:
            successors[0].merge_predecessor(block)
            blocks.remove(block)
    return blocks


def _assign_blocks(
    blocks: list[OpBlock], thread_count: int, critical_path_weight: float
) -> tuple[float, list[ThreadSchedule]]:
    """Return the estimated microseconds and the schedules that greedy list scheduling gives.

    The next block and its thread minimize start time - `critical_path_weight` * critical path,
    where a block's critical path is the duration of the longest dependency chain that it starts.
    """
    durations = {block: block.microseconds for block in blocks}
    critical_paths = dict(durations)
    for block in reversed(blocks):
        for predecessor in block.predecessors:
            critical_paths[predecessor] = max(
                critical_paths[predecessor], durations[predecessor] + critical_paths[block]
            )
    schedules: list[ThreadSchedule] = [[] for _ in range(min(thread_count, len(blocks)))]
    end_times: dict[OpBlock, float] = {}

    def get_start_time(block: OpBlock, schedule: ThreadSchedule) -> float:
        thread_start_time = 0 if schedule is schedules[0] else _WAKEUP_MICROSECONDS
        idle_time = end_times[schedule[-1]] if schedule else thread_start_time
        awaited_times = [end_times[other] for other in block.predecessors if other not in schedule]
        return max([idle_time, *awaited_times]) + _WAKEUP_MICROSECONDS * bool(awaited_times)

    while ready_blocks := [
        block
        for block in blocks
        if block not in end_times and block.predecessors <= end_times.keys()
    ]:
        block, schedule = min(
            product(ready_blocks, schedules),
            key=lambda pair: get_start_time(*pair) - critical_path_weight * critical_paths[pair[0]],
        )
        end_times[block] = get_start_time(block, schedule) + durations[block]
        schedule.append(block)
    return max(end_times.values()), [schedule for schedule in schedules if schedule]


def _merge_adjacent_blocks(schedules: list[ThreadSchedule]) -> list[ThreadSchedule]:
    """Keep a block boundary only where a thread waits for another, or another waits for it."""
    for schedule in schedules:  # Drop the dependencies that program order already implies.
        completed = set(schedule)
        for block in schedule:
            pending, block.predecessors = block.predecessors - completed, set()
            for other in schedules:
                if count := max(map(other.index, pending.intersection(other)), default=-1) + 1:
                    completed.update(other[:count])
                    block.predecessors.add(other[count - 1])
    awaited = set().union(*(block.predecessors for schedule in schedules for block in schedule))
    merged_schedules: list[ThreadSchedule] = [[] for _ in schedules]
    for schedule, merged in zip(schedules, merged_schedules, strict=True):
        for block in schedule:
            if merged and not block.predecessors and merged[-1] not in awaited:
                block.merge_predecessor(merged.pop())
            merged.append(block)
    return merged_schedules


def _find_dependencies(operations: list[Operation]) -> dict[Operation, set[Operation]]:
    """Map each operation to the earlier ones that must run before it.

    Those created or mutated one of its inputs, or read a tensor that it mutates.
    """
    dependencies = {}
    creators: dict[Hashable, Operation] = {}
    last_writers: dict[int, Operation] = {}
    readers: dict[int, list[Operation]] = defaultdict(list)
    for operation in operations:
        candidates = [creators.get(get_view_key(tensor)) for tensor in operation.inputs]
        candidates += [last_writers.get(get_storage_pointer(tensor)) for tensor in operation.inputs]
        for tensor in operation.mutated_inputs:
            candidates += readers.pop(get_storage_pointer(tensor), [])
            last_writers[get_storage_pointer(tensor)] = operation
        dependencies[operation] = {candidate for candidate in candidates if candidate}
        for tensor in operation.inputs:
            readers[get_storage_pointer(tensor)].append(operation)
        creators |= {get_view_key(tensor): operation for tensor in operation.outputs}
    return dependencies


def _estimate_microseconds(operation: Operation) -> float:
    """Return a rough duration, of which only the ratio to other operations' matters."""
    if operation.function.is_view:
        return 1.0
    duration = 2 + sum(tensor.numel() for tensor in operation.inputs + operation.outputs) / 16_000
    if operation.function._schema.name in _MATMUL_NAMES:
        left = [tensor for tensor in operation.inputs if tensor.dim() == 2][-2]
        result = (operation.outputs or operation.mutated_inputs)[0]
        duration += left.numel() * result.shape[1] / 100_000
    return duration
