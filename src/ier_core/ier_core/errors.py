"""The errors that are reported in one message, without a traceback."""

import difflib
from collections.abc import Callable, Iterable

from ier_core.system.console import get_logger, log_to_console

TriggerResult = tuple[bool, str]  # The success and message of a std_srvs/Trigger response.
OPERATOR_RESET = "the operator asked for a reset."


class Failure(Exception):
    """An expected error that ends the program with `exit_code`. The message names the cause."""

    exit_code = 1


class InvalidInputError(Failure):
    """An argument, a file or an Env is invalid. The message names the fix."""

    exit_code = 2


class StepFault(Exception):
    """The equipment or an operator aborted this step. Store nothing of it, and call `reset`."""


def suggest_names(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence with the up to three `known_names` that are most similar to `name`."""
    by_lowercase = {known_name.lower(): known_name for known_name in known_names}
    matches = difflib.get_close_matches(name.lower(), by_lowercase, n=3, cutoff=0.6)
    matches = matches or difflib.get_close_matches(name.lower(), by_lowercase, n=3, cutoff=0)
    return f"Nearest: {', '.join(by_lowercase[match] for match in matches)}."


def reject_misspelled(description: str, name: str, known_names: Iterable[str]) -> None:
    """Raise InvalidInputError if `name` is close to one of `known_names`; allow any other.

    This suits files that also hold the keys of other programs. `description` is as in "key".
    """
    if matches := difflib.get_close_matches(name, known_names, n=1, cutoff=0.8):
        raise InvalidInputError(f"unknown {description} '{name}'. Nearest: {matches[0]}.")


def run_main(function: Callable[[], int | None]) -> int:
    """Run a program's `function` with console logging, and return its exit code.

    A Failure or an OSError is logged as one line.
    """
    with log_to_console():
        try:
            return function() or 0
        except (Failure, OSError) as error:
            get_logger(__name__).error("%s", error)
            return error.exit_code if isinstance(error, Failure) else 1
