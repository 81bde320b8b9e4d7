"""Arrays of symbols, on which a user’s NumPy function shows what it computes."""
