"""Studies and plans of Metropolis samplers."""
