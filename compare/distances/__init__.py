"""Distances between a sample and a law, with their intervals."""
