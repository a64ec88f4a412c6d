"""robot_state_publisher, with the URDF of a rig file."""

import json
import sys

from ier_bringup.viewers import OWN_TF, exec_program
from ier_gripper.rig import read_rig
from ier_gripper.urdf import build_urdf


def main() -> None:
    rig_paths = [
        json.loads(argument[len("rig:=") :])
        for argument in sys.argv
        if argument.startswith("rig:=")
    ]
    description = json.dumps(build_urdf(read_rig(*rig_paths)))
    exec_program("robot_state_publisher", *OWN_TF, "-p", f"robot_description:={description}")


if __name__ == "__main__":
    main()
