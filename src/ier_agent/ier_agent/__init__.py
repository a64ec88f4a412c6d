"""The node that trains on whichever Env it finds."""
