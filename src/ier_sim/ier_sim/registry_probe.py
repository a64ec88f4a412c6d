"""A program that finds which module registers a Gymnasium id.

Usage: python -m ier_sim.registry_probe ID HASH [MODULE ...]

It imports the modules in order until the spec of ID has that `hash_spec`. Its last line of output
is then the task's name, `ID` or `MODULE:ID`. If no module gives that spec, it exits with code 1.
"""

import hashlib
import importlib
import sys
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec


def format_entry_point(spec: EnvSpec) -> str:
    """Return the entry point as `module:name`, even if it was registered as a callable."""
    entry_point: Any = spec.entry_point
    if isinstance(entry_point, str):
        return entry_point
    entry_point = getattr(entry_point, "func", entry_point)  # A functools.partial has no name.
    return f"{getattr(entry_point, '__module__', '')}:{getattr(entry_point, '__qualname__', '')}"


def hash_value(value: Any) -> str:
    """Return a digest of `repr(value)`, with NumPy arrays written out in full."""
    with np.printoptions(threshold=sys.maxsize, floatmode="unique", linewidth=sys.maxsize):
        return hashlib.sha256(ascii(value).encode()).hexdigest()


def hash_spec(spec: EnvSpec) -> str:
    """Return a digest of all in `spec` that defines the task, apart from its time limit."""
    partial_arguments = [getattr(spec.entry_point, name, None) for name in ("args", "keywords")]
    return hash_value(
        (format_entry_point(spec), partial_arguments, spec.kwargs, spec.additional_wrappers)
    )


def main(env_id: str, expected_hash: str, *modules: str) -> int:
    for module in ("", *modules):
        if module:
            importlib.import_module(module)
        if env_id in gymnasium.registry and hash_spec(gymnasium.registry[env_id]) == expected_hash:
            sys.stdout.write(f"\n{module}:{env_id}" if module else f"\n{env_id}")
            return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
