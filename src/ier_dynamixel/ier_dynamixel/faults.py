"""The faults of a servo or of the bus."""

from enum import StrEnum

from ier_core.errors import Failure
from ier_core.system.cpu_load import CpuMonitor

cpu_monitor = CpuMonitor()  # One per process, so that its history survives a reconnection.


class FaultType(StrEnum):
    """The values of the `fault` field of ServoStates.msg."""

    # Bits of a servo's Hardware Error Status register.
    OVERLOAD = "overload"
    HEAT = "heat"
    VOLTAGE = "voltage"
    ENCODER = "encoder"
    ELECTRICAL = "electrical"
    # Detected by the driver.
    SILENT = "silent"
    DISCONNECTED = "disconnected"
    POWER = "power"
    WATCHDOG = "watchdog"
    SETUP = "setup"


class ServoFault(Failure):
    """A fault of the servo of `joint`, or of the whole bus if `joint` is empty."""

    def __init__(self, fault_type: FaultType, message: str, joint: str = "") -> None:
        super().__init__(message)
        self.fault_type = fault_type
        self.joint = joint


def explain_timeout(advice: str) -> str:
    """Return `advice`, preceded by the overrun if this process was starved of CPU."""
    if starvation := cpu_monitor.describe_starvation():
        return f"{starvation} If it recurs on an idle machine, {advice.lower()}"
    return advice
