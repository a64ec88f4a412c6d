"""rqt, with the IER panel alone."""

from ier_bringup.viewers import exec_program


def main() -> None:
    exec_program("rqt_gui", "--force-discover", "--standalone", "ier_rqt")


if __name__ == "__main__":
    main()
