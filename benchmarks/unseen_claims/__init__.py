"""Claims that were written without sight of the verdict rule, to test it on new problems."""
