"""Rescaled paths against a limit that the user states."""
