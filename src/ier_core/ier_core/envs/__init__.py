"""The Env boundary: validation, and conversion to the flat Box spaces that the agent uses."""
