"""Write a report: index.html, with its tables as CSV files and its figures as PDF files."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from ier_core.errors import InvalidInputError
from ier_core.storage.csv_log import write_rows
from ier_core.system.console import get_logger
from ier_study.report import figures
from ier_study.report.statistics import BOOTSTRAP_RESAMPLES, Interval
from ier_study.report.study import Study
from ier_study.report.tables import MIN_VERDICT_SEEDS, TABLE_BUILDERS, Rows

logger = get_logger(__name__)

_PAGE_FILE = "index.html"
_PAGE_MARKER = "IER report"  # Identifies a directory whose files a report may overwrite.
_MAX_LOGGED_NOTICES = 10


def write_report(study: Study) -> Path:
    """Write the report to the directory `study.settings.output`, and return the page's path."""
    output_directory = Path(study.settings.output or study.root / "report")
    _validate_output_directory(output_directory)
    tables = {name: build_table(study.groups) for name, build_table in TABLE_BUILDERS.items()}
    output_directory.mkdir(parents=True, exist_ok=True)
    page_path = output_directory / _PAGE_FILE
    page_path.write_text(_PAGE_MARKER)  # First, so that an interrupted report can be overwritten.
    for name, rows in tables.items():
        for suffix in (".csv", ".pdf"):
            (output_directory / name).with_suffix(suffix).unlink(missing_ok=True)
        if rows:
            write_rows(output_directory / f"{name}.csv", list(map(_flatten_row, rows)))
    images = _write_figures(study, tables, output_directory)
    excluded_rows = [
        {"run": str(directory.relative_to(study.root)), "why": reason}
        for directory, reason in study.excluded_runs
    ]
    _log_notices(
        [*study.notices, *(f"Left out {row['run']}: {row['why']}" for row in excluded_rows)]
    )
    html = _load_template().render(
        tables,
        marker=_PAGE_MARKER,
        study_name=study.root.resolve().name,
        images=images,
        excluded_runs=excluded_rows,
        notices=study.notices,
        floor=study.settings.floor,
        resample_count=BOOTSTRAP_RESAMPLES,
        min_verdict_seeds=MIN_VERDICT_SEEDS,
        unfinished_count=sum(not run.finished for group in study.groups for run in group.runs),
        has_cross_learner_baseline=any(group.has_cross_learner_baseline for group in study.groups),
    )
    page_path.write_text(html, "utf-8")
    return page_path


def _validate_output_directory(directory: Path) -> None:
    page_path = directory / _PAGE_FILE
    is_report = page_path.is_file() and _PAGE_MARKER.encode() in page_path.read_bytes()
    if not is_report and directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise InvalidInputError(
            f"output {directory} holds something other than a report. Give a new directory."
        )


def _write_figures(study: Study, tables: Mapping[str, Rows], directory: Path) -> dict[str, str]:
    """Write each figure under the name of its table, and return their data URLs by that name."""
    with matplotlib.rc_context(figures.RC_PARAMS):
        plots = {
            "overall": figures.plot_overall(tables["overall"]),
            "curves": figures.plot_curves(study.groups, tables["curves"]),
        }
        if tables["sensitivity"]:
            plots["sensitivity"] = figures.plot_sensitivity(tables["sensitivity"])
        return {name: _save_figure(plot, directory / f"{name}.pdf") for name, plot in plots.items()}


def _save_figure(figure: Figure, pdf_path: Path) -> str:
    """Write `figure` to `pdf_path`, and return it as an SVG data URL."""
    figure.savefig(pdf_path, metadata={"CreationDate": None})
    figure.set_layout_engine("none")  # Reuses the layout, which takes most of the time.
    figure.savefig(svg := io.BytesIO(), format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _log_notices(notices: Sequence[str]) -> None:
    for notice in notices[:_MAX_LOGGED_NOTICES]:
        logger.info(notice)
    if len(notices) > _MAX_LOGGED_NOTICES:
        logger.info("The page lists %d more.", len(notices) - _MAX_LOGGED_NOTICES)


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters["number"] = _format_number
    environment.tests["interval"] = lambda value: isinstance(value, Interval)
    return environment.get_template("page.html")


def _flatten_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return `row` for a CSV file, with each Interval as NAME, NAME_low and NAME_high."""
    columns: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, Interval):
            columns |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
        else:
            columns[name] = value
    return {name: _round_value(value) for name, value in columns.items()}


def _round_value(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return None if math.isnan(value) else float(f"{value:.6g}")


def _format_number(value: float) -> str:
    magnitude = abs(value)
    if not math.isfinite(magnitude):
        return "?" if math.isnan(magnitude) else str(value).replace("inf", "∞")
    decimal_count = (magnitude < 1000) + (magnitude < 10)
    return f"{value:.2g}" if 0 < magnitude < 0.1 else f"{value:.{decimal_count}f}"
