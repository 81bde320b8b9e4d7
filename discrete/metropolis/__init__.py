"""Metropolis–Hastings samplers."""
