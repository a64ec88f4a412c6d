"""Checks that a rig's hardware is present, which run before any process is started."""

from collections.abc import Callable

from ier_core.errors import Failure, InvalidInputError
from ier_dynamixel.port import Port, require_port
from ier_gripper.rig import RigFile, RigSettings
from ier_gripper.tools.self_test_result import require_passed
from ier_vision.capture import require_source


def require_ready(rig: RigFile, camera: bool) -> None:
    """Raise InvalidInputError unless `rig` is connected, has passed its test, and is not in use.

    `camera` is as for `require_hardware`.
    """
    require_hardware(rig, camera)
    require_passed(rig)
    try:
        Port(rig.bus.port, rig.bus.baud).closePort()
    except Failure as failure:
        raise InvalidInputError(str(failure)) from None


def require_hardware(rig: RigSettings, camera: bool = True) -> None:
    """Raise InvalidInputError with every missing device. Opens none of them.

    With `camera` false, another driver supplies the images, so the camera is not required.
    """
    checks: list[tuple[Callable[[str], object], str]] = [(require_port, rig.bus.port)]
    if camera:
        checks.append((require_source, rig.camera.source))
    problems = []
    for require_device, device in checks:
        try:
            require_device(device)
        except Failure as failure:
            problems.append(f"  - {failure}")
    if problems:
        advice = "To train on the simulated rig instead, give rig:=twin."
        raise InvalidInputError("\n".join(["the rig's hardware is missing:", *problems, advice]))
