"""The agent, the training loop and the operator's commands."""
