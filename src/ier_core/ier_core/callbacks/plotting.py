"""Plot a run's learning curve."""

from pathlib import Path

from ier_core.callbacks.base import Callback
from ier_core.config.settings import Settings
from ier_core.storage.csv_log import compute_evaluation_means, exclude_faults, parse_column
from ier_core.storage.log_records import BEST_RETURN_COLOR, MODE_COLORS
from ier_core.storage.run_directory import RunDirectory
from ier_core.system.files import open_atomic


class PlottingCallback(Callback):
    """Writes curve.png when training ends."""

    def on_training_start(self, settings: Settings, run_directory: Path, step: int) -> None:
        self._run_directory = run_directory

    def on_training_end(self) -> None:
        plot_learning_curve(self._run_directory)


def plot_learning_curve(run_directory: Path) -> None:
    """Write curve.png: the episode returns by mode, the best return and the evaluation means."""
    from matplotlib.figure import Figure  # Slow to import, so not before the first step.

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    logs = RunDirectory(run_directory)
    episodes = exclude_faults(logs.episodes.read_rows())
    for mode, color in MODE_COLORS.items():
        rows = [row for row in episodes if row["mode"] == mode]
        steps, returns = parse_column(rows, "step"), parse_column(rows, "return")
        axes.plot(steps, returns, ".", color=color, label=mode)
    steps, best_returns = parse_column(episodes, "step"), parse_column(episodes, "record")
    axes.step(
        steps, best_returns, where="post", color=BEST_RETURN_COLOR, linewidth=1, label="record"
    )
    means = compute_evaluation_means(logs.evaluations.read_rows())
    axes.plot(list(means), list(means.values()), "k-s", ms=3, label="evaluation")
    axes.set(xlabel="step", ylabel="return")
    axes.set_title(run_directory.name, parse_math=False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    with open_atomic(run_directory / "curve.png") as file:
        figure.savefig(file, format="png", dpi=110)
