import re
import threading
import time
from dataclasses import replace
from itertools import cycle
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from ier_core.system.cpu_load import CpuMonitor
from ier_twin.camera.pipe import VideoPipe
from ier_vision.camera_stream import CameraStream
from ier_vision.capture import CameraDisconnectedError, Capture, configure_capture
from support.camera_helpers import RIG, StaticTwin, detect_markers, write_video
from support.polling import wait_until


@pytest.fixture
def twin(tmp_path):
    return StaticTwin(tmp_path)


@pytest.fixture
def short_frame_timeout(monkeypatch):
    monkeypatch.setattr("ier_vision.capture.FRAME_TIMEOUT", 0.2)


def test_frames_that_were_queued_behind_a_slow_reader_are_dropped(twin):
    frames, reader_resumed = [], threading.Event()
    stale_images = cycle([twin.capture_still_image() for _ in range(4)])
    twin.simulation.place_cube(10, 98)
    pipe = VideoPipe(twin.pipe)
    pipe.create_device()

    def write_frame(image, stamp=None):
        pipe.write_frame(
            image[:300], stamp or time.monotonic()
        )  # Five cropped frames fit the pipe.

    def append_and_block(frame):
        frames.append(frame)
        reader_resumed.wait()

    with CameraStream(twin.camera_settings, append_and_block):
        wait_until(lambda: write_frame(next(stale_images)) or frames)
        move_time = time.monotonic()
        threading.Timer(2 * RIG.camera.max_age, reader_resumed.set).start()
        for _ in range(4):
            write_frame(next(stale_images), move_time - 0.01)
        reader_resumed.wait()
        wait_until(lambda: write_frame(twin.capture_still_image()) or len(frames) > 1)
        pipe.remove_device()
    assert frames[1].time > move_time
    assert detect_markers(frames[1].image).cube.point[0] == pytest.approx(10, abs=0.5)


@pytest.mark.usefixtures("short_frame_timeout")
@pytest.mark.parametrize(
    ("fault", "expected"), [("unplugged_camera", "no camera at"), ("frozen_camera", "is frozen")]
)
def test_stream_reports_a_camera_fault_and_reconnects(twin, fault, expected):
    frames = []
    with twin.camera, CameraStream(twin.camera_settings, frames.append) as stream:
        wait_until(lambda: frames and not stream.error_message)
        twin.camera.inject_fault(fault)
        wait_until(lambda: expected in stream.error_message)
        clear_time = time.monotonic()
        twin.camera.clear_faults()
        wait_until(lambda: not stream.error_message and frames[-1].time > clear_time)
    assert stream.disconnect_count >= 1


@pytest.mark.usefixtures("short_frame_timeout")
def test_a_new_connection_to_a_frozen_camera_yields_no_frame(twin):
    twin.camera.inject_fault("frozen_camera")
    with (
        twin.camera,
        Capture(twin.camera_settings) as capture,
        pytest.raises(CameraDisconnectedError),
    ):
        next(capture.read_frames())


@pytest.mark.usefixtures("short_frame_timeout")
def test_a_source_with_only_stale_frames_is_disconnected(twin):
    pipe = VideoPipe(twin.pipe)
    pipe.create_device()

    def write_stale_frame():
        pipe.write_frame(twin.camera.capture_image(), time.monotonic() - 2)

    with CameraStream(twin.camera_settings, Mock()) as stream:
        wait_until(lambda: write_stale_frame() or "max_age" in stream.error_message)
        pipe.remove_device()
    assert stream.frame_count == 0


def test_a_video_file_plays_at_its_frame_rate(tmp_path):
    video = write_video(tmp_path / "clip.avi", [np.zeros((120, 160), np.uint8)] * 4, fps=25)
    with Capture(replace(RIG.camera, source=str(video))) as capture:
        times = [(frame.time, time.monotonic()) for frame in capture.read_frames()]
    assert [stamp - times[0][0] for stamp, _ in times] == pytest.approx([0, 0.04, 0.08, 0.12])
    assert all(stamp <= arrival for stamp, arrival in times)


def test_a_non_video_file_is_rejected(tmp_path):
    (tmp_path / "notes").write_text("not a video")
    with pytest.raises(CameraDisconnectedError, match="not a video source"):
        Capture(replace(RIG.camera, source=str(tmp_path / "notes")))


class FakeWebcam:
    """The controls of a UVC camera without a focus motor. A test cannot create a V4L2 device."""

    def __init__(self):
        self.values = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_EXPOSURE: 300}

    def set(self, control, value):
        is_locked = control == cv2.CAP_PROP_EXPOSURE and self.get(cv2.CAP_PROP_AUTO_EXPOSURE) == 3
        if not is_locked and control not in (cv2.CAP_PROP_FOCUS, cv2.CAP_PROP_AUTOFOCUS):
            self.values[control] = value

    def get(self, control):
        return self.values.get(control, -1)


def test_configure_capture_sets_exposure_and_reports_rejected_controls():
    webcam = FakeWebcam()
    assert configure_capture(webcam, replace(RIG.camera, focus=None)) == []
    assert webcam.get(cv2.CAP_PROP_EXPOSURE) == 80
    assert "the camera's focus is -1, not 30" in configure_capture(webcam, RIG.camera)


def test_corrupt_mjpg_frames_are_skipped_without_reopening(tmp_path):
    images = [np.full((120, 160), level, np.uint8) for level in range(20, 200, 20)]
    video = write_video(tmp_path / "clip.avi", images, fps=200)
    content = bytearray(video.read_bytes())
    offsets = [match.start() for match in re.finditer(b"\xff\xd8\xff", content)]
    for index in (3, 4, 7):
        size = int.from_bytes(content[offsets[index] - 4 : offsets[index]], "little")
        content[offsets[index] : offsets[index] + size] = bytes(size)
    video.write_bytes(content)
    with Capture(replace(RIG.camera, source=str(video))) as capture:
        levels = [frame.image.mean() for frame in capture.read_frames()]
    assert levels == pytest.approx([20, 40, 60, 120, 140, 180], abs=3)


def test_a_decoder_exception_is_skipped_and_latency_is_subtracted(tmp_path, monkeypatch):
    """V4L2's decoder raises on an empty payload. A test cannot create a V4L2 device."""
    reads = [(True, np.full((4, 4, 3), level, np.uint8)) for level in (1, 2)]
    stamp = time.monotonic()
    device = Mock(get=lambda _: 1000 * stamp)
    device.read.side_effect = [reads[0], cv2.error("!buf.empty()"), (False, None), reads[1]]
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    with Capture(replace(RIG.camera, source=str(tmp_path), latency=0.03, max_age=1)) as capture:
        frame = next(capture.read_frames())
    assert frame.image.mean() == 2
    assert stamp - frame.time == pytest.approx(RIG.camera.exposure + 0.03)


def test_a_stream_without_frames_reports_cpu_starvation(monkeypatch):
    monkeypatch.setattr(CpuMonitor, "describe_starvation", lambda _: "CPU overrun")
    assert CameraStream(RIG.camera, Mock()).error_message.endswith("CPU overrun")
