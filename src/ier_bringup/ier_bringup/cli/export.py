"""`ier export`."""

from collections.abc import Mapping
from pathlib import Path

from ier_bringup.arguments import accept_plugin_arguments, convert_arguments
from ier_core.config import schema
from ier_core.config.stored_run import StoredRun
from ier_core.inference import policy_loader
from ier_core.inference.settings import ExportSettings
from ier_core.system import gc_utils
from ier_core.system.console import print_line
from ier_core.system.files import validate_output_path


def export_run(run_directory: Path, arguments: Mapping[str, str]) -> None:
    """Run `ier export` on `run_directory`."""
    run = StoredRun.read(run_directory)
    overrides = convert_arguments([ExportSettings], accept_plugin_arguments(run, arguments))
    settings = schema.build_settings(ExportSettings, overrides)
    policy_loader.load_policy_file(run_directory, settings.policy)  # Fails before torch loads.
    output_path = Path(settings.output or run_directory / f"policy_{settings.policy}.onnx")
    validate_output_path(output_path, ".onnx", "output")
    with gc_utils.suspend_gc():  # The ONNX exporter keeps importing modules while it runs.
        from ier_core.inference import export

        export.export_policy(run.directory, settings.policy, output_path)
    print_line(f"Wrote {output_path}.")
