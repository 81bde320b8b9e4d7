"""Claims about a mean: from the states of any family, or plain samples, to checks of one number."""
