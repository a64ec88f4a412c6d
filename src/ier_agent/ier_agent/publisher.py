"""Publish a run's episodes, evaluations, metrics and status, and serve their history."""

import math
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from ier_interfaces import msg
from ier_interfaces.srv import History
from rclpy.node import Node

from ier_core.callbacks.base import Callback
from ier_core.config.settings import Settings
from ier_core.storage.csv_log import Row, format_line, format_row
from ier_core.storage.log_records import Episode, EpisodeMode, Evaluation, Event, EventKind
from ier_core.storage.run_directory import RunDirectory
from ier_core.training.agent_state import AgentState
from ier_link import diagnostics, qos

_STATUS_PERIOD = 0.5  # Seconds.
_LOSS_COLUMNS = "step", "critic_loss", "actor_loss"
# The metrics that have a field of the same name in the Losses message.
_METRIC_FIELDS = (
    *("critic_loss", "actor_loss", "q_value", "temperature", "entropy"),
    *("sil_loss", "sil_positive"),
)
# The events that block training, and the state that each causes.
_BLOCKED_STATES: dict[str, AgentState] = {
    EventKind.WAITING: AgentState.WAITING,
    EventKind.PAUSED: AgentState.PAUSED,
}


class PublisherCallback(Callback):
    """Adds the agent's topics, its diagnostics and the `history` service to `node`."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._episode_publisher = node.create_publisher(msg.Episode, "episode", qos.HISTORY)
        self._evaluation_publisher = node.create_publisher(
            msg.Evaluation, "evaluation", qos.HISTORY
        )
        self._loss_publisher = node.create_publisher(msg.Losses, "losses", qos.RELIABLE)
        self._status_publisher = node.create_publisher(msg.AgentStatus, "agent_status", qos.LATCHED)
        self._status = msg.AgentStatus(state=AgentState.STARTING)
        self._step, self._active_state = 0, AgentState.STARTING
        self._blocking_event: Event | None = None
        self._agent_id = secrets.randbits(64)
        # The history service's CSV tables. The run's own CSV files may be edited at any time.
        self._tables = [
            bytearray(format_line(columns))
            for columns in (Episode.COLUMNS, Evaluation.COLUMNS, _LOSS_COLUMNS)
        ]
        self._episode_table, self._evaluation_table, self._loss_table = self._tables
        node.create_timer(_STATUS_PERIOD, self._publish_status)
        diagnostics.publish_diagnostics(node, self._get_health)

    def on_training_start(self, settings: Settings, run_directory: Path, step: int) -> None:
        self._step, logs = step, RunDirectory(run_directory)
        self._episode_table += _format_rows(logs.episodes.read_rows())
        self._evaluation_table += _format_rows(logs.evaluations.read_rows())
        self._status.run_dir, self._status.steps = str(run_directory), settings.steps
        self._status.record = math.nan if step else settings.initial_record
        self._node.create_service(History, "history", self._serve_history)

    def on_episode_start(self, mode: str) -> None:
        if mode == EpisodeMode.EVAL:
            self._active_state = AgentState.EVALUATING
        else:
            self._active_state, self._status.mode = AgentState.TRAINING, mode

    def on_step(self, step: int, mode: str) -> None:
        self._step, self._blocking_event = step, None

    def on_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        losses = _build_losses_message(step, metrics)
        self._loss_publisher.publish(losses)
        self._loss_table += f"{step},{losses.critic_loss:.5g},{losses.actor_loss:.5g}\n".encode()

    def on_episode_end(self, episode: Episode) -> None:
        self._episode_table += _format_rows([format_row(episode.to_row())])
        self._episode_publisher.publish(_build_episode_message(episode))
        self._status.record, self._status.repeats_left = episode.best_return, episode.repeats_left

    def on_evaluation(self, evaluation: Evaluation) -> None:
        self._evaluation_table += _format_rows(map(format_row, evaluation.to_rows()))
        self._evaluation_publisher.publish(
            msg.Evaluation(
                step=evaluation.step, mean_return=evaluation.mean_return, returns=evaluation.returns
            )
        )

    def on_event(self, event: Event) -> None:
        if event.kind in _BLOCKED_STATES:
            self._blocking_event = event
        elif event.kind in (EventKind.RESUMED, EventKind.RECOVERED):
            self._blocking_event = None

    def _publish_status(self) -> None:
        status, event = self._status, self._blocking_event
        status.step = self._step
        status.state = _BLOCKED_STATES[event.kind] if event else self._active_state
        status.message = event.detail if event else ""
        self._status_publisher.publish(status)

    def _get_health(self) -> diagnostics.Health:
        status = self._status
        level = diagnostics.WARN if status.state in _BLOCKED_STATES.values() else diagnostics.OK
        return level, status.message or status.state, {"step": status.step, "mode": status.mode}

    def _serve_history(
        self, request: History.Request, response: History.Response
    ) -> History.Response:
        """Return each table from the byte offset that the client has reached."""
        offsets = request.known.tolist() if request.agent == self._agent_id else [0, 0, 0]
        tails = [table[offset:] for table, offset in zip(self._tables, offsets, strict=True)]
        response.agent, response.tables = self._agent_id, [tail.decode() for tail in tails]
        response.known = [offset + len(tail) for offset, tail in zip(offsets, tails, strict=True)]
        return response


def _build_episode_message(episode: Episode) -> msg.Episode:
    return msg.Episode(
        step=episode.step,
        episode=episode.number,
        mode=episode.mode,
        length=episode.length,
        episode_return=episode.episode_return,
        record=episode.best_return,
        seconds=episode.duration,
        repeats_left=episode.repeats_left,
        fault=episode.is_faulted,
        repeated=episode.repeated_steps,
        stored_return=episode.stored_return,
    )


def _build_losses_message(step: int, metrics: Mapping[str, float]) -> msg.Losses:
    other_names = [name for name in metrics if name not in _METRIC_FIELDS]
    return msg.Losses(
        step=step,
        other_names=other_names,
        other_values=[metrics[name] for name in other_names],
        **{name: metrics.get(name, math.nan) for name in _METRIC_FIELDS},
    )


def _format_rows(rows: Iterable[Row]) -> bytes:
    return b"".join(format_line(row.values()) for row in rows)
