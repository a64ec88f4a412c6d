"""Everything that reads format 1: config.yaml, env_options, the status and checkpoint manifests.

Launch files import this module, so NumPy is imported late.
"""

import json
import os
import socket
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import yaml

from ier_core.config.env_options import parse_value
from ier_core.errors import InvalidInputError
from ier_core.storage.csv_log import read_rows
from ier_core.storage.layout import CHECKPOINT_DIRECTORY, ZIP_ERRORS, list_manifests
from ier_core.storage.log_records import Event, EventKind
from ier_core.storage.run_status import RunState, RunStatus
from ier_core.system.files import load_inline_yaml, open_atomic

_MAX_STARTUP_SECONDS = 60  # Between the writes of config.yaml and of the TensorBoard file.


def upgrade_config(values: dict[str, Any]) -> dict[str, Any]:
    """Return a config.yaml's text `values` as format 2 has them. `format_version` is unchanged."""
    if values["format_version"] != "1":
        return values
    if values.get("normalise") == "true":
        values = values | {"observation_scaling": "absolute"}
    if isinstance(options := values.get("env_options"), list):
        values = values | {"env_options": upgrade_env_options(map(str, options))}
    return values


def upgrade_env_options(options: Iterable[str]) -> list[str]:
    """Rewrite format 1 options, whose values were YAML 1.1, so that each keeps its value."""
    upgraded = {}
    for option in options:
        name, _, text = option.partition("=")
        upgraded[name.strip()] = f"{name}=!format_1 {text}"  # Rejected, unless a literal fits.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, yaml.YAMLError):
            value = load_inline_yaml(text, yaml.SafeLoader)
            if isinstance(value, str):
                with suppress(ValueError):
                    value = float(text)
            for literal in (repr(value), text):  # The original text is preferred.
                with suppress(ValueError, SyntaxError):
                    if repr(parse_value(literal)) == repr(value):
                        upgraded[name.strip()] = f"{name}={literal}"
    return sorted(upgraded.values())


def was_trained_locally(config_path: Path) -> bool:
    """Whether training by this user on this host was the last to write `config_path`.

    Training writes it just before it creates a TensorBoard file, whose name holds the time and the
    host. Copying, unpacking or editing sets an inode's change time, and no archive can choose it.
    """
    pattern = f"tensorboard/events.out.tfevents.{'[0-9]' * 10}.{socket.gethostname()}"
    if not (paths := sorted(config_path.parent.glob(pattern))):
        return False
    started_at = int(paths[-1].name.split(".")[3])
    status = config_path.lstat()
    return (
        status.st_uid == os.geteuid()
        and started_at - _MAX_STARTUP_SECONDS <= status.st_ctime < started_at + 1
        and status.st_ctime_ns <= paths[-1].lstat().st_ctime_ns
    )


def derive_status(run_directory: Path) -> RunStatus:
    """Return the status of a run without a status file. Changes no file.

    The newest manifest decides whether it has finished; events.csv gives the rest.
    """
    status = RunStatus(RunState.RUNNING)
    with suppress(InvalidInputError):
        for event in read_rows(run_directory / "events.csv", Event.COLUMNS):
            if event["kind"] == EventKind.RESUMED:
                status = RunStatus(RunState.RUNNING)
            elif event["kind"] in RunState:
                state = RunState(event["kind"])
                status = RunStatus(state, int(event["step"]), event["time"], event["detail"])
    final_step = _read_final_step(run_directory)
    if final_step is None or final_step == (
        status.step if status.state == RunState.FINISHED else 0
    ):
        return status
    if final_step:
        return RunStatus(RunState.FINISHED, final_step, detail=f"{final_step} steps.")
    return RunStatus(RunState.RUNNING)


def _read_final_step(run_directory: Path) -> int | None:
    """Return the newest manifest's `finished_at` or 0, without NumPy. None if it is unreadable."""
    manifests = list_manifests(run_directory / CHECKPOINT_DIRECTORY)
    with suppress(IndexError, *ZIP_ERRORS), zipfile.ZipFile(manifests[0]) as manifest:
        _, _, tree = manifest.read("tree.npy").partition(b"\n")  # A newline ends an .npy header.
        return int(json.loads(tree).get("finished_at", 0))
    return None


def upgrade_manifest(manifest: dict[str, Any], directory: Path, row_width: int) -> None:
    """Bring `manifest` to format 2 in place, and add .crc files to the segments in `directory`.

    It has no row counts, so `RunLog.restore` fills each journal from its CSV file.
    """
    if "format_version" in manifest:
        return
    from ier_core.storage import replay_segments

    checksums = {}
    for first_index, path in replay_segments.list_segments(directory):
        if not path.with_suffix(replay_segments.CHECKSUM_SUFFIX).exists():
            _write_running_checksums(path, row_width)
        if running_checksums := replay_segments.read_running_checksums(path)[
            : max(0, manifest["rows"] - first_index)
        ]:
            checksums[path.name] = running_checksums[-1]
    manifest |= {"format_version": 2, "checksums": checksums, "row_counts": {}}
    manifest["state"]["best_policy"] = None


def _write_running_checksums(segment: Path, row_width: int) -> None:
    """Write a segment's .crc file. A row that is evidently damaged gets a checksum that it fails.

    Those are non-finite rows, all-zero rows, and their neighbors, which may be partly zeroed.
    """
    import numpy as np

    from ier_core.storage.replay_segments import CHECKSUM_SUFFIX, CHECKSUM_TYPE

    values = np.fromfile(segment, np.float32)
    rows = values[: len(values) - len(values) % row_width].reshape(-1, row_width)
    is_zero = np.pad(~rows.any(axis=1), 1)
    is_damaged = is_zero[:-2] | is_zero[1:-1] | is_zero[2:] | ~np.isfinite(rows).all(axis=1)
    rows.view(np.uint32)[is_damaged] ^= 1
    checksums = accumulate(rows, lambda checksum, row: zlib.crc32(row.data, checksum), initial=0)
    with open_atomic(segment.with_suffix(CHECKSUM_SUFFIX)) as file:
        file.write(np.array(list(checksums)[1:], CHECKSUM_TYPE).tobytes())
