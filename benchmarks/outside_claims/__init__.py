"""Known limit theorems from outside LPSA and Metropolis, each with a wrong twin."""
