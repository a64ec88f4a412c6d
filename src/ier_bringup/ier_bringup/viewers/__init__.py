"""Run ROS's own programs as nodes of a graph. Each module here execs one of them."""

import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from ier_core.errors import InvalidInputError

OWN_TF = ("--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static")  # A tf tree for each run.
_PR_SET_PDEATHSIG = 1


def require_programs(setting: str, *packages: str) -> None:
    """Raise InvalidInputError, which names `setting`, unless the ROS `packages` are installed."""
    if missing := [package for package in packages if not _find_program(package)]:
        apt_packages = " ".join(f"ros-jazzy-{package.replace('_', '-')}" for package in missing)
        raise InvalidInputError(
            f"{setting}:=true needs a sourced ROS 2 install with {apt_packages}."
        )


def exec_program(package: str, *arguments: str) -> NoReturn:
    """Replace this process with the program of `package`, which keeps its ROS arguments."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGINT)
    os.nice(5)  # Training and the rig come first.
    program = str(_find_program(package))
    os.execv(program, [program, *arguments, *sys.argv[1:]])


def _find_program(package: str) -> Path | None:
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    programs = (Path(prefix, "lib", package, package) for prefix in prefixes)
    return next(filter(Path.exists, programs), None)
