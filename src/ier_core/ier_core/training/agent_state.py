"""The states that a live agent publishes."""

from enum import StrEnum


class AgentState(StrEnum):
    """The values of `state` in the AgentStatus message."""

    STARTING = "starting"
    TRAINING = "training"
    EVALUATING = "evaluating"
    WAITING = "waiting"  # For the Env to recover by itself.
    PAUSED = "paused"  # Until an operator acts.
