"""Run the `ier` command in the test's own process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from ier_bringup import cli
from ier_core.system import shutdown


def run_command(*arguments):
    """Return the exit code, and stdout and stderr together. No signal handler is installed."""
    with (
        patch.object(shutdown, "install_signal_handlers"),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(output),
    ):
        return cli.main(list(map(str, arguments))), output.getvalue()
