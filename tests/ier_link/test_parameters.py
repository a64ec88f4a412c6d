import pytest

pytest.importorskip("rclpy")

from rclpy.parameter import Parameter

from ier_core.config.settings import Settings
from ier_link.parameters import declare_parameters


def test_parameters_have_descriptions_and_ranges_that_rclpy_enforces(node):
    declare_parameters(node, Settings(initial_record=float("-inf")), ["rn", "tau"])
    gamma = node.describe_parameter("gamma")
    (bounds,) = gamma.floating_point_range
    assert (bounds.from_value, bounds.to_value, gamma.read_only) == (0, 1, True)
    assert gamma.description and "cuda" in node.describe_parameter("device").additional_constraints
    changes = [("rn", -1), ("rn", 0), ("tau", 0.0), ("tau", 1.0), ("gamma", 0.5)]
    results = node.set_parameters([Parameter(name, value=value) for name, value in changes])
    assert [result.successful for result in results] == [False, True, False, True, False]
