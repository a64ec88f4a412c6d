"""The rig file's `poses`, `step`, `recovery`, `grip` and `reward` sections."""

from dataclasses import dataclass

from ier_core.config.schema import REQUIRED, setting
from ier_core.errors import InvalidInputError

FingerAngles = tuple[float, float, float, float]


@dataclass(frozen=True)
class PoseSettings:
    """In degrees. The fingers are in the order of `bus.servos`."""

    open: FingerAngles = setting(REQUIRED, "Finger angles that are clear of the rising cube.")
    grasp: FingerAngles = setting(REQUIRED, "Finger targets inside the cube, which squeeze it.")
    lowered: float = setting(REQUIRED, "The lift's angle when level with the bottom of the tray.")
    raised: float = setting(
        REQUIRED, "The lift's angle that puts the cube's center between the fingertips."
    )


@dataclass(frozen=True)
class StepSettings:
    """The timing and length of an episode."""

    period: float = setting(0.25, "Seconds from a command to its observation.", low=0.1, high=1)
    max_episode_steps: int = setting(20, "An episode's time limit, in steps.", low=1, high=10_000)
    frame_timeout: float = setting(
        1.0, "Seconds without a usable frame before a fault.", low=0.2, high=5
    )
    max_grasp_attempts: int = setting(
        4, "Grasp attempts in one reset before a fault.", low=1, high=20
    )
    position_tolerance: float = setting(
        8.0, "Degrees by which an unobstructed joint may miss a reset pose.", above=0, high=45
    )


@dataclass(frozen=True)
class RecoverySettings:
    """The limits of automatic recovery from faults."""

    max_attempts: int = setting(
        5,
        "Recovery attempts for a fault, with exponential backoff, before a pause.",
        low=0,
        high=10,
    )
    max_faults_per_hour: int = setting(40, "Faults in an hour above which training pauses.", low=0)


@dataclass(frozen=True)
class GripSettings:
    """In millimeters."""

    max_cube_y: float = setting(
        130.0, "The largest y (downwards) of a held cube's center.", above=0
    )
    contact_tolerance: float = setting(
        6.0, "The largest measured gap between a fingertip and its face of a held cube.", above=0
    )
    max_frame_slip: float = setting(
        3.0, "The largest slip of a held cube in the fingers between two frames.", above=0
    )
    max_step_slip: float = setting(
        10.0, "A larger slip in one step counts as a toss, and its reward is withheld.", above=0
    )


@dataclass(frozen=True)
class RewardSettings:
    """The constants of the reward function."""

    hold: float = setting(0.5, "The reward for a step that ends with the cube held.", low=0)
    per_mm: float = setting(0.25, "The reward per mm of travel, or of approach to the goal.", low=0)
    deadband: float = setting(2.0, "The mm of travel per step that count as noise.", low=0)
    goal_x: tuple[float, float] = setting((-15.0, 15.0), "With task:=goal, the range of x in mm.")
    goal_y: tuple[float, float] = setting(
        (91.0, 96.0), "With task:=goal, the range of y (downwards) in mm."
    )
    goal_radius: float = setting(4.0, "Within this many mm, the cube is at the goal.", above=0)
    at_goal: float = setting(2.0, "The reward for a step that ends at the goal.", low=0)

    def __post_init__(self) -> None:
        for name, (low, high) in (("goal_x", self.goal_x), ("goal_y", self.goal_y)):
            if low > high:
                raise InvalidInputError(
                    f"reward.{name} must be [low, high] with low <= high; got {[low, high]}."
                )
