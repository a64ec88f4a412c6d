"""The agent's settings. The defaults are the paper's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal

from ier_core.config.schema import get_field_types, setting


def operational_setting(default: Any, description: str, **constraints: Any) -> Any:
    """Declare a setting that a resumed run may change, because it is no hyperparameter."""
    return setting(default, description, operational=True, **constraints)


@dataclass(frozen=True)
class Settings:
    """Hyperparameters and operational settings. docs/settings.md lists them.

    `plugins.get_settings_class` adds the settings of outside classes in a subclass.
    """

    plugin_labels: ClassVar[Mapping[str, str]] = {}  # Keyed by "algorithm" and "repetition".

    preset: Literal["paper", "fast"] = setting(
        "paper", "The set of defaults for the other settings."
    )
    algorithm: str = setting("sac", "The learning algorithm.", builtin_names=("sac", "td3"))
    seed: int = setting(0, "The seed of every random number generator of the run.", low=0)
    steps: int = operational_setting(
        1_000_000, "Total environment steps of training, including repeated episodes.", low=1
    )
    warmup_steps: int = setting(1000, "Steps of random actions before the first update.", low=0)

    repetition: str = setting(
        "ier",
        "The strategy that decides when the best episodes are repeated.",
        builtin_names=("ier", "none", "adaptive", "spaced"),
    )
    rn: int = setting(
        3,
        "Repetition number: consecutive repeats of an episode; with adaptive, the maximum.",
        low=0,
        high=1_000_000,
    )
    selection: Literal["episode", "step", "mixed"] = setting(
        "episode",
        "Select episodes by their return, episode prefixes by a step's reward, or both.",
    )
    spaced_every: int = setting(10_000, "Spaced: steps between blocks of repeats.", low=1)
    spaced_memory: int = setting(
        500, "Spaced: capacity of the memory of best episodes.", low=1, high=10_000
    )
    initial_record: float = setting(
        0.0,
        "Initial best return, which an episode must exceed to be repeated. The default is 0 on the "
        "paper's nine tasks, else -inf.",
        low=-math.inf,
    )

    learning_rate: float = setting(3e-4, "Adam's learning rate.", above=0, high=1)
    actor_rate: float = setting(
        1.0, "Multiplier of learning_rate for the actor and the temperature.", above=0
    )
    gamma: float = setting(0.99, "The discount factor.", low=0, high=1)
    tau: float = setting(
        0.005, "Polyak averaging coefficient of the target networks.", above=0, high=1
    )
    batch_size: int = setting(256, "Transitions per minibatch.", low=1, high=65_536)
    buffer_size: int = setting(1_000_000, "Capacity of the replay buffer, in transitions.", low=1)
    updates_per_step: int = setting(
        1,
        "Gradient updates per environment step: the update-to-data (UTD) ratio.",
        low=0,
        high=1000,
    )
    hidden_sizes: tuple[int, ...] = setting(
        (256, 256), "Units in each hidden layer of the networks.", low=1, high=8192
    )
    actor_sizes: tuple[int, ...] = setting(
        (), "Units in each hidden layer of the actor; if empty, hidden_sizes.", low=1, high=8192
    )
    action_repeat: int = setting(
        1, "Environment steps for which each action is held (frame skip).", low=1, high=100
    )
    return_steps: int = setting(
        1, "The n of the critics' n-step return, counted in actions.", low=1, high=100
    )
    recency: float = setting(
        0.0,
        "Recency-weighted replay: the nth oldest transition is sampled in proportion to n^recency. "
        "0 is uniform.",
        low=0,
        high=100,
    )
    normalise: bool = setting(False, "Normalize observations and rewards by running statistics.")
    observation_scaling: Literal["relative", "absolute"] = setting(
        "relative",
        "With normalise: relative is independent of the observation's units; absolute uses a "
        "standard deviation of at least 0.01.",
    )
    centre_values: bool = setting(
        False, "With normalise: reward centering, so that a typical state's value is about 0."
    )
    layer_norm: bool = setting(False, "Apply layer normalization to the critics' hidden layers.")
    pessimism: float = setting(
        1.0,
        "Interpolates between the mean of the two Q-values (0) and their minimum (1, clipped "
        "double Q-learning).",
        low=0,
        high=1,
    )
    averaged_policy: bool = setting(
        False, "Evaluate and save a Polyak average (EMA) of the actor, with coefficient tau."
    )
    initial_temperature: float = setting(1.0, "SAC: initial entropy coefficient (alpha).", above=0)
    target_entropy: float = setting(-1.0, "SAC: target entropy per action dimension.", high=0.69)
    lowest_log_std: float = setting(
        -20.0, "SAC: lower bound of the policy's log standard deviation.", low=-20, high=0
    )
    sac_actor_delay: int = setting(1, "SAC: critic updates per actor update (policy delay).", low=1)
    exploration_noise: float = setting(
        0.1, "TD3: standard deviation of the Gaussian exploration noise.", low=0
    )
    target_noise: float = setting(
        0.2, "TD3: standard deviation of the target policy smoothing noise.", low=0
    )
    target_noise_limit: float = setting(0.5, "TD3: clipping bound of the smoothing noise.", low=0)
    actor_delay: int = setting(2, "TD3: critic updates per actor update (policy delay).", low=1)

    sil: bool = setting(False, "Add self-imitation learning (SIL).")
    sil_period: int = setting(64, "SIL: environment steps between rounds of updates.", low=1)
    sil_updates: int = setting(64, "SIL: gradient updates per round.", low=1, high=10_000)
    sil_weight: float = setting(0.1, "SIL: the weight of its losses.", above=0)
    sil_alpha: float = setting(0.7, "SIL: priority exponent of prioritized replay.", low=0, high=1)
    sil_beta: float = setting(0.4, "SIL: importance sampling exponent.", low=0, high=1)
    sil_buffer_size: int = setting(
        100_000, "SIL: the number of most recent transitions that it samples from.", low=1
    )

    eval_every: int = operational_setting(
        10_000, "Steps between evaluations; 0 disables them.", low=0
    )
    eval_episodes: int = operational_setting(10, "Episodes per evaluation.", low=1, high=10_000)
    checkpoint_every: int = operational_setting(
        10_000, "Steps between checkpoints; with 0, one is saved only when the run stops.", low=0
    )
    run_dir: str = operational_setting(
        "", "The run directory; by default a new one under runs/.", path=True
    )
    resume: bool = operational_setting(False, "Resume the run in run_dir from its last checkpoint.")
    init_from: str = setting(
        "", "A run directory whose final networks initialize this run's (warm start).", path=True
    )
    notify: str = operational_setting(
        "", "A shell command, called when the run pauses, fails, stops or finishes. Never stored."
    )
    device: Literal["cpu", "cuda", "auto"] = operational_setting(
        "cpu", "The learner's PyTorch device."
    )
    backend: Literal["auto", "eager", "compiled"] = operational_setting(
        "auto",
        "How updates are executed. auto is compiled for the built-in learners, and eager for an "
        "outside class unless it opts in.",
    )
    threads: int = operational_setting(
        2, "The learner's CPU threads. Results do not depend on it.", low=1, high=64
    )
    step_timeout: float = operational_setting(
        30.0, "Seconds without a response from the Env after which the run stops.", above=0
    )

    @property
    def repeats(self) -> int:
        """The effective repetition number."""
        return 0 if self.repetition == "none" else self.rn

    @property
    def target_steps(self) -> int:
        """The environment steps that an n-step return spans."""
        return self.return_steps * self.action_repeat

    @property
    def algorithm_label(self) -> str:
        return self.plugin_labels.get("algorithm", self.algorithm.upper())

    @property
    def repetition_label(self) -> str:
        return self.plugin_labels.get("repetition", self.repetition.upper())

    @property
    def method(self) -> str:
        """The method's label, as in the paper: SAC, SIL-TD3, IER-SAC."""
        prefixes = [self.repetition_label] * bool(self.repeats) + ["SIL"] * self.sil
        return "-".join([*prefixes, self.algorithm_label])


def get_operational_names(settings_class: type[Settings]) -> frozenset[str]:
    """Return the names of the settings that a resumed run may change."""
    return frozenset(
        field.name for field in fields(settings_class) if "operational" in field.metadata
    )


OPERATIONAL = get_operational_names(Settings)
NAMING = frozenset({"algorithm", "sil", "repetition", "rn", "seed"})  # These identify a run.
PLUGIN_ROLES = ("algorithm", "repetition")  # The settings that accept `module:Class`.
# What an Env's metadata["defaults"] may set. Free text is excluded, since it can name a file or a
# command, and so is every operational setting but the schedule. RunConfig rejects `module:Class`.
ENV_DEFAULT_NAMES = frozenset(
    {name for name, field_type in get_field_types(Settings).items() if field_type is not str}
    - OPERATIONAL
    | {*PLUGIN_ROLES, "steps", "eval_every", "eval_episodes", "checkpoint_every"}
)
