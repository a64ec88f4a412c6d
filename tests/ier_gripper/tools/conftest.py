import shutil
import signal

import pytest

from ier_gripper.rig import PAPER_RIG
from ier_twin.camera.source import TwinCamera
from support.servos import start_twin_servos


@pytest.fixture
def twin(tmp_path):
    with start_twin_servos(tmp_path) as twin:
        yield twin


@pytest.fixture
def rig_file(tmp_path, monkeypatch):
    """A user's copy of the shipped file, with the twin's devices."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    shutil.copy(PAPER_RIG.with_name("camera.yaml"), tmp_path)
    text = PAPER_RIG.read_text().replace("/dev/ttyUSB0", str(tmp_path / "ttyUSB0"))
    (tmp_path / "rig.yaml").write_text(text.replace("/dev/video0", str(tmp_path / "camera")))
    return tmp_path / "rig.yaml"


@pytest.fixture
def edit_rig_file(rig_file):
    def edit_rig_file(old, new):
        assert old in rig_file.read_text()
        rig_file.write_text(rig_file.read_text().replace(old, new, 1))

    return edit_rig_file


@pytest.fixture
def camera(twin, tmp_path):
    def get_pose():
        with twin.lock:
            twin.advance_simulation()
            return twin.simulation.data.qpos.copy()

    rig, model = twin.simulation.rig, twin.simulation.model
    path = tmp_path / "camera"
    with TwinCamera(path, model, rig.camera, rig.markers, rig.calibration, get_pose) as camera:
        yield camera
