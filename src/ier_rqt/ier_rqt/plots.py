"""The panel's plots of returns and losses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph
from numpy.typing import NDArray

from ier_core.storage.csv_log import Row, compute_evaluation_means, exclude_faults, parse_column
from ier_core.storage.log_records import BEST_RETURN_COLOR, MODE_COLORS

_MAX_POINTS_PER_SERIES = 2000  # More than a plot's width in pixels.
_LOSS_COLORS = {"critic_loss": "#d55e00", "actor_loss": "#56b4e9"}


class _StepPlot(pyqtgraph.PlotWidget):
    """A plot whose x axis is the training step."""

    def __init__(self, y_label: str) -> None:
        super().__init__(background="w", labels={"left": y_label, "bottom": "step"})
        for side in ("left", "bottom"):
            self.getAxis(side).setTextPen("k")
            self.getAxis(side).enableAutoSIPrefix(False)
        self.getAxis("left").setWidth(60)
        # The legend is above the plot area, so that it covers no point.
        self.plotItem.legend = legend = pyqtgraph.LegendItem(labelTextColor="k", colCount=5)
        self.plotItem.layout.setContentsMargins(1, 32, 8, 1)
        legend.setParentItem(self.plotItem)
        legend.anchor((0, 0), (0, 0), (60, -4))

    def _add_scatter_series(self, name: str, color: str, size: int, **style: Any) -> Any:
        series = self.plot(name=name, symbolPen=None, symbolBrush=color, symbolSize=size, **style)
        # Without this, the legend shows the color only once the series has a point.
        series.scatter.setData(brush=color, pen=None)
        return series


class ReturnPlot(_StepPlot):
    """The episode returns by mode, the best return, and the evaluation means."""

    def __init__(self) -> None:
        super().__init__("return")
        self.series = {
            mode: self._add_scatter_series(mode, color, 6, pen=None)
            for mode, color in MODE_COLORS.items()
        }
        self.series["record"] = self.plot(name="record", pen=BEST_RETURN_COLOR, stepMode="right")
        self.series["evaluation"] = self._add_scatter_series(
            "evaluation", "k", 6, pen="k", symbol="s"
        )

    def show_rows(self, episodes: Sequence[Row], evaluations: Sequence[Row]) -> None:
        """Replace the data with these rows of episodes.csv and eval.csv."""
        episodes = exclude_faults(episodes)
        for mode in MODE_COLORS:
            mode_episodes = [row for row in episodes if row["mode"] == mode]
            self.series[mode].setData(*_extract_points(mode_episodes, "return"))
        self.series["record"].setData(*_extract_points(episodes, "record"))
        means = compute_evaluation_means(evaluations)
        self.series["evaluation"].setData(list(means), list(means.values()))


class LossPlot(_StepPlot):
    """The critic's and the actor's loss. A learner that reports neither leaves it empty."""

    def __init__(self) -> None:
        super().__init__("loss")
        self.series = {
            column: self._add_scatter_series(
                column.removesuffix("_loss"), color, 3, pen=color, connect="finite"
            )
            for column, color in _LOSS_COLORS.items()
        }

    def show_rows(self, losses: Sequence[Row]) -> None:
        """Replace the data with these rows of the history service's table of losses."""
        for column, series in self.series.items():
            series.setData(*_extract_points(losses, column))


def _extract_points(
    rows: Sequence[Row], column: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the steps and values, subsampled backward so that the newest row is included."""
    rows = rows[:: -(len(rows) // _MAX_POINTS_PER_SERIES + 1)][::-1]
    if not np.isfinite(values := np.array(parse_column(rows, column))).any():
        return np.empty(0), np.empty(0)  # pyqtgraph warns about a series that is all NaN.
    return np.array(parse_column(rows, "step")), values
