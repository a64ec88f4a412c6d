"""The `ier rig` commands and checks that concern the camera."""
