"""The API in a fresh process, like a notebook's: what it imports and what it leaves behind."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import ier
from ier_core.algorithms.policy import ModulePolicy
from ier_core.algorithms.sac import Sac

PROGRAM = """
import sys
sys.modules["rclpy"] = sys.modules["ier_interfaces"] = None
import ier
assert not {"torch", "gymnasium", "mujoco", "scipy"} & sys.modules.keys()

import gc, json, logging, os, random, signal, threading
from concurrent.futures import ThreadPoolExecutor
import gymnasium, matplotlib, mujoco, numpy, torch

def get_process_state():
    loggers = logging.root, logging.getLogger("ier")
    return {
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "gc": (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()),
        "logging": [(list(logger.handlers), logger.level, logger.propagate) for logger in loggers],
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), sys.float_info.min / 2),
        "new threads": ThreadPoolExecutor(1).submit(torch.get_num_threads).result(),
        "rng": (random.getstate(), repr(numpy.random.get_state()), torch.get_rng_state().tolist()),
        "mujoco": mujoco.get_mju_user_warning(),
        "matplotlib": matplotlib.get_backend(auto_select=False),
    } | {f"${name}": value for name, value in os.environ.items()}

torch.set_num_threads(3)
mujoco.set_mju_user_warning(print)
matplotlib.use("svg")
state = get_process_state()

from ier_core.algorithms.policy import ModulePolicy
from ier_core.algorithms.sac import Sac
from ier_core.repetition.instant import InstantRepetition

class NotebookSac(Sac):
    def get_policy(self):
        return ModulePolicy(torch.nn.Linear(3, 1), self.dimensions)

class NotebookRepetition(InstantRepetition): ...

small = dict(steps=60, warmup_steps=20, hidden_sizes=[8], batch_size=8, max_episode_steps=10)
run = ier.train(
    gymnasium.make("Pendulum-v1"), algorithm=NotebookSac, repetition=NotebookRepetition,
    run_dir="notebook", **small,
)
ier.train(run_dir=run, resume=True, steps=70)
ier.evaluate(run, episodes=1)
with ThreadPoolExecutor(2) as pool:
    list(pool.map(lambda task: ier.train(task, **small), ["cartpole-swingup", "gripper-twin"]))
new_state = get_process_state()
changed_keys = [key for key in state | new_state if state.get(key) != new_state.get(key)]
assert not changed_keys, changed_keys
print("quiet:")
ier.train("Pendulum-v1", verbose=False, **small)
ier.evaluate(run, episodes=1, verbose=False)
print(json.dumps(run.load_policy()([0.6, 0.8, -1]).tolist()))
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def process(directory):
    return subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=directory, capture_output=True, text=True
    )


def test_api_needs_no_ros_and_restores_process_wide_state(process):
    assert process.returncode == 0, process.stderr
    assert "The final policy, as of step 70" in process.stdout


def test_verbose_false_prints_nothing(process):
    assert len(process.stdout.partition("quiet:\n")[2].splitlines()) == 1


def test_run_of_classes_from_main_loads_in_another_process(process, directory):
    run = ier.load_run(directory / "notebook")
    assert run.label.upper() == "NOTEBOOKREPETITION-NOTEBOOKSAC"
    with pytest.raises(ier.InvalidInputError, match="no class NotebookSac"):
        run.load_policy()

    class NotebookSac(Sac):
        def get_policy(self):
            return ModulePolicy(torch.nn.Linear(3, 1), self.dimensions)

    action = run.load_policy(algorithm=NotebookSac)(np.float32([0.6, 0.8, -1]))
    assert action.tolist() == json.loads(process.stdout.splitlines()[-1])
