"""Parse `ier COMMAND [PATH] [name:=value ...]`, and run the command."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ier_bringup.arguments import parse_arguments
from ier_bringup.cli import control_commands, rig, train
from ier_bringup.cli.path_commands import PATH_COMMANDS, PathCommand
from ier_bringup.graphs import GRAPHS
from ier_bringup.graphs.base import Graph
from ier_bringup.settings_help import format_help
from ier_core import __version__
from ier_core.errors import InvalidInputError, run_main
from ier_core.system import control

_VIEWER_COMMAND = "viewer"  # Hidden. For launch files, whose Python may not be the project's.


def run_command_line(argv: Sequence[str]) -> int:
    """Run the command in `argv`, and return its exit code."""
    if argv and argv[0] == _VIEWER_COMMAND:
        del sys.argv[1:3]  # The rest are the viewer's ROS arguments.
        return importlib.import_module(f"ier_bringup.viewers.{argv[1]}").main()
    parser = _build_parser(load_rig_tools=bool(argv) and argv[0] == rig.NAME)
    options, unparsed = parser.parse_known_args(argv)
    if "arguments" in options:
        options.arguments += unparsed  # Those after a flag, and any that parse_arguments rejects.
    elif unparsed:
        parser.error(f"unrecognized arguments: {' '.join(unparsed)}")
    return run_main(lambda: options.handler(options))


def _build_parser(load_rig_tools: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ier", description="Reinforcement learning with Instant Episode Repetition."
    )
    parser.add_argument("--version", action="version", version=f"ier {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)

    def add_command(
        name: str,
        summary: str,
        handler: Callable[[argparse.Namespace], int | None],
        declarations: Sequence[type] = (),
    ) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=format_help(declarations) if declarations else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(handler=handler)
        return subparser

    for graph in GRAPHS.values():
        run_graph = partial(_run_graph, graph)
        subparser = add_command(graph.name, graph.summary, run_graph, graph.declarations)
        subparser.add_argument("--check", action="store_true", help="validate, and start nothing")
        # For arguments.check_in_subprocess.
        subparser.add_argument("--write-overrides", type=Path, help=argparse.SUPPRESS)
        subparser.add_argument("--ignore-unknown", action="store_true", help=argparse.SUPPRESS)
        subparser.add_argument("arguments", nargs="*", default=[], metavar="name:=value")
    for command in PATH_COMMANDS:
        run_command = partial(_run_path_command, command)
        subparser = add_command(command.name, command.summary, run_command, command.declarations)
        subparser.add_argument("path", type=Path, metavar=command.path_metavar)
        subparser.set_defaults(arguments=[])
        if command.declarations:
            subparser.add_argument("arguments", nargs="*", default=[], metavar="name:=value")
    for name, summary in control_commands.DESCRIPTIONS.items():
        subparser = add_command(name, summary, _run_control_command)
        if name != control.EMERGENCY_STOP:
            subparser.add_argument("run", nargs="?", metavar="RUN", help=control_commands.RUN_HELP)
    subparser = add_command(rig.NAME, rig.SUMMARY, rig.run_tool)
    if load_rig_tools:  # They load OpenCV and the servo SDK.
        rig.add_tool_parsers(subparser)
    return parser


def _run_graph(graph: Graph, options: argparse.Namespace) -> int:
    arguments = parse_arguments(options.arguments)
    if options.check:
        train.check_graph(graph, arguments, options.ignore_unknown, options.write_overrides)
        return 0
    return train.run_graph(graph, arguments)


def _run_path_command(command: PathCommand, options: argparse.Namespace) -> int | None:
    if options.arguments and not command.declarations:
        raise InvalidInputError(
            f"{command.name} takes no settings, but got '{options.arguments[0]}'."
        )
    arguments = parse_arguments(options.arguments)
    return pkgutil.resolve_name(command.entry_point)(options.path.expanduser(), arguments)


def _run_control_command(options: argparse.Namespace) -> int:
    return control_commands.run_command(options.command, options.run)
