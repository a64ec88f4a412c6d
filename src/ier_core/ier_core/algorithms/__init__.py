"""The Learner and Policy interfaces, SAC and TD3. Importing this package loads torch."""

from ier_core.system import gc_utils

with gc_utils.suspend_gc():
    import torch  # noqa: F401
