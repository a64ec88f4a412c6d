"""Create the learner and the repetition strategy that the settings name."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from ier_core.algorithms.learner import LEARNER_SETTINGS, Learner
from ier_core.algorithms.sac import Sac
from ier_core.algorithms.td3 import Td3
from ier_core.config import plugins, schema
from ier_core.config.settings import Settings
from ier_core.errors import InvalidInputError
from ier_core.repetition.adaptive import AdaptiveRepetition
from ier_core.repetition.instant import InstantRepetition
from ier_core.repetition.spaced import SpacedRepetition
from ier_core.repetition.strategy import STRATEGY_SETTINGS, RepetitionStrategy
from ier_core.replay.transitions import SpaceDimensions

LEARNERS: dict[str, type[Learner]] = {"sac": Sac, "td3": Td3}
STRATEGIES: dict[str, type[RepetitionStrategy]] = {
    "none": InstantRepetition,  # With `settings.repeats` of 0, it only tracks the best return.
    "ier": InstantRepetition,
    "adaptive": AdaptiveRepetition,
    "spaced": SpacedRepetition,
}


def create_learner(
    settings: Settings, dimensions: SpaceDimensions, rng: np.random.Generator
) -> Learner:
    """Create the built-in or outside learner that `settings.algorithm` names."""
    return _load_learner_class(settings)(settings, dimensions, rng)


def create_strategy(settings: Settings, rng: np.random.Generator) -> RepetitionStrategy:
    """Create the built-in or outside strategy that `settings.repetition` names."""
    return _load_strategy_class(settings)(settings, rng)


def validate_classes(settings: Settings) -> None:
    """Raise InvalidInputError if a class lacks its interface, or would ignore a setting.

    The `create_*` functions make the same checks.
    """
    _load_learner_class(settings)
    _load_strategy_class(settings)


def _load_learner_class(settings: Settings) -> type[Learner]:
    learner_class: type[Learner] = _load_class(
        settings, "algorithm", LEARNERS, Learner, LEARNER_SETTINGS
    )
    if settings.backend == "compiled" and not learner_class.can_compile():
        raise InvalidInputError(
            f"backend cannot be 'compiled': {settings.algorithm} does not set "
            "supports_compilation = True. Give auto or eager."
        )
    return learner_class


def _load_strategy_class(settings: Settings) -> type[RepetitionStrategy]:
    return _load_class(settings, "repetition", STRATEGIES, RepetitionStrategy, STRATEGY_SETTINGS)


def _load_class(
    settings: Settings,
    role: str,
    builtin_classes: Mapping[str, type],
    base_class: type,
    optional_settings: frozenset[str],
) -> Any:
    """Return the class that the setting `role` names.

    An outside class must list each of `optional_settings` that differs from its default.
    """
    reference = getattr(settings, role)
    if reference in builtin_classes:
        return builtin_classes[reference]
    plugin: Any = plugins.load_class(reference)
    if base_class not in plugin.__mro__:
        raise InvalidInputError(
            f"{role} cannot be '{reference}': it must inherit from "
            f"{base_class.__module__}.{base_class.__name__}."
        )
    if inspect.isabstract(plugin):
        missing_methods = ", ".join(sorted(vars(plugin)["__abstractmethods__"]))
        raise InvalidInputError(
            f"{role} cannot be '{reference}': it does not implement {missing_methods}."
        )
    ignored_values = [
        f"{name}:={schema.format_value(getattr(settings, name))}"
        for name in sorted(optional_settings.difference(plugin.supported_settings))
        if getattr(settings, name) != getattr(Settings, name)
    ]
    if ignored_values:
        source = "" if settings.preset == Settings.preset else f" (see preset:={settings.preset})"
        raise InvalidInputError(
            f"{reference} does not support {', '.join(ignored_values)}{source}. Leave these at "
            "their defaults, or add those that the class reads to its supported_settings."
        )
    return plugin
