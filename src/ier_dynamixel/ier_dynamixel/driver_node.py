"""The driver's ROS interface: its topics, services and diagnostics."""

import time
from collections.abc import Callable
from pathlib import Path

from builtin_interfaces.msg import Time
from ier_interfaces.msg import ServoState, ServoStates
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from ier_core.errors import Failure, InvalidInputError
from ier_core.system import shutdown
from ier_dynamixel.driver import UNCONFIRMED_HALT_MESSAGE, Driver
from ier_dynamixel.ownership import CommandId
from ier_dynamixel.servo_state import ServoReading
from ier_dynamixel.settings import BusSettings
from ier_dynamixel.status import BLOCKED_STATES, DriverCounters, DriverState, DriverStatus
from ier_dynamixel.watchdog import supervise_driver
from ier_link import diagnostics, services
from ier_link.node import get_message_age, spinning

_QUEUE_DEPTH = 10
_NANOSECONDS_PER_SECOND = 10**9
_DIAGNOSTIC_LEVELS = {
    DriverState.RELAXED: diagnostics.OK,
    DriverState.ACTIVE: diagnostics.OK,
    DriverState.COOLING: diagnostics.WARN,
    DriverState.RECOVERING: diagnostics.WARN,
    DriverState.FAULT: diagnostics.ERROR,
    DriverState.STOPPED: diagnostics.ERROR,
}


class DriverNode:
    """Serves a Driver for the servos in `settings` on `node`.

    `stop_file` stores the emergency stop. `torque_file`, if not empty, exists from the first
    command until the servos confirm the final halt. The bus thread calls `on_stopped` before it
    publishes each status in the stopped state.
    """

    def __init__(
        self,
        node: Node,
        settings: BusSettings,
        stop_file: Path,
        torque_file: str = "",
        on_stopped: Callable[[], None] = lambda: None,
    ) -> None:
        self._node = node
        self._torque_file = torque_file
        self._on_stopped = on_stopped
        self._driver = driver = Driver(settings, stop_file, self._publish_status)
        self._last_status: DriverStatus | None = None
        self._reported_counts = _get_counter_fields(driver.counters)
        self._joint_publisher = node.create_publisher(JointState, "joint_states", _QUEUE_DEPTH)
        self._servo_publisher = node.create_publisher(ServoStates, "servo_states", _QUEUE_DEPTH)
        node.create_subscription(JointState, "joint_commands", self._on_command, _QUEUE_DEPTH)
        services.create_emergency_stop_services(node, driver.request_stop)
        services.create_trigger_service(node, "clear_emergency_stop", driver.clear_stop)
        services.create_trigger_service(node, "recover_servos", driver.request_recovery)
        diagnostics.publish_diagnostics(node, self._get_health)

    def run(self) -> None:
        """Drive the servos until a shutdown is requested. Raises Failure unless they then halt."""
        with (
            supervise_driver(self._driver, self._node.get_namespace(), self._torque_file),
            spinning(self._node),
        ):
            is_confirmed = self._driver.run(shutdown.requested)
        if not is_confirmed:
            raise Failure(UNCONFIRMED_HALT_MESSAGE)
        if self._torque_file:
            Path(self._torque_file).unlink(missing_ok=True)

    def _on_command(self, command: JointState) -> None:
        if self._torque_file:
            Path(self._torque_file).touch()
        header = command.header
        stamp_ns = header.stamp.sec * _NANOSECONDS_PER_SECOND + header.stamp.nanosec
        try:
            self._driver.submit_command(
                command.name,
                command.position,
                command.velocity,
                age=get_message_age(self._node, header) if stamp_ns else 0.0,
                command_id=CommandId(header.frame_id, stamp_ns),
            )
        except InvalidInputError as error:
            self._node.get_logger().warning(f"Rejected a command: {error}", throttle_duration_sec=1)

    def _publish_status(self, status: DriverStatus) -> None:
        if status.state is DriverState.STOPPED:
            self._on_stopped()
        now = self._node.get_clock().now()
        header = Header(stamp=(now - Duration(seconds=time.monotonic() - status.time)).to_msg())
        self._servo_publisher.publish(_build_servo_states(header, status))
        if status.servos and self._joint_publisher.get_subscription_count():
            self._joint_publisher.publish(_build_joint_state(header, status, self._driver.settings))
        self._log_transition(status)
        self._last_status = status

    def _log_transition(self, status: DriverStatus) -> None:
        last = self._last_status
        is_unchanged = last and (last.state, last.fault_type) == (status.state, status.fault_type)
        if status.state in BLOCKED_STATES and not is_unchanged:
            self._node.get_logger().warning(f"{status.state.capitalize()}: {status.message}")

    def _get_health(self) -> diagnostics.Health:
        state, message = self._driver.get_state()
        previous_counts, counts = self._reported_counts, _get_counter_fields(self._driver.counters)
        self._reported_counts = counts
        values: dict[str, object] = {"state": state.value, **counts}
        for reading in self._last_status.servos if self._last_status else ():
            values[f"{reading.joint} temperature"] = reading.temperature
            values[f"{reading.joint} voltage"] = reading.voltage
            values[f"{reading.joint} load"] = round(reading.load, 3)
        increased_counters = [
            name
            for name in ("retries", "overruns", "refusals")
            if counts[name] > previous_counts[name]
        ]
        level = _DIAGNOSTIC_LEVELS[state]
        if increased_counters and level == diagnostics.OK:
            level = diagnostics.WARN
            message = f"{' and '.join(increased_counters)} in the last second."
        return level, message, values


def _get_counter_fields(counters: DriverCounters) -> dict[str, int]:
    """Return `counters` under their names in ServoStates.msg and in the diagnostics."""
    return {
        "interruptions": counters.interruptions,
        "retries": counters.retries,
        "overruns": counters.overruns,
        "refusals": counters.rejections,
    }


def _build_servo_states(header: Header, status: DriverStatus) -> ServoStates:
    sec, nanosec = divmod(status.command_id.stamp_ns, _NANOSECONDS_PER_SECOND)
    return ServoStates(
        header=header,
        state=status.state.value,
        message=status.message,
        fault=status.fault_type.value if status.fault_type else "",
        fault_joint=status.fault_joint,
        command_owner=status.command_id.owner,
        command_stamp=Time(sec=sec, nanosec=nanosec),
        servos=[_build_servo_state(reading) for reading in status.servos],
        **_get_counter_fields(status.counters),
    )


def _build_servo_state(reading: ServoReading) -> ServoState:
    return ServoState(
        joint=reading.joint,
        id=reading.id,
        position=reading.position,
        goal=reading.goal,
        velocity=reading.velocity,
        load=reading.load,
        temperature=reading.temperature,
        voltage=reading.voltage,
        powered=reading.is_torque_enabled,
        errors=[error.value for error in reading.errors],
    )


def _build_joint_state(header: Header, status: DriverStatus, settings: BusSettings) -> JointState:
    return JointState(
        header=header,
        name=[reading.joint for reading in status.servos],
        position=[reading.position for reading in status.servos],
        velocity=[reading.velocity for reading in status.servos],
        effort=[
            reading.load * servo.specs.stall_torque
            for servo, reading in zip(settings.servos, status.servos, strict=True)
        ],
    )
