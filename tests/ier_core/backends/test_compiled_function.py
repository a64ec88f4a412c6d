"""The choice of backend, and the isolation of the private PyTorch APIs that the trace needs."""

import logging
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from ier_core.algorithms.networks import TrainableMlp
from ier_core.backends.compiled_function import CompiledFunction
from support.runs import read_csv_rows, train

SOURCE_DIRECTORY = Path(__file__).parents[3] / "src"
PRIVATE_TORCH_API = re.compile(
    r"\btorch(\.\w+)*\.(_(?!_)\w+|jit\b|ops\b)"  # An attribute or a module.
    r"|\bfrom torch[\w.]* import .*\b(_\w+|jit|ops)\b"
    r"|__torch_(dispatch|function)__"
)


def make_call_counter(backend):
    """Return a function that adds the count of its Python calls to its input."""
    call_count = 0

    def add_call_count(tensor):
        nonlocal call_count
        call_count += 1
        return {"sum": tensor + call_count}

    return CompiledFunction(add_call_count, [(1,)], "cpu", backend=backend)


def call_three_times(function):
    return [function(np.zeros(1, np.float32))["sum"].item() for _ in range(3)]


def train_regression(backend):
    """Return the losses and the final state after six updates, of which the third is skipped."""
    rng = np.random.default_rng(0)
    network = TrainableMlp([8, 128, 128, 1], True, 1e-3, rng, "cpu")
    state = network.get_state_tensors()
    initial_state = {name: tensor.clone() for name, tensor in state.items()}

    def update(inputs, targets, skip):
        loss = (network.online(inputs) - targets).square().mean()
        network.minimize_loss(loss, skip)
        network.polyak_update(0.1)
        return {"loss": loss}

    function = CompiledFunction(update, [(64, 8), (64, 1), ()], "cpu", 2, backend)
    for name, tensor in state.items():
        tensor.copy_(initial_state[name])
    batches = rng.standard_normal((6, 64, 9), dtype=np.float32)
    losses = [
        function(batch[:, :8], batch[:, 8:], np.array(index == 2))["loss"].numpy().copy()
        for index, batch in enumerate(batches)
    ]
    return losses, state


def test_eager_and_compiled_updates_agree():
    eager_losses, eager_state = train_regression("eager")
    compiled_losses, compiled_state = train_regression("compiled")
    assert eager_state["count"] == 5
    np.testing.assert_allclose(compiled_losses, eager_losses, rtol=1e-4)
    torch.testing.assert_close(compiled_state, eager_state, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("algorithm", "preset"), [("sac", "fast"), ("td3", "paper")])
def test_eager_and_compiled_runs_agree(tmp_path, algorithm, preset):
    def train_and_read_returns(backend):
        settings = {"algorithm": algorithm, "preset": preset, "steps": 100, "eval_every": 0}
        run_directory = train(tmp_path / backend, backend=backend, **settings)
        return [float(episode["return"]) for episode in read_csv_rows(run_directory)]

    expected = train_and_read_returns("eager")
    assert train_and_read_returns("compiled") == pytest.approx(expected, abs=1e-4)


def test_python_state_advances_on_the_eager_backend_only():
    assert call_three_times(make_call_counter("eager")) == [1, 2, 3]
    assert call_three_times(make_call_counter("compiled")) == [1, 1, 1]


def test_untested_torch_release_gets_the_eager_backend_and_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(torch, "__version__", "2.160.0+cpu")
    monkeypatch.setattr(logging.getLogger("ier"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("ier"), "propagate", False)
    for _ in range(2):
        assert call_three_times(make_call_counter("compiled")) == [1, 2, 3]
    [message] = caplog.messages
    assert "2.160.0" in message and "eager" in message


def test_unknown_backend_is_rejected():
    with pytest.raises(ValueError, match="got 'jit'"):
        make_call_counter("jit")


def test_only_the_cpu_trace_uses_private_or_deprecated_torch_apis():
    directories = {
        path.parent.relative_to(SOURCE_DIRECTORY).as_posix()
        for path in SOURCE_DIRECTORY.rglob("*.py")
        if PRIVATE_TORCH_API.search(path.read_text())
    }
    assert directories == {"ier_core/ier_core/backends/cpu_trace"}


def test_eager_backend_does_not_import_the_cpu_trace():
    program = """
import sys
import ier_core.algorithms.sac, ier_core.algorithms.td3
from ier_core.backends.compiled_function import CompiledFunction
CompiledFunction(dict, [], "cpu", backend="eager")()
assert not [name for name in sys.modules if "cpu_trace" in name]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
