"""Equations whose paths can be drawn with no error from a time step."""
