"""The .passed file beside a rig file, which records that the rig has passed `ier rig test`."""

import hashlib
import json
import shlex
import time
from pathlib import Path

import yaml

from ier_core.config.schema import to_builtins
from ier_core.errors import InvalidInputError
from ier_core.system.console import format_command
from ier_core.system.files import open_atomic, read_yaml
from ier_gripper.joints import LIFT_DEFAULTS
from ier_gripper.rig import RigFile
from ier_gripper.rig_migration import to_format_1

# The sections that affect motion or vision. Rewards and recovery do not.
_TESTED_SECTIONS = ("bus", "poses", "camera", "markers", "geometry", "step", "grip")


def get_result_path(rig: RigFile) -> Path:
    """Return the path of the file that records a passed test of `rig`."""
    return rig.path.with_name(f"{rig.path.name}.passed")


def is_hardware_port(port: str) -> bool:
    """Return whether `port` is a device, other than a pseudo-terminal such as the twin's."""
    return Path(port).resolve().is_relative_to("/dev") and not _is_pseudo_terminal(port)


def write_result(rig: RigFile) -> None:
    """Record that `rig`, with its present settings, has passed."""
    result = {"passed": time.strftime("%F %T"), "servos": _get_servo_type(rig)}
    with open_atomic(get_result_path(rig)) as file:
        file.write(yaml.safe_dump(result | _compute_digests(rig), sort_keys=False).encode())


def require_passed(rig: RigFile) -> None:
    """Raise InvalidInputError unless `rig` has passed with its present settings and servo type."""
    command = format_command(f"rig test {shlex.quote(str(rig.path))}")
    advice = f"Run {command} first, or give rig:=twin."
    if not get_result_path(rig).exists():
        raise InvalidInputError(
            f"{rig.path} has not passed its test, so it may harm real servos. {advice}"
        )
    result = read_yaml(get_result_path(rig))
    digests = _compute_digests(rig)
    if changed_sections := [name for name in digests if result.get(name) != digests[name]]:
        raise InvalidInputError(
            f"{rig.path} has changed since its test, in: {', '.join(changed_sections)}. {advice}"
        )
    if result.get("servos") not in ("real", _get_servo_type(rig)):
        raise InvalidInputError(f"{rig.path} has passed its test on emulated servos only. {advice}")


def _compute_digests(rig: RigFile) -> dict[str, str]:
    """Return a digest of each tested section and of the calibration, without device paths."""
    sections = to_format_1({name: to_builtins(getattr(rig, name)) for name in _TESTED_SECTIONS})
    del sections["bus"]["port"], sections["camera"]["source"], sections["camera"]["calibration"]
    lift = sections["bus"]["servos"][-1]
    for key, default in LIFT_DEFAULTS.items():  # Format 1 has no such keys.
        if lift[key] == default:
            del lift[key]
    sections["calibration"] = rig.get_signature()["calibration"]
    return {
        name: hashlib.sha256(json.dumps(section, sort_keys=True).encode()).hexdigest()[:16]
        for name, section in sections.items()
    }


def _get_servo_type(rig: RigFile) -> str:
    return "emulated" if _is_pseudo_terminal(rig.bus.port) else "real"


def _is_pseudo_terminal(port: str) -> bool:
    return Path(port).resolve().is_relative_to("/dev/pts")
