"""The steps that all replicas share, which follow the coefficients' changes in time."""
