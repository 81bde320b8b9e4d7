"""Populations, for `verify`, for study files and for `limitlab plan`."""
