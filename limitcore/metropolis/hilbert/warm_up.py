"""Draws from a Hilbert target, by pCN from N(0, C). Its speed does not depend on the dimension.

A pilot run shrinks the step until 35% of the proposals are accepted. It then doubles the number of
steps until the correlations across their second half are below 0.05. If 2,048 steps are not enough,
there is a warning. The chain and its limit use the same warm-up with separate noise.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from limitcore.engine.streams import Source, Streams
from limitcore.errors import LimitWarning
from limitcore.inputs import Array
from limitcore.metropolis.chain import CrankNicolson, Energy, start_chain

_PILOT_CHAINS = 8192
_LEAST_ACCEPTANCE = 0.35
_MOST_STEPS = 2048
_FORGOTTEN = 0.05
"""A correlation over the second half of the steps. Over all of them it is about the square."""


@dataclass(frozen=True)
class WarmUp:
    size: float
    steps: int
    complete: bool

    def draw(self, energy: Energy, dim: int, streams: Streams) -> Array:
        chain = start_chain(energy, CrankNicolson(), streams.normals(dim), streams)
        with np.errstate(all="ignore"):
            chain.advance(np.full(self.steps, self.size))
        return chain.state()

    @property
    def note(self) -> str:
        if self.complete:
            return f"Stationary starts are {self.steps:,} steps of pCN from N(0, C)."
        return (
            f"The start is not stationary: pCN has not forgotten N(0, C) after {self.steps:,} "
            "steps, as when the target's modes lie far apart. The chain and its limit start alike, "
            "so they can still be compared."
        )


def tune(energy: Energy, dim: int) -> WarmUp:
    """Shrink the step until enough are accepted. Then find how many forget the start."""
    streams = Streams(Source(0, "warm-up"), 0, _PILOT_CHAINS)
    with np.errstate(all="ignore"):
        chain = start_chain(energy, CrankNicolson(), streams.normals(dim), streams)
        for size in 0.8 ** np.arange(40):
            chain.advance(np.full(8, size))
            log_ratios = np.nan_to_num(chain.tallies()[:, 0], nan=-np.inf)
            if np.exp(np.minimum(log_ratios, 0)).mean() >= _LEAST_ACCEPTANCE:
                break
        chain = start_chain(energy, CrankNicolson(), streams.normals(dim), streams)
        before, steps = _features(chain.state()), 0
        while steps < _MOST_STEPS:
            chain.advance(np.full(more := max(steps, 1), size))
            steps, after = steps + more, _features(chain.state())
            if steps > 1 and np.abs(np.mean(before * after, axis=0)).max() < _FORGOTTEN:
                return WarmUp(float(size), steps, True)
            before = after
    found = WarmUp(float(size), steps, False)
    warnings.warn(found.note, LimitWarning, stacklevel=2)
    return found


def _features(u: Array) -> Array:
    """The coordinates and their sizes, standardised."""
    centred = u - u.mean(axis=0)
    both = np.hstack([centred, np.abs(centred) - np.abs(centred).mean(axis=0)])
    return both / both.std(axis=0)
