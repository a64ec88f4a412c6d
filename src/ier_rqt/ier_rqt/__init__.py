"""The rqt panel."""
