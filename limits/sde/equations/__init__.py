"""The equation as the user states it, and what can be read from its terms."""
