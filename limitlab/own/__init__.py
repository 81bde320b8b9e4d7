"""A user's own algorithm, which is given by four methods."""
