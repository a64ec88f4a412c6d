"""Emulated servos in real time, between a virtual serial port and a simulation of their joints."""

import select
import threading
import time
from collections import Counter, deque
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ier_dynamixel.faults import FaultType
from ier_dynamixel.settings import BusSettings
from ier_twin.bus.device import EmulatedServo
from ier_twin.bus.faults import FaultInjector
from ier_twin.bus.packet_dispatch import compute_transmission_time, dispatch_packet
from ier_twin.bus.protocol import HEADER, take_packets
from ier_twin.bus.virtual_serial_port import VirtualSerialPort

# In seconds.
_USB_LATENCY = 0.001
_POLL_PERIOD = 0.02
_MAX_STATE_AGE = 0.004  # When a packet arrives, an older simulation state is first advanced.
_MAX_ADVANCE = 0.1  # If this process is starved of CPU, the simulated time falls behind.
_INTER_BYTE_TIMEOUT = 0.01  # After it, an incomplete packet is discarded.

_NOISE = b"\x00\x55" + HEADER + b"\xff\x13\xff"


class JointSimulation(Protocol):
    """The physics of the joints, which are indexed in the order of `BusSettings.servos`."""

    @property
    def positions(self) -> NDArray[np.float64]:
        """In radians."""

    @property
    def velocities(self) -> NDArray[np.float64]:
        """In rad/s."""

    @property
    def loads(self) -> NDArray[np.float64]:
        """As signed fractions of the stall torque."""

    def drive_joint(
        self, index: int, goal: float, speed_limit: float, torque_limit: float, /
    ) -> None:
        """Apply a MotorCommand to a joint."""

    def disable_torque(self, index: int, /) -> None:
        """Disable a joint's torque."""

    def set_jammed(self, index: int, is_jammed: bool, /) -> None:
        """Seize a joint, or free it."""

    def step(self, duration: float, /) -> None:
        """Advance by `duration` seconds."""


class Emulator:
    """The servos in `settings`, on a serial port that appears at `link`.

    One thread calls `serve_requests`. Others hold `lock` while they use the simulation or a device.
    """

    def __init__(self, settings: BusSettings, simulation: JointSimulation, link: Path) -> None:
        self.lock = threading.RLock()
        self.simulation = simulation
        self.devices = {
            servo.joint: EmulatedServo(servo, settings.baud, angle)
            for servo, angle in zip(settings.servos, simulation.positions.tolist(), strict=True)
        }
        self.packet_counts: Counter[int] = Counter()  # By instruction.
        self._faults = FaultInjector(self.devices)
        self._is_jammed = [False] * len(self.devices)
        self._link = link
        self._port: VirtualSerialPort | None = VirtualSerialPort(link)
        self._input_buffer = bytearray()
        self._pending_replies: deque[tuple[float, bytes]] = deque()  # With their delivery times.
        self._last_advance_time = self._last_receive_time = time.monotonic()
        self._line_free_time = self._reply_end_time = self._last_advance_time
        self.advance_simulation()

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = None
        self._pending_replies.clear()

    def inject_fault(self, name: str, joint: str = "", duration: float = 0.0) -> None:
        """Start one of FAULTS for `duration` seconds, which may be infinite; 0 is its default."""
        with self.lock:
            self._faults.inject_fault(name, joint, duration)

    def clear_faults(self) -> None:
        """End every injected fault. A servo that has shut down still needs a reboot."""
        with self.lock:
            self._faults.clear_faults()

    def serve_requests(self, duration: float) -> None:
        """Answer packets and advance the simulation for `duration` seconds."""
        end_time = time.monotonic() + duration
        while (now := time.monotonic()) < end_time:
            with self.lock:
                next_reply_time = self._deliver_replies(now)
            timeout = max(min(end_time, now + _POLL_PERIOD, next_reply_time) - time.monotonic(), 0)
            has_input = select.select([self._port] if self._port else [], [], [], timeout)[0]
            with self.lock:
                max_age = _MAX_STATE_AGE if has_input else _POLL_PERIOD / 2
                if time.monotonic() - self._last_advance_time >= max_age:
                    self.advance_simulation()
                if has_input:
                    self._receive_packets()
                self._update_port()

    def advance_simulation(self) -> None:
        """Advance the simulation and the servos to the current time."""
        with self.lock:
            simulation, now = self.simulation, time.monotonic()
            elapsed = min(now - self._last_advance_time, _MAX_ADVANCE)
            self._last_advance_time = now
            for index, device in enumerate(self.devices.values()):
                if command := device.get_motor_command():
                    simulation.drive_joint(index, *command)
                else:
                    simulation.disable_torque(index)
            simulation.step(elapsed)
            angles, velocities = simulation.positions.tolist(), simulation.velocities.tolist()
            loads = simulation.loads.tolist()
            is_power_cut = self._faults.is_fault_active("power_cut")
            for index, device in enumerate(self.devices.values()):
                device.update_motion(angles[index], velocities[index], loads[index], elapsed)
                self._apply_faults(index, device, is_power_cut)

    def _apply_faults(self, index: int, device: EmulatedServo, is_power_cut: bool) -> None:
        def is_active(name: str) -> bool:
            return self._faults.is_fault_active(name, device.servo.joint)

        if is_active("brown_out") or is_power_cut:
            device.reboot()
        if is_active("overload"):
            device.set_hardware_error(FaultType.OVERLOAD)
        if (is_jammed := is_active("jam")) != self._is_jammed[index]:
            self._is_jammed[index] = is_jammed
            self.simulation.set_jammed(index, is_jammed)
        temperature, voltage = device.temperature, device.servo.specs.voltage
        if is_active("heat"):
            temperature = device.memory["max_temperature"] - 3
        if is_active("overheat"):
            temperature = device.memory["max_temperature"] + 3
        if is_active("voltage"):
            voltage = device.memory["min_voltage"] / 10 - 0.2
        device.update_health(temperature, voltage)

    def _receive_packets(self) -> None:
        assert self._port
        data, baud, now = self._port.read(), self._port.baud, time.monotonic()
        if now - self._last_receive_time > _INTER_BYTE_TIMEOUT:
            self._input_buffer.clear()
        self._last_receive_time = now
        if baud is None or now < self._reply_end_time:  # Half duplex: input during a reply is lost.
            return
        self._input_buffer += data
        input_duration = compute_transmission_time(len(data), baud)
        self._line_free_time = max(self._line_free_time, now) + input_duration
        devices = list(self.devices.values())
        for packet in take_packets(self._input_buffer):
            self.packet_counts[packet.instruction] += 1
            replies, duration = dispatch_packet(packet, baud, devices, self._faults)
            if replies:
                self._line_free_time = self._reply_end_time = self._line_free_time + duration
                noise = _NOISE if self._faults.is_fault_active("noise") else b""
                self._pending_replies.append((self._line_free_time + _USB_LATENCY, noise + replies))

    def _deliver_replies(self, now: float) -> float:
        """Send the replies that are due, and return the time at which to check again."""
        while self._port and self._pending_replies:
            if (delivery_time := self._pending_replies[0][0]) > now:
                return delivery_time
            if self._faults.is_fault_active("stall"):
                return now + _USB_LATENCY
            self._port.write(self._pending_replies.popleft()[1])
        return now + _POLL_PERIOD

    def _update_port(self) -> None:
        if self._faults.is_fault_active("unplug"):
            self.close()
        elif not self._port:
            self._port = VirtualSerialPort(self._link)
