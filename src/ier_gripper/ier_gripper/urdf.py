"""The URDF for robot_state_publisher and rviz. Its joint names are those in `joint_states`."""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ier_gripper.description import Box, Capsule, Joint, Link, build_links
from ier_gripper.rig import RigSettings


def build_urdf(rig: RigSettings) -> str:
    """Return the URDF's XML text, with visual geometry and joint limits."""
    robot = Element("robot", name="ier_gripper")
    material = SubElement(robot, "material", name="plastic")
    SubElement(material, "color", rgba="0.5 0.52 0.56 1")
    for link in build_links(rig):
        element = SubElement(robot, "link", name=link.name)
        for shape in link.shapes:
            _add_visual(element, shape)
        if link.joint and link.joint.type == "revolute":
            _add_joint(robot, link.joint.servo.joint, link, link.name, link.joint)
        elif link.joint:
            _add_rack_and_pinion(robot, link, link.joint)
    indent(robot)
    return tostring(robot, encoding="unicode")


def _add_rack_and_pinion(robot: Element, link: Link, rack: Joint) -> None:
    """The driver reports the servo's angle, which the prismatic joint mimics."""
    name = rack.servo.joint
    SubElement(robot, "link", name=f"{name}_pinion")
    _add_joint(robot, name, link, f"{name}_pinion", Joint(rack.servo, "revolute", (0, 1, 0)))
    rack_element = _add_joint(robot, f"{name}_rack", link, link.name, rack)
    SubElement(rack_element, "mimic", joint=name, multiplier=_format_numbers(rack.ratio))


def _add_joint(robot: Element, name: str, link: Link, child: str, joint: Joint) -> Element:
    element, servo = SubElement(robot, "joint", name=name, type=joint.type), joint.servo
    SubElement(element, "parent", link=str(link.parent))
    SubElement(element, "child", link=child)
    SubElement(element, "origin", xyz=_format_numbers(*link.origin))
    SubElement(element, "axis", xyz=_format_numbers(*joint.axis))
    SubElement(
        element,
        "limit",
        lower=_format_numbers(servo.low * joint.ratio),
        upper=_format_numbers(servo.high * joint.ratio),
        velocity=_format_numbers(servo.max_speed * joint.ratio),
        effort=_format_numbers(servo.max_torque / joint.ratio),
    )
    return element


def _add_visual(link: Element, shape: Box | Capsule) -> None:
    visual = SubElement(link, "visual")
    geometry = SubElement(visual, "geometry")
    SubElement(visual, "material", name="plastic")
    if isinstance(shape, Box):
        SubElement(visual, "origin", xyz=_format_numbers(*shape.center))
        SubElement(geometry, "box", size=_format_numbers(*shape.size))
        return
    x, y, z = np.subtract(shape.end, shape.start)
    rpy = (0, math.atan2(math.hypot(x, y), z), math.atan2(y, x))
    center = np.add(shape.start, shape.end) / 2
    SubElement(visual, "origin", xyz=_format_numbers(*center), rpy=_format_numbers(*rpy))
    SubElement(
        geometry,
        "cylinder",
        radius=_format_numbers(shape.radius),
        length=_format_numbers(math.hypot(x, y, z)),
    )


def _format_numbers(*numbers: float) -> str:
    return " ".join(f"{number:.6g}" for number in numbers)
