"""Run a rule with x held still, which is how its mean field and its noise are defined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from limitcore import text
from limitcore.engine import checkpoints
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.rules.groups import Steps
from limitcore.rules.measuring.errors import GROUPS, grouped
from limitcore.rules.programs import Program

TINY_ETA = 1e-7
"""It stands for η → 0. A direction that divides a difference by η still has nine digits."""
_FEW_DRAWS = 2**19
"""Threads would take longer to start than so few steps take."""


@dataclass(frozen=True, eq=False)
class Pinned:
    program: Program
    seed: int
    threads: int | None = None
    window: int = 0
    """The steps after which the memory has forgotten its past. It is 0 if there is no memory."""
    period: int = 1
    """Of any cycle in the memory. A window is a multiple of it."""

    @property
    def dim(self) -> int:
        return self.program.layout.dim

    def with_window(self, window: int, period: int) -> "Pinned":
        return replace(self, window=window, period=period)

    def states(
        self,
        start: Array,
        stops: Sequence[int],
        replicas: int,
        purpose: str,
        observed: slice = slice(None),
        eta: float = TINY_ETA,
        *,
        moving: bool = False,
    ) -> Array:
        """From rows of the layout. Runs with one purpose and one number of replicas share noise."""
        place = text.numbers(np.atleast_2d(start)[0, : self.dim])
        threads = 1 if self.program.compiled and replicas * stops[-1] < _FEW_DRAWS else self.threads

        def overflow(n: int) -> str:
            return (
                f"by step {n:,}, with x held still at {place}. Check that the direction is defined "
                "there, and that the memory is stable."
            )

        steps = Steps(start, lambda n: 0 * n + eta, moving, observed)
        source = Source(self.seed, f"rule limit, {purpose}")
        with checkpoints.kept_in(Path(), 0):  # These are not a study's runs.
            return self.program.simulate(steps, stops, replicas, source, overflow, threads=threads)

    def blocks(self, x: Array, length: int, count: int, replicas: int, purpose: str) -> Array:
        """Sums of so many directions each, once the memory has settled: (replicas, count, dim)."""
        stops = (2 * self.window + length * np.arange(count + 1)).tolist()
        row, sums = self.program.layout.row(x), slice(-self.dim, None)
        return np.diff(self.states(row, stops, replicas, purpose, sums), axis=1)

    def shape_for(self, draws: float) -> tuple[int, int]:
        """The replicas and their steps. Few long paths waste least on settling."""
        fewest = 512 if not self.program.compiled else 256 if self.window < 1024 else 64
        wanted = np.clip(draws / (16 * max(self.window, 1)), fewest, 8192)
        replicas = GROUPS * int(wanted // GROUPS)
        return replicas, self.whole_periods(max(draws / replicas, self.window))

    def whole_periods(self, steps: float) -> int:
        return self.period * max(int(np.ceil(steps / self.period)), 1)

    def field(self, x: Array, draws: float, purpose: str) -> Array:
        """Each group's estimate of the mean direction, as (groups, dim)."""
        replicas, steps = self.shape_for(draws)
        return grouped(self.blocks(x, steps, 1, replicas, purpose)[:, 0]) / steps


def long_run_covariance(blocks: Array, length: int, *, correlated: bool) -> tuple[Array, Array]:
    """Each group's Σ and Γ, where a sum of k directions has the covariance kΣ − Γ for large k.

    One block alone would be biased by Γ/k. Its covariance with the next is Γ/2, which removes that.
    """
    replicas, _, dim = blocks.shape
    # Each block has its own mean, so a cycle that all replicas share is not taken for noise.
    blocks = blocks - blocks[0]
    blocks -= blocks.mean(axis=0)

    def products(first: Array, second: Array) -> Array:
        a, b = (each.reshape(GROUPS, -1, dim) for each in (first, second))
        return a.swapaxes(1, 2) @ b / a.shape[1] * replicas / (replicas - 1)

    own = products(blocks, blocks)
    cross = products(blocks[:, :-1], blocks[:, 1:]) if correlated else 0 * own
    deficit = cross + cross.swapaxes(1, 2)
    return (own + deficit) / length, deficit
