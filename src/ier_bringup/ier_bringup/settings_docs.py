"""Generate docs/settings.md and docs/rig-file.md: `python -m ier_bringup.settings_docs docs`."""

import sys
from collections import defaultdict
from pathlib import Path

from ier_bringup.cli.path_commands import PATH_COMMANDS
from ier_bringup.graphs import GRAPHS
from ier_bringup.settings_help import describe_settings
from ier_core.config import schema

_GENERATED_NOTE = "Written by `python -m ier_bringup.settings_docs docs`."


def format_settings_page() -> str:
    """Return the text of docs/settings.md."""
    command_names: dict[type, list[str]] = defaultdict(list)
    commands = [(graph.name, graph.declarations) for graph in GRAPHS.values()]
    commands += [(command.name, command.declarations) for command in PATH_COMMANDS]
    for command_name, declarations in commands:
        for declaration in declarations:
            command_names[declaration].append(command_name)
    lines = [
        "# Settings",
        "",
        _GENERATED_NOTE,
        "[training.md](training.md#giving-settings) says how to give them.",
        "",
        "| Setting | Default | Values | For | Meaning |",
        "|---|---|---|---|---|",
    ]
    for declaration, names in command_names.items():
        for name, default, allowed, description in describe_settings([declaration]):
            cells = f"`{name}`", default and f"`{default}`", allowed, ", ".join(names), description
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def format_rig_page() -> str:
    """Return the text of docs/rig-file.md."""
    from ier_dynamixel.settings import Servo
    from ier_gripper.rig import RigSettings  # Loads OpenCV.

    lines = [
        "# The rig file",
        "",
        _GENERATED_NOTE,
        "`config/rigs/paper.yaml` is an example.",
        "Angles are degrees: a finger joint is 0 when straight, and positive inwards.",
        "Lengths are millimetres from midway between the base joints, with y down.",
    ]
    sections = schema.get_field_types(RigSettings) | {"bus.servos": Servo}
    for section, declaration in sections.items():
        lines += ["", f"## {section}", "", "| Setting | Default | Values | Meaning |"]
        lines.append("|---|---|---|---|")
        for name, default, allowed, description in describe_settings([declaration]):
            lines.append(f"| `{name}` | {default} | {allowed} | {description} |")
    return "\n".join(lines)


PAGES = {"settings.md": format_settings_page, "rig-file.md": format_rig_page}

if __name__ == "__main__":
    for file_name, format_page in PAGES.items():
        Path(sys.argv[1], file_name).write_text(format_page() + "\n", "utf-8")
