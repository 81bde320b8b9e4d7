"""General jump diffusions: how they are stated, and the schemes that step them."""
