"""Run a NumPy function on arrays of symbols, to learn what it computes and to compile that."""
