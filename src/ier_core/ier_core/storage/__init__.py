"""The files of a run directory: logs, checkpoints, policies and the status."""
