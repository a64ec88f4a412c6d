"""Run the user's notify command."""

import os
import subprocess

from ier_core.system.console import get_logger

NOTIFY_TIMEOUT = 30.0

logger = get_logger(__name__)


def run_notify_command(command: str, event: str, detail: str, run_directory: str) -> None:
    """Run the shell `command`, and log its failure.

    The other arguments are passed as environment variables, so that no text becomes shell code.
    """
    variables = {
        "IER_EVENT": event,
        "IER_DETAIL": detail.replace("\0", ""),
        "IER_RUN": run_directory,
    }
    try:
        subprocess.run(
            command,
            shell=True,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            timeout=NOTIFY_TIMEOUT,
            check=True,
        )
    except (subprocess.SubprocessError, OSError) as error:
        logger.warning("the notify command failed: %s", error)
