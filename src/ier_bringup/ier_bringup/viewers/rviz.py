"""rviz, with the gripper's layout."""

from pathlib import Path

from ier_bringup.viewers import OWN_TF, exec_program

LAYOUT = Path(__file__).with_name("gripper.rviz")


def main() -> None:
    exec_program("rviz2", "-d", str(LAYOUT), *OWN_TF)


if __name__ == "__main__":
    main()
