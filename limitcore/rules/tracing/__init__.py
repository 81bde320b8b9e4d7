"""Turn a rule's NumPy function into the source of a kernel."""
