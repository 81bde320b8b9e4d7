"""What the benchmarks of verdicts measured, stored so that a rule can be tried in seconds."""
