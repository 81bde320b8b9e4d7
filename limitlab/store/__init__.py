"""The output folder and its stored formats."""
