"""Targets and proposals, which a sampler and its limit share."""
