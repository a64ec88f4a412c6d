"""Console output. Losing its reader, as at `| head` or a closed terminal, ends no work.

Modules report progress and problems with `logging`. `print_line` is for a command's result.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class _ConsoleHandler(logging.Handler):
    """Writes INFO records to stdout as they are, and higher ones to stderr with their level."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            print_line(record.getMessage(), getattr(record, "transient", False))
            return
        with suppress(OSError):
            print(f"{record.levelname.lower()}: {record.getMessage()}", file=sys.stderr, flush=True)


def get_logger(module_name: str) -> logging.Logger:
    """Return the logger for `module_name`, which is a child of the logger "ier"."""
    return logging.getLogger(f"ier.{module_name}")


@contextmanager
def log_to_console(level: int = logging.INFO) -> Iterator[None]:
    """Show IER's records from `level` up on the console, and only there, until the block ends.

    A record with `extra={"transient": True}` is overwritten by the next line on a terminal.
    """
    logger = logging.getLogger("ier")
    previous_level, previous_handlers = logger.level, logger.handlers
    previous_propagate = logger.propagate
    logger.setLevel(level)
    logger.handlers, logger.propagate = [_ConsoleHandler()], False
    try:
        yield
    finally:
        logger.setLevel(previous_level)
        logger.handlers, logger.propagate = previous_handlers, previous_propagate


def print_line(line: str, transient: bool = False) -> None:
    """Write `line` to stdout. On a terminal, the next line overwrites a `transient` one."""
    erase, end = "\r\x1b[K" * sys.stdout.isatty(), "" if transient else "\n"
    try:
        print(erase + line + end, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the exit fails too.
    except OSError:
        pass


def format_command(arguments: str) -> str:
    """Return an `ier` command in backticks, under the program name that this user invoked."""
    return f"`{os.environ.get('IER_PROGRAM', 'ier')} {arguments}`"


def format_number(value: float) -> str:
    """Return `value` with two decimals, or with three significant digits if it is below 1."""
    return f"{value:.3g}" if 0 < abs(value) < 1 else f"{value:.2f}"
