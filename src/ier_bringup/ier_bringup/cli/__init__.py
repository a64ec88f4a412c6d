"""The `ier` command. parser.py has a subparser for each command, and each command has a module."""

import sys
from collections.abc import Sequence

from ier_bringup.cli import control_commands
from ier_core.system import control


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    # The emergency stop waits for no other import, and no stray argument can get it rejected.
    is_emergency_stop = bool(argv) and argv[0].replace("_", "-") == control.EMERGENCY_STOP
    if is_emergency_stop and not {"-h", "--help"} & {*argv}:
        return control_commands.stop_robots()
    from ier_bringup.cli.parser import run_command_line

    return run_command_line(argv)
