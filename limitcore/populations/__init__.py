"""Populations: the model, and its mean field, which both a run and a limit need."""
