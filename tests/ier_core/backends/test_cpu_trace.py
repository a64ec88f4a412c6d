import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ier_core.backends.cpu_trace.executor import TracedFunction

MATRIX_SIZE = 112  # Large enough for a matmul to get a block of its own.
OPERAND_INDICES = st.integers(0, 50)
OPCODES = st.sampled_from(["matmul", "layer", "add", "view", "lerp_", "foreach_mul_"])


def run_program(instructions, state):
    """Apply matmuls, views and in-place writes to the persistent `state` and to intermediates."""
    values = list(state)
    for opcode, *operand_indices in instructions:
        first, second = (values[index % len(values)] for index in operand_indices)
        if opcode == "matmul":
            values.append((first @ second).tanh())
        elif opcode == "layer":
            values.append(torch.addmm(second[0].clone(), first, second).relu_())
        elif opcode == "add":
            values.append(first + second[0])
        elif opcode == "view":
            values.append(first.t().detach())
        elif opcode == "lerp_":
            first[1:].lerp_(second[:-1].clone(), 0.5)
        else:
            torch._foreach_mul_([first], 0.75)
    return {"total": values[-1] + values[len(values) // 2]}


@given(
    st.lists(st.tuples(OPCODES, OPERAND_INDICES, OPERAND_INDICES), min_size=5, max_size=25),
    st.integers(1, 3),
)
def test_trace_matches_eager_execution_of_a_random_program(instructions, thread_count):
    generator = torch.Generator().manual_seed(0)
    initial_state = torch.rand(3, MATRIX_SIZE, MATRIX_SIZE, generator=generator).sub(0.5) / 8
    traced_state, eager_state = ([matrix.clone() for matrix in initial_state] for _ in range(2))
    traced = TracedFunction(lambda: run_program(instructions, traced_state), thread_count)
    run_program(instructions, eager_state)
    for _ in range(2):
        torch.testing.assert_close(
            (traced(), traced_state), (run_program(instructions, eager_state), eager_state)
        )


def test_function_that_calls_item_is_rejected():
    value = torch.ones(1)
    with pytest.raises(TypeError, match=r"cannot be traced.*backend:=eager"):
        TracedFunction(lambda: {"square": value * value.item()}, 1)


def test_error_in_one_thread_is_raised_and_blocks_no_other():
    left, right, index = torch.ones(256, 256), torch.ones(256, 256), torch.zeros(256, dtype=int)
    traced = TracedFunction(lambda: {"sum": left @ left + right.index_select(0, index) @ right}, 2)
    index += 999
    with pytest.raises(RuntimeError):
        traced()
    index.zero_()
    assert (traced()["sum"] == 512).all()


@pytest.mark.parametrize("is_flushing", [True, False])
def test_replay_restores_the_denormal_mode_of_the_caller(is_flushing):
    value = torch.ones(1)
    traced = TracedFunction(lambda: {"double": value * 2}, 1)
    is_flushing &= torch.set_flush_denormal(is_flushing)  # Not every CPU has the mode.
    try:
        traced()
        assert (sys.float_info.min / 2 == 0) == is_flushing
    finally:
        torch.set_flush_denormal(False)
