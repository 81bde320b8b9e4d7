"""The limits of an update rule, and the forecast of how it approaches them."""
