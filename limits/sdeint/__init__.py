"""Solvers with the signatures of the sdeint package, and its own schemes."""
