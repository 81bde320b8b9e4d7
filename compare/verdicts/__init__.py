"""From comparisons to evidence, and from evidence to verdicts."""
