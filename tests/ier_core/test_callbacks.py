import logging
import math
import struct

from tensorboardX.proto.event_pb2 import Event

from ier_core.callbacks.tensorboard import TensorBoardCallback
from ier_core.config.settings import Settings
from ier_core.storage.run_directory import RunDirectory
from ier_core.system.console import log_to_console
from ier_core.training.run_logger import RunLogger
from support.runs import train


def read_scalars(run_directory):
    """Return the values by (step, tag). A record is a length, a CRC, an Event and a CRC."""
    (path,) = (run_directory / "tensorboard").iterdir()
    content, scalars = path.read_bytes(), {}
    while content:
        (length,) = struct.unpack_from("<Q", content)
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        scalars |= {(event.step, value.tag): value.simple_value for value in event.summary.value}
    return scalars


def test_any_metric_reaches_tensorboard(tmp_path):
    callback = TensorBoardCallback()
    callback.on_training_start(Settings(), tmp_path, 0)
    run_logger = RunLogger(RunDirectory(tmp_path), [callback])
    run_logger.on_step(100, "policy")
    run_logger.on_metrics({"step": 3, "kl": 0.5, "repetition/size": 1e300})
    callback.on_training_end()
    assert read_scalars(tmp_path) == {
        (100, "learner/step"): 3,
        (100, "learner/kl"): 0.5,
        (100, "repetition/size"): math.inf,  # TensorBoard stores float32.
    }


def test_the_log_level_silences_progress_but_not_the_plot(tmp_path, capfd):
    with log_to_console(logging.WARNING):
        train(tmp_path, steps=15, eval_every=10)
    assert capfd.readouterr().out == ""
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
