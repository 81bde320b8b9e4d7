"""Run an update rule."""
