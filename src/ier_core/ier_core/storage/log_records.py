"""The records that a run logs, and their CSV columns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, ClassVar


class EpisodeMode(StrEnum):
    """The source of an episode's actions, as of its first step."""

    EXPLORE = "explore"  # Uniform random actions of the warm-up.
    POLICY = "policy"
    REPEAT = "repeat"  # The actions of a stored trajectory.
    EVAL = "eval"  # An evaluation episode, which has no row in episodes.csv.


class EventKind(StrEnum):
    """The values of `kind` in events.csv that IER emits. An Env may report any other string."""

    NOTICE = "notice"
    CHANGED = "changed"  # A setting.
    OVERRUN = "overrun"
    FAULT = "fault"
    OVERLOAD = "overload"
    RECOVERED = "recovered"
    WAITING = "waiting"
    RESET = "reset"
    PAUSED = "paused"
    RESUMED = "resumed"
    SAVED = "saved"
    EVALUATED = "evaluated"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


MODE_COLORS: dict[str, str] = {
    EpisodeMode.EXPLORE: "#999999",
    EpisodeMode.POLICY: "#0072b2",
    EpisodeMode.REPEAT: "#e69f00",
}
BEST_RETURN_COLOR = "#009e73"


@dataclass(frozen=True)
class Episode:
    """A training episode that has ended."""

    step: int  # The run's step count at the end of the episode.
    number: int  # From 1.
    mode: str  # An EpisodeMode.
    length: int  # In steps.
    episode_return: float
    best_return: float  # Including this episode.
    duration: float  # In seconds, without evaluations and pauses.
    repeats_left: int
    is_faulted: bool  # A StepFault aborted it, so `episode_return` is partial.
    repeated_steps: int  # The number of steps that took a stored action.
    stored_return: float  # The original return of the repeated trajectory, or 0.

    # Maps each column of episodes.csv to its attribute.
    COLUMNS: ClassVar = {
        "step": "step",
        "episode": "number",
        "mode": "mode",
        "length": "length",
        "return": "episode_return",
        "record": "best_return",
        "seconds": "duration",
        "repeats_left": "repeats_left",
        "fault": "is_faulted",
        "repeated": "repeated_steps",
        "stored_return": "stored_return",
    }

    def to_row(self) -> dict[str, Any]:
        """Return the row of episodes.csv."""
        return {column: getattr(self, attribute) for column, attribute in self.COLUMNS.items()}


@dataclass(frozen=True)
class Evaluation:
    """The episode returns of the policy as it was after `step` training steps."""

    step: int
    returns: list[float]

    COLUMNS: ClassVar = ("step", "episode", "return")

    @property
    def mean_return(self) -> float:
        return sum(self.returns) / len(self.returns)

    def to_rows(self) -> list[dict[str, Any]]:
        """Return the rows of eval.csv. `episode` counts from 1 within this evaluation."""
        return [
            {"step": self.step, "episode": number, "return": episode_return}
            for number, episode_return in enumerate(self.returns, 1)
        ]


@dataclass(frozen=True)
class Event:
    """A fault, a pause, a changed setting or another incident of a run."""

    step: int
    episode_number: int
    time: str  # ISO 8601, with the UTC offset.
    kind: str  # An EventKind, or a kind that the Env defines.
    detail: str

    # Maps each column of events.csv to its attribute.
    COLUMNS: ClassVar = {
        "step": "step",
        "episode": "episode_number",
        "time": "time",
        "kind": "kind",
        "detail": "detail",
    }

    def to_row(self) -> dict[str, Any]:
        """Return the row of events.csv."""
        return {column: getattr(self, attribute) for column, attribute in self.COLUMNS.items()}


def format_current_time() -> str:
    """Return the local time in ISO 8601, with the UTC offset and in whole seconds."""
    return datetime.now().astimezone().isoformat(timespec="seconds")
