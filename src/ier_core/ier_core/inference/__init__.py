"""Load, evaluate and export the policies of a run."""
