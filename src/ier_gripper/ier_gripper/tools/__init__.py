"""`ier rig`: the commands that set up a real rig, from its assembly to its first run."""
