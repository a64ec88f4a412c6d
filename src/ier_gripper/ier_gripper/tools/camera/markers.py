"""Write the rig's markers and the calibration board as a true-to-scale PDF."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ier_core.system.console import print_line
from ier_core.system.files import open_atomic, validate_output_path
from ier_gripper.rig import PAPER_RIG, read_rig


def add_arguments(parser: ArgumentParser) -> None:
    """Add the tool's arguments to `parser`."""
    parser.add_argument(
        "rig", type=Path, nargs="?", default=PAPER_RIG, help="the rig file (default: the paper's)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("markers.pdf"), help="(default: markers.pdf)"
    )


def run_tool(args: Namespace) -> int:
    """Write the rig's markers to a PDF, and return the exit code."""
    # Imported here, so that the other commands start without matplotlib.
    from ier_gripper.tools.camera.marker_pdf import write_pdf

    validate_output_path(args.output, ".pdf", "--output")
    markers = read_rig(args.rig).markers
    with open_atomic(args.output) as file:
        write_pdf(markers, file)
    print_line(
        f"Wrote {args.output}. Print it at 100 % on matte paper, then measure its 100 mm bar."
    )
    return 0
