"""Hold the runs of a population against its limits, or against a claim of the user's own."""
