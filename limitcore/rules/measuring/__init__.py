"""Measure a rule's mean field and noise, by running it with x held still."""
