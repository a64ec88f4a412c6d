"""Emulated servos on a serial port, and a driver for them, each in a thread."""

import threading
from contextlib import closing, contextmanager
from dataclasses import replace

from ier_dynamixel.driver import Driver
from ier_gripper.joints import FINGERS
from ier_gripper.rig import read_rig
from ier_twin.bus.emulator import Emulator
from ier_twin.simulation import Simulation
from support.polling import wait_until

RIG = read_rig()
OPEN, GRASP = RIG.get_pose("open", "lowered"), RIG.get_pose("grasp", "lowered")
RAISED = RIG.get_pose("open", "raised")


@contextmanager
def run_in_thread(function):
    """Run `function(done)` until the block ends and sets `done`. Re-raises its exception."""
    done, errors = threading.Event(), []

    def run():
        try:
            function(done)
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        if errors:
            raise errors[0]


class TwinServos(Emulator):
    """An Emulator with thread-safe accessors. `bus` holds the settings that connect to it."""

    def __init__(self, directory, settings, simulation):
        self.bus = replace(settings, port=str(directory / "ttyUSB0"), command_timeout=30)
        super().__init__(self.bus, simulation, directory / "ttyUSB0")

    def get_register(self, joint, name):
        with self.lock:
            return self.devices[joint].memory[name]

    def set_register(self, joint, name, value):
        with self.lock:
            self.devices[joint].memory[name] = value

    def get_angles(self):
        with self.lock:
            return self.simulation.positions.tolist()

    def set_angle(self, joint, angle):
        with self.lock:
            self.simulation.set_joint_angle(self.bus.joints.index(joint), angle)
            self.advance_simulation()

    def get_enabled_joints(self):
        """Return the joints whose torque is enabled."""
        return [joint for joint in self.devices if self.get_register(joint, "torque")]

    def are_fingers_disabled(self):
        return set(FINGERS).isdisjoint(self.get_enabled_joints())

    def are_all_enabled(self):
        return self.get_enabled_joints() == self.bus.joints

    def is_near(self, pose, tolerance=0.05):
        pairs = zip(self.get_angles(), pose, strict=True)
        return all(abs(angle - expected) < tolerance for angle, expected in pairs)


@contextmanager
def start_servos(directory, settings, simulation):
    twin = TwinServos(directory, settings, simulation)

    def serve_until_done(done):
        while not done.is_set():
            twin.serve_requests(0.02)

    with closing(twin), run_in_thread(serve_until_done):
        yield twin


def start_twin_servos(directory, rig=RIG):
    """Start the servos of the gripper `rig` on its MuJoCo model."""
    return start_servos(directory, rig.bus, Simulation(rig))


class RecordingDriver(Driver):
    """A Driver that appends each status to `history`."""

    def __init__(self, settings, stop_file):
        self.history = []
        super().__init__(settings, stop_file, self.history.append)

    def wait_for_status(self, predicate):
        """Return the next status that satisfies `predicate`."""
        start_index = len(self.history)
        return wait_until(lambda: next(filter(predicate, self.history[start_index:]), None))

    def wait_for_state(self, state, complete=False):
        """Return the next status in `state`; with `complete`, the next that has readings."""
        return self.wait_for_status(
            lambda status: status.state == state and (status.servos or not complete)
        )

    def activate_servos(self, pose=OPEN):
        self.wait_for_state("relaxed", complete=True)
        self.submit_command(self.settings.joints, pose)
        return self.wait_for_state("active", complete=True)


@contextmanager
def start_driver(settings, directory):
    driver = RecordingDriver(settings, directory / "stop")
    with run_in_thread(driver.run):
        yield driver
