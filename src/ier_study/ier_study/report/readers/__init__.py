"""One module per run directory format. Each has a `read_run` that returns `RunResults`."""
