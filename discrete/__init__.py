"""The algorithms, run for many independent replicas at once."""

from discrete.hastings import metropolis_hastings
from discrete.metropolis import mala, pcn, rwm
from discrete.projected import lpsa

__all__ = ["lpsa", "mala", "metropolis_hastings", "pcn", "rwm"]
