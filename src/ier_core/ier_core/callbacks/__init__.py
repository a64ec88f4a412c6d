"""The Callback interface and the built-in callbacks, which never change a run's results."""
