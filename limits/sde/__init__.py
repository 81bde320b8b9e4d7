"""General jump diffusions: how they are stated, and the schemes that step them."""

from limits.sde.equation import Jump, JumpDiffusion

__all__ = ["Jump", "JumpDiffusion"]
