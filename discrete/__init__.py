"""The algorithms, run for many independent replicas at once."""

from discrete.metropolis.hastings import metropolis_hastings
from discrete.metropolis.samplers import barker, hmc, mala, pcn, rwm
from discrete.own import simulate
from discrete.populations.simulator import population
from discrete.projected.lpsa import lpsa
from discrete.protocol import Algorithm
from discrete.rules.iterate import iterate

__all__ = [
    "Algorithm",
    "barker",
    "hmc",
    "iterate",
    "lpsa",
    "mala",
    "metropolis_hastings",
    "pcn",
    "population",
    "rwm",
    "simulate",
]
