"""Run a rule with x held still, which is how its mean field and its noise are defined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from limitcore import text
from limitcore.engine import checkpoints
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.rules.contract import mapped
from limitcore.rules.groups import Steps
from limitcore.rules.measuring.errors import GROUPS, grouped
from limitcore.rules.programs import Program
from limitcore.rules.time_scales import TimeScales

TINY_ETA = 1e-7
"""It stands for η → 0. A direction that divides a difference by η still has nine digits."""
_NO_STEP = 1e-15
_FEW_DRAWS = 2**19
"""Threads would take longer to start than so few steps take."""


class View:
    """How the directions with x held still make a mean field. With no prox, they are that field."""

    def place(self, x: Array) -> Array:
        """Give the point at which to hold x."""
        return x

    def of_sums(self, sums: Array, steps: int, x: Array) -> Array:
        """Map sums of so many directions to those of the field at x."""
        return sums

    def errors(self, x: Array) -> Array | float:
        """Give each group's share of the errors that the map itself has at x."""
        return 0.0

    def at_rest(self, x: Array) -> Array:
        """Put an estimate of the field's zero exactly on the constraints that are active."""
        return x


_AS_THEY_ARE = View()


@dataclass(frozen=True, eq=False)
class Pinned:
    program: Program
    seed: int
    threads: int | None = None
    window: int = 0
    """The steps after which the memory has forgotten its past. It is 0 if there is no memory."""
    period: int = 1
    """Of any cycle in the memory. A window is a multiple of it."""
    time_scales: TimeScales | None = None
    """If each coordinate has steps of its own."""
    view: View = _AS_THEY_ARE

    @property
    def dim(self) -> int:
        return self.program.layout.dim

    @property
    def scales(self) -> TimeScales:
        return self.time_scales or TimeScales.one(self.dim)

    @property
    def start(self) -> Array:
        """x0, once it meets the constraints."""
        x0 = self.program.layout.x0
        prox = self.program.rule.prox if self.program.has_prox else None
        return mapped(prox, x0[None], self.etas(_NO_STEP, 1.0))[0] if prox else x0

    def scales_at(self, x: Array) -> Array:
        """Give each coordinate a size. One with none takes it from the others, or else from 1."""
        start = self.program.layout.x0
        sizes = np.maximum(np.abs(x), np.abs(x - start))
        return np.maximum(sizes, 1e-3 * (sizes.max() if sizes.max() > 1e-3 or start.any() else 1.0))

    def etas(self, eta: float, apart: float) -> Any:
        """Give the rule's `eta` for a largest step, and a factor between the time scales."""
        return eta * self.scales.apart_by(apart) if self.program.layout.by_coordinate else eta

    def with_window(self, window: int, period: int) -> "Pinned":
        return replace(self, window=window, period=period)

    def states(
        self,
        start: Array,
        stops: Sequence[int],
        replicas: int,
        purpose: str,
        observed: slice | list[int] = slice(None),
        eta: float = TINY_ETA,
        *,
        moving: bool = False,
        apart: float | None = None,
    ) -> Array:
        """From rows of the layout. Runs with one purpose and one number of replicas share noise.

        The time scales are `apart` by a factor that vanishes with η, unless it is given.
        """
        place = text.numbers(np.atleast_2d(start)[0, : self.dim])
        threads = 1 if self.program.compiled and replicas * stops[-1] < _FEW_DRAWS else self.threads

        def overflow(n: int) -> str:
            return (
                f"by step {n:,}, with x held still at {place}. Check that the direction is defined "
                "there, and that the memory is stable."
            )

        etas = self.etas(eta, apart or eta**0.5)
        steps = Steps(start, lambda n: 0 * n[:, None] + etas, moving, observed)
        source = Source(self.seed, f"rule limit, {purpose}")
        with checkpoints.kept_in(Path(), 0):  # These are not a study's runs.
            return self.program.simulate(steps, stops, replicas, source, overflow, threads=threads)

    def blocks(self, x: Array, length: int, count: int, replicas: int, purpose: str) -> Array:
        """Sums of so many directions each, once the memory has settled: (replicas, count, dim)."""
        stops = (2 * self.window + length * np.arange(count + 1)).tolist()
        row = self.program.layout.row(self.view.place(x))
        totals = self.states(row, stops, replicas, purpose, slice(-self.dim, None))
        return self.view.of_sums(np.diff(totals, axis=1), length, x)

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
        means = grouped(self.blocks(x, steps, 1, replicas, purpose)[:, 0]) / steps
        return means + self.view.errors(x)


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
