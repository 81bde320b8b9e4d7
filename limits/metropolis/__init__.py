"""The diffusion limits of Metropolis samplers, and the plans that follow from them."""
