"""Pictures of a sampler's plan."""
