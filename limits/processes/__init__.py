"""Limit processes, their laws, and `solve`."""
