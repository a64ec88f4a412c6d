"""A study's figures, plotted from its tables."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from ier_study.grouping import group_by
from ier_study.report.run_group import RunGroup
from ier_study.report.tables import AGGREGATE_LABEL, Rows

RC_PARAMS: Any = {
    "text.parse_math": False,  # Labels are user input.
    "pdf.fonttype": 42,  # Publishers reject Type 3 fonts.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# The Okabe-Ito palette, which color-blind readers can distinguish.
_PALETTE = ("#000000", "#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")
_MAX_PANEL_COLUMNS = 4
_MAX_MARKED_POINTS = 11
# For each panel of the overall figure: the table's column, the axis label, the value of no effect.
_OVERALL_PANELS = (
    ("iqm_score", "interquartile mean of the AUC score", None),
    ("probability_of_improvement", "probability of improvement", 0.5),
    ("delta_auc_percent", "mean ΔAUC, %", 0),
)


def plot_curves(groups: Sequence[RunGroup], rows: Rows) -> Figure:
    """Plot the curve table, with one panel per task and learner.

    A method has one color in all panels. A baseline from another panel is repeated, dashed.
    """
    curves = group_by(rows, lambda row: (row["task"], row["method"]))
    panels = group_by(groups, lambda group: (group.task.name, group.algorithm))
    colors = _assign_colors(group.type_label for group in groups)
    figure, panel_axes = _create_panels(len(panels))
    first_axes_by_task: dict[str, Axes] = {}
    legend_lines = {}
    for axes, ((task_name, algorithm), members) in zip(panel_axes, panels.items(), strict=True):
        for group in members:
            curve, color = curves[task_name, group.label], colors[group.type_label]
            legend_lines[group.type_label] = _plot_band(axes, curve, "step", "return", color)
        for baseline in dict.fromkeys(group.baseline for group in members):
            if baseline and baseline not in members:
                curve, color = curves[task_name, baseline.label], colors[baseline.type_label]
                legend_lines[baseline.label] = _plot_band(
                    axes, curve, "step", "return", color, linestyle="--"
                )
        axes.set(
            title=f"{task_name}, {algorithm}", xlabel="step", ylabel="evaluation return", xlim=0
        )
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if first_axes_by_task.setdefault(task_name, axes) is not axes:
            axes.sharey(first_axes_by_task[task_name])
    _add_legend(figure, legend_lines)
    return figure


def plot_sensitivity(rows: Rows) -> Figure:
    """Plot the sensitivity table, with one panel per task, after that of their average."""
    sorted_rows = sorted(rows, key=lambda row: row["learner"] != AGGREGATE_LABEL)
    panels = group_by(sorted_rows, lambda row: row["task"])
    colors = _assign_colors([AGGREGATE_LABEL, *(row["learner"] for row in rows)])
    figure, panel_axes = _create_panels(len(panels))
    legend_lines = {}
    for axes, (task_label, task_rows) in zip(panel_axes, panels.items(), strict=True):
        for learner, curve in group_by(task_rows, lambda row: row["learner"]).items():
            legend_lines[learner] = _plot_band(
                axes, curve, "rn", "delta_auc_percent", colors[learner]
            )
        axes.axhline(0, color="grey", linewidth=0.5)
        axes.set(title=task_label, xlabel="RN", ylabel="ΔAUC, %")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _add_legend(figure, legend_lines)
    return figure


def plot_overall(rows: Rows) -> Figure:
    """Plot the intervals of the overall table, with one line per method."""
    figure = Figure(figsize=(10, 1 + 0.25 * len(rows)), layout="constrained")
    panel_axes = figure.subplots(1, len(_OVERALL_PANELS), sharey=True)
    color = _PALETTE[2]
    for axes, (column, axis_label, null_value) in zip(panel_axes, _OVERALL_PANELS, strict=True):
        for index, row in enumerate(rows):
            if interval := row[column]:
                bounds = interval.low, interval.high
                axes.plot(bounds, [index] * 2, color=color, lw=5, alpha=0.4, solid_capstyle="butt")
                axes.plot(interval.value, index, "o", color=color, markersize=4)
        if null_value is not None:
            axes.axvline(null_value, color="grey", linewidth=0.5)
        axes.set_xlabel(axis_label)
    panel_axes[0].set_yticks(range(len(rows)), [row["method"] for row in rows])
    panel_axes[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure


def _create_panels(count: int) -> tuple[Figure, list[Axes]]:
    column_count = min(count, _MAX_PANEL_COLUMNS)
    row_count = math.ceil(count / column_count)
    size = max(3.2 * column_count, 5), 2.5 * row_count + 0.2  # In inches.
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(row_count, column_count, i + 1) for i in range(count)]


def _plot_band(
    axes: Axes, rows: Rows, x_column: str, y_column: str, color: Any, linestyle: str = "-"
) -> Line2D:
    """Plot the intervals in `y_column` as a line with a confidence band, and return the line."""
    x_values = [row[x_column] for row in rows]
    y_values, lows, highs = np.transpose([row[y_column] for row in rows])
    marker = "." if len(rows) <= _MAX_MARKED_POINTS else ""
    (line,) = axes.plot(x_values, y_values, marker + linestyle, color=color, lw=1.2)
    axes.fill_between(x_values, lows, highs, color=color, alpha=0.15, linewidth=0)
    return line


def _assign_colors(labels: Iterable[str]) -> dict[str, Any]:
    unique_labels = list(dict.fromkeys(labels))
    colors: Iterable[Any] = _PALETTE
    if len(unique_labels) > len(_PALETTE):
        colors = colormaps["turbo"](np.linspace(0, 1, len(unique_labels)))
    return dict(zip(unique_labels, colors, strict=False))


def _add_legend(figure: Figure, lines: dict[str, Line2D]) -> None:
    """Add a legend of `lines`, by label, below the panels, and enlarge the figure to fit it."""
    column_count = max(1, int(12 * figure.get_figwidth() / (8 + max(map(len, lines)))))
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(lines) / column_count))
    figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=column_count, frameon=False
    )
