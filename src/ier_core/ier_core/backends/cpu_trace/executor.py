"""Replay a traced function on several threads."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from ier_core.backends.cpu_trace.codegen import ScriptedBlock
from ier_core.backends.cpu_trace.scheduler import OpBlock, ThreadSchedule, schedule_operations
from ier_core.backends.cpu_trace.tracer import TensorIndex, trace_operations

_ABORT_POLL_PERIOD = 0.05  # Seconds.


class TracedFunction:
    """Calls `function` once to trace it. Each call replays that on the tensors' current values.

    Python numbers and branches are fixed in the trace, so `function` must not depend on any that
    change. The calling thread is one of the `thread_count` threads.
    """

    def __init__(self, function: Callable[[], dict[str, Tensor]], thread_count: int) -> None:
        operations, results = trace_operations(function)
        tensor_index = TensorIndex()
        self._result_indices = {name: tensor_index(tensor) for name, tensor in results.items()}
        self._schedules = schedule_operations(operations, thread_count)
        self._pool = ThreadPoolExecutor(thread_count, "cpu_trace", torch.set_num_threads, (1,))

        blocks = [block for schedule in self._schedules for block in schedule]
        # The tensors that cross a block's boundary: the results, and each block's outside inputs.
        shared = {tensor_index(tensor): tensor for tensor in results.values()}
        for block in blocks:
            local = {tensor_index(tensor) for op in block.operations for tensor in op.outputs}
            inputs = {tensor_index(t): t for op in block.operations for t in op.inputs}
            shared |= {index: tensor for index, tensor in inputs.items() if index not in local}
        self._scripts = {
            block: ScriptedBlock(block.operations, tensor_index, set(shared)) for block in blocks
        }

        created = {tensor_index(tensor) for op in operations for tensor in op.outputs}
        self._persistent_tensors: list[Tensor | None] = [None] * len(tensor_index)
        for index in shared.keys() - created:
            self._persistent_tensors[index] = shared[index].detach()
        for block in blocks:
            block.operations.clear()  # Frees the intermediate tensors of the tracing call.

    def __call__(self) -> dict[str, Tensor]:
        replay = _Replay(self._scripts, self._persistent_tensors.copy())
        futures = []
        try:
            for schedule in self._schedules[1:]:
                futures.append(self._pool.submit(replay.run_schedule, schedule))
            replay.run_schedule(self._schedules[0])
        except BaseException:  # A KeyboardInterrupt can arrive between any two of these calls.
            replay.is_aborted = True
            raise
        finally:
            for future in futures:
                future.result()
        return {name: replay.tensors[index] for name, index in self._result_indices.items()}


class _Replay:
    """The state that the threads share during one call of a TracedFunction."""

    def __init__(self, scripts: dict[OpBlock, ScriptedBlock], tensors: list[Any]) -> None:
        self.tensors, self.is_aborted, self._scripts = tensors, False, scripts
        self._locks = {block: threading.Lock() for block in scripts}  # Held until it has run.
        for lock in self._locks.values():
            lock.acquire()

    def run_schedule(self, schedule: ThreadSchedule) -> None:
        """Run one thread's blocks. Return early if another thread has raised an exception."""
        was_flushing = sys.float_info.min / 2 == 0  # PyTorch has no getter for this mode.
        try:
            # Adam's moments decay into denormal numbers, which are very slow on some CPUs.
            torch.set_flush_denormal(True)
            with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
                for block in schedule:
                    for predecessor in block.predecessors:
                        while not self._locks[predecessor].acquire(timeout=_ABORT_POLL_PERIOD):
                            if self.is_aborted:
                                return
                        self._locks[predecessor].release()
                    self._scripts[block](self.tensors)
                    self._locks[block].release()
        except BaseException:
            self.is_aborted = True
            raise
        finally:
            torch.set_flush_denormal(was_flushing)  # It would change a simulator in this thread.
