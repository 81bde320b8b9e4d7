"""Compare the iterates of an update rule with its limits."""
