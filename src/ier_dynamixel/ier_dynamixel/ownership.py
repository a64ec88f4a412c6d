"""Command ownership: a command names its owner in header.frame_id as NAME/LEASE."""

import re
from typing import NamedTuple

_OWNER_PATTERN = re.compile(r".+/(-?[0-9]{1,100})")  # Bounded, because int() has a digit limit.


class CommandId(NamedTuple):
    """The header of a command: its frame_id, and its stamp in nanoseconds."""

    owner: str
    stamp_ns: int


NO_COMMAND_ID = CommandId("", 0)


def format_owner(name: str, lease: int) -> str:
    """Return the frame_id of the owner `name`. A higher `lease` preempts a lower one."""
    return f"{name}/{lease}"


def parse_lease(owner: str) -> int:
    """Return the lease in the frame_id `owner`, or 0 if it is not of the form NAME/LEASE."""
    match = _OWNER_PATTERN.fullmatch(owner)
    return int(match[1]) if match else 0
