"""Train, load and evaluate runs from Python, without ROS. docs/api.md is the guide.

Importing this package loads neither PyTorch nor Gymnasium. The functions that need them do.
"""

from ier.run import Run, load_run
from ier.training import evaluate, train
from ier_core import __version__
from ier_core.callbacks.base import Callback
from ier_core.errors import Failure, InvalidInputError

__all__ = [
    "Callback",
    "Failure",
    "InvalidInputError",
    "Run",
    "__version__",
    "evaluate",
    "load_run",
    "train",
]
