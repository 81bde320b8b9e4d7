"""What the command must know before it imports anything heavy."""

VERSION = "0.1.0"
STEP_PRICE, PROJECTION_PRICE = 1.0, 10.0
BUDGET = 120.0
"""Seconds, for a search that chooses its own ladder."""
