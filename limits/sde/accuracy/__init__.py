"""Measure the error of the steps, refine them, and refuse paths that are wrong."""
