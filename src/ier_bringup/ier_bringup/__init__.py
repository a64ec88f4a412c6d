"""The ier command and the launch files."""
