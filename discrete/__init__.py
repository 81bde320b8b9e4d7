"""The algorithms, run for many independent replicas at once."""

from discrete.metropolis import rwm
from discrete.projected import lpsa

__all__ = ["lpsa", "rwm"]
