"""Whatever arrives from outside, no node dies and no servo is sent beyond its limits."""

import math
import random
import threading
from array import array

import numpy as np
import pytest

pytest.importorskip("rclpy")

from builtin_interfaces.msg import Time
from ier_interfaces.msg import Action, Markers, Step
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ier_core.system import shutdown
from ier_gripper.joints import JOINTS
from ier_gripper.nodes.aruco_tracker import create_tracker
from ier_link import qos
from ier_link.client import RosEnv
from ier_link.images import image_to_message
from ier_link.inbox import Inbox
from ier_link.server import EnvServer
from ier_twin.bus import emulator
from ier_twin.bus.protocol import encode_status, take_packets
from ier_twin.env import GripperTwin
from ier_vision.marker_conversions import message_to_detections
from support.polling import wait_until
from support.servos import GRASP, OPEN, RIG, run_in_thread, start_driver, start_twin_servos

EDGE_CASE_VALUES = (math.nan, math.inf, -math.inf, 3e38, -3e38, 1e-45, 1.5, -1.0, 0.0)


def test_actions_with_nan_the_wrong_length_or_stale_step_numbers(node, monkeypatch):
    monkeypatch.setattr(shutdown, "requested", threading.Event())
    rng, env, server, moves = random.Random(0), GripperTwin(), EnvServer(node), []
    move = env.rig.move_joints
    monkeypatch.setattr(env.rig, "move_joints", lambda angles: (moves.append(angles), move(angles)))
    actions = node.create_publisher(Action, "action", qos.RELIABLE)
    steps = Inbox(node, Step, "step", qos.RELIABLE)

    def collect_responses(**fields):
        """Send a request, and return the responses that precede that to a HOLD."""
        actions.publish(Action(client=1, **fields))
        actions.publish(Action(client=1, kind=Action.HOLD))
        return list(iter(lambda: (step := steps.take(30)).episode and step, 0))

    with run_in_thread(lambda done: server.serve(env)):
        try:
            wait_until(lambda: actions.get_subscription_count())
            wait_until(steps.subscription.get_publisher_count)
            episode, step, executed_keys = 1, 0, set()
            for _ in range(400):
                length = rng.choice([4] * 9 + [0, 3, 5, 1000])
                uses_edge_cases = rng.random() < 0.3
                values = [
                    rng.choice(EDGE_CASE_VALUES) if uses_edge_cases else 0.3 for _ in range(length)
                ]
                number = rng.choice([step] * 6 + [0, max(step - 1, 0), step + 1, 2**64 - 1])
                kind = rng.choice([Action.ACT] * 9 + [200]) if number else Action.RESET
                before = len(moves)
                request = {"episode": max(1, episode - (rng.random() < 0.1)), "step": number}
                for response in collect_responses(kind=kind, action=array("f", values), **request):
                    ran = (
                        response.status == Step.OK
                        and (response.episode, response.step) not in executed_keys
                    )
                    assert ran or len(moves) == before
                    if ran:
                        assert not number or (length == 4 and all(map(math.isfinite, values)))
                        executed_keys.add((response.episode, response.step))
                        ended = response.terminated or response.truncated
                        episode, step = (episode + 1, 0) if ended else (episode, number + 1)
            actions.publish(Action(client=1, kind=Action.RELEASE))
            with RosEnv(node.get_namespace()) as client:
                assert client.reset()[0].shape == env.observation_space.shape
        finally:
            shutdown.requested.set()
    assert len(executed_keys) > 50
    for servo, *angles in zip(RIG.bus.servos, *moves, strict=True):
        assert servo.low - 1e-6 <= min(angles) <= max(angles) <= servo.high + 1e-6


def test_servo_replies_with_valid_checksums_and_random_data(tmp_path, monkeypatch):
    rng, dispatch_packet, corrupted, goals = random.Random(0), emulator.dispatch_packet, [], set()

    def corrupt_replies(request, baud, devices, faults):
        replies, seconds = dispatch_packet(request, baud, devices, faults)
        goals.update((d.servo, d.memory["goal"]) for d in devices if d.memory["torque"])
        packets = take_packets(bytearray(replies))
        if not packets or len(corrupted) >= 60 or rng.random() > 0.15:
            return replies, seconds
        corrupted.append(packets)
        noise = [encode_status(p.id, 0, rng.randbytes(len(p.parameters) - 1)) for p in packets]
        return b"".join(noise), seconds

    def command_and_recover():
        driver.submit_command(JOINTS, rng.choice([OPEN, GRASP]))
        if driver.get_state()[0] == "fault":
            driver.request_recovery()
        return len(corrupted) >= 60 and driver.get_state()[0] == "active"

    monkeypatch.setattr(emulator, "dispatch_packet", corrupt_replies)
    with start_twin_servos(tmp_path) as twin, start_driver(twin.bus, tmp_path) as driver:
        wait_until(command_and_recover, 90)
    assert {status.state for status in driver.history} > {"active", "fault"}
    assert all(
        servo.low - 0.01 < servo.ticks_to_radians(goal) < servo.high + 0.01 for servo, goal in goals
    )


def test_images_with_inconsistent_fields(node):
    rng, tracker = random.Random(0), create_tracker(node, RIG)
    markers = Inbox(node, Markers, "markers", qos.RELIABLE)
    wait_until(markers.subscription.get_publisher_count)
    for _ in range(150):
        step = rng.choice([0, 1, 639, 640, 1920, 2**32 - 1])
        image = Image(
            header=Header(stamp=Time(sec=rng.choice([-(2**31), 0, 2**31 - 1]), nanosec=2**32 - 1)),
            width=rng.choice([640] * 5 + [0]),
            height=480,
            step=step,
            encoding=rng.choice(["mono8", "rgb8", "mono16", "32FC1", "8UC9", "", "é"]),
            data=array("B", bytes(rng.choice([0, 7, 640 * 480, 1920 * 480]))),
        )
        tracker._on_image(image, {"received_timestamp": 0})
    assert not markers.take(0)
    header = Header(stamp=node.get_clock().now().to_msg())
    image = image_to_message(np.zeros((480, 640), np.uint8), header)
    tracker._on_image(
        image, {"received_timestamp": header.stamp.sec * 10**9 + header.stamp.nanosec}
    )
    assert not markers.take(10).ids


@pytest.mark.parametrize(
    "fields",
    [
        {"ids": [1], "pixels": [1.0]},
        {"ids": [1, 2], "pixels": [1.0, 2.0]},
        {"ids": [1], "pixels": [1.0, 2.0], "points": [1.0, 2.0, 3.0]},
        {"ids": [1], "pixels": [1.0, math.nan]},
        {"cube_seen": True, "cube_angle": math.inf},
    ],
)
def test_malformed_markers_give_no_detections(fields):
    detections = message_to_detections(Markers(**fields))
    assert (detections.pixels, detections.cube) == ({}, None)
