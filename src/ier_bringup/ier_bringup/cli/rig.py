"""`ier rig TOOL`: the tools that take a real rig from its parts to its first run."""

import argparse
import importlib
from collections.abc import Iterator, Sequence
from typing import Any

from ier_core.errors import Failure

NAME, SUMMARY = "rig", "Set up and check a real gripper."
# In the order of their use. Each has `add_arguments` and `run_tool`; its docstring is its help.
_TOOL_MODULES = {
    "import": "ier_gripper.tools.camera.import_cares",
    "markers": "ier_gripper.tools.camera.markers",
    "calibrate": "ier_gripper.tools.camera.calibrate",
    "check": "ier_gripper.tools.check",
    "teach": "ier_gripper.tools.teach",
    "test": "ier_gripper.tools.self_test",
}


class _ToolParser(argparse.ArgumentParser):
    """Reads `name:=value`, the style of every other command, as the option `--name`."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_known_args(list(self._translate_arguments(args)), namespace)

    def _translate_arguments(self, argv: Sequence[str]) -> Iterator[str]:
        for item in argv:
            name, separator, value = item.partition(":=")
            option = f"--{name.replace('_', '-')}"
            if not separator or not name.isidentifier():
                yield item
            elif self.get_default(name) is False and value.lower() in ("true", "false"):
                yield from [option] * (value.lower() == "true")
            elif value:
                yield f"{option}={value}"


def add_tool_parsers(parser: argparse.ArgumentParser) -> None:
    """Add a subcommand to `parser` for every rig tool."""
    subparsers = parser.add_subparsers(required=True, metavar="TOOL", parser_class=_ToolParser)
    for name, module_name in _TOOL_MODULES.items():
        module = importlib.import_module(module_name)
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, epilog="--name VALUE is also name:=VALUE."
        )
        module.add_arguments(subparser)
        subparser.set_defaults(tool=module.run_tool)


def run_tool(options: argparse.Namespace) -> int | None:
    """Run the rig tool that `options` selects, and return its exit code."""
    try:
        return options.tool(options)
    except KeyboardInterrupt:
        raise Failure("interrupted.") from None
