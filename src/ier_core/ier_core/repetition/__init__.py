"""Repetition strategies, which execute stored actions again. No learner depends on them."""
