"""`ier report`."""

from collections.abc import Mapping
from pathlib import Path

from ier_bringup.arguments import convert_arguments
from ier_core.config import schema
from ier_core.system.console import print_line
from ier_study.report.study import Study
from ier_study.settings import ReportSettings


def create_report(directory: Path, arguments: Mapping[str, str]) -> None:
    """Run `ier report` on the runs under `directory`."""
    settings = schema.build_settings(ReportSettings, convert_arguments([ReportSettings], arguments))
    study = Study(directory, settings)
    from ier_study.report import writer  # Loads matplotlib, which an error need not wait for.

    print_line(f"Wrote {writer.write_report(study)}.")
