"""What is compared for a Metropolis sampler."""
