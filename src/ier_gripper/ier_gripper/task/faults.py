"""The gripper's subclasses of StepFault. A step that raises one is not stored."""

from ier_core.errors import StepFault


class InterruptionFault(StepFault):
    """No equipment has failed: a servo is cooling, or an operator has intervened."""


class EmergencyStopFault(InterruptionFault):
    """The emergency stop is engaged."""


class OverloadFault(StepFault):
    """A finger servo shut down under load.

    During a step the policy is the cause, so GripperEnv returns a terminal step instead.
    """


class TrackingLostFault(StepFault):
    """No usable frame arrived, or no two frames were consistent, within step.frame_timeout."""


class CameraMovedFault(StepFault):
    """The base markers have shifted in the image by more than markers.max_base_shift."""


class JointBlockedFault(StepFault):
    """A joint did not come within step.position_tolerance of a reset pose."""


class GraspFailedFault(StepFault):
    """A reset ended without the cube held."""
