"""The command-line arguments and operator prompts that the rig tools share."""

import argparse
from pathlib import Path

from ier_core.errors import InvalidInputError
from ier_gripper.rig import PAPER_RIG, RigFile, read_rig


def add_rig_argument(parser: argparse.ArgumentParser) -> None:
    """Add the positional rig file to `parser`."""
    parser.add_argument("rig", type=Path, metavar="RIG", help="the rig file")


def read_writable_rig(path: Path) -> RigFile:
    """Read a rig file that a tool will write to, or beside. Rejects the shipped file."""
    rig = read_rig(path)
    if rig.path.resolve() == PAPER_RIG.resolve():
        raise InvalidInputError(
            f"{path} is the shipped rig file, which also describes the twin. "
            f"Use a copy: cp -r {PAPER_RIG.parent} my-rig"
        )
    return rig


def prompt_operator(instruction: str) -> None:
    """Show `instruction`, and wait for the operator to press Enter."""
    try:
        input(f"{instruction} Then press Enter. ")
    except EOFError:
        raise InvalidInputError(
            "this command needs an operator to press Enter: run it in a terminal."
        ) from None
