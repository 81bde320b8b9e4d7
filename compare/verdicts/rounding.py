"""Allow for draws that lie on a grid, where the claimed law is continuous.

A grid that gets finer along the ladder is no matter of rounding. It is part of the distance from
the limit, and is left alone.

KS would count half a cell's mass against such draws, so the law is rounded to the same grid.
Against a Gaussian vector, each draw is instead spread over its cell, and the law is widened to
match.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from compare.distances import grids
from compare.distances.grids import Grid, Rounded
from compare.distances.samples import Observed, Sample, Side
from compare.verdicts import thresholds
from compare.verdicts.per_rung import PerRung
from compare.verdicts.theory import Flaw
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.laws import Distribution, Gaussian, Simulated

Samples = tuple[Sample, Side, Sample | None]
"""A sample, what it is compared with, and that side from a coarser solver."""


class Allowance(NamedTuple):
    sides: Samples
    note: str = ""
    flaw: Flaw | None = None


def allow(law: Distribution, sides: Samples, is_rounding: bool) -> Allowance:
    """Round the continuous side to the other's grid. `is_rounding` speaks of the sample's grid."""
    sample, other, coarse = sides
    smooth, whose = law, "The draws"
    if grid := Grid.of(sample.values):
        grid = grid if is_rounding else None
    elif isinstance(law, Observed):
        grid, whose = Grid.of(law.sample.values), "The reference draws"
        smooth = Simulated(sample.even.values) if grid else law
    if grid is None or getattr(smooth, "atoms", False) or not grids.is_continuous(smooth):
        return Allowance(sides)
    if (mass := grids.heaviest_cell(smooth, grid)) < thresholds.LIGHTEST_CELL:
        return Allowance(sides)

    def moved(side: Sample) -> Sample:
        return replace(side, values=grid.nearest(side.values))

    other = moved(other) if isinstance(other, Sample) else Rounded(other, grid)
    return Allowance(
        (moved(sample), other, coarse and moved(coarse)),
        f"{whose} lie on a grid with spacing {grid.spacing:.3g}, as if they were rounded. So the "
        "other side was rounded to the nearest point of that grid too.",
        _too_coarse(grid.spacing, mass),
    )


def lasting_grid(rungs: Sequence[Array]) -> Grid | None:
    """Find the last rung's grid, unless it is finer than that of the rung before."""
    if (last := Grid.of(np.sort(rungs[-1]))) is None or len(rungs) == 1:
        return last
    before = Grid.of(np.sort(rungs[-2]))
    return None if before and before.spacing > (1 + grids.SLACK) * last.spacing else last


class Smoothed(NamedTuple):
    """Vectors whose rounding has been undone in law, and the law that they should now have."""

    samples: Sequence[Array]
    law: Gaussian
    note: str
    flaw: Flaw | None


def allow_in_vectors(rungs: Sequence[Array], law: Gaussian) -> Smoothed | None:
    """Along a slanted direction there is no even grid, so each draw is spread over its cell.

    Rounding and spreading each add the variance h²/12, which the law is given too.
    """
    grid_of = [lasting_grid([x[:, j] for x in rungs[-2:]]) for j in range(law.dim)]
    spacings = np.array([grid.spacing if grid else 0.0 for grid in grid_of])
    if not spacings.any() or len((principal := law.principal)[0]) < law.dim:
        return None
    # A coordinate's density, given the others, is at most 0.4 over this deviation.
    deviations = 1 / np.linalg.norm(principal[1] / principal[0], axis=1)
    if (mass := 0.4 * np.max(spacings / deviations)) > thresholds.HEAVIEST_SPREAD_CELL:
        return None

    def spread(rung: int) -> Array:
        uniforms = Source(0, "grid", rung).generator().random(rungs[rung].shape)
        return rungs[rung] + spacings * (uniforms - 0.5)

    widest = float(spacings.max())
    note = (
        f"The draws lie on a grid with spacing up to {widest:.3g}, as if they were rounded. So "
        "each was spread over its cell, and the law was widened to match."
    )
    widened = Gaussian(law.mean(), law.cov() + np.diag(spacings**2 / 6))
    return Smoothed(PerRung(len(rungs), spread), widened, note, _too_coarse(widest, mass))


def _too_coarse(spacing: float, heaviest_cell: float) -> Flaw | None:
    if heaviest_cell <= thresholds.HEAVIEST_CELL:
        return None
    reason = (
        f"The two sides match on a grid with spacing {spacing:.3g}, but that is too coarse to "
        "confirm a continuous law. Keep more digits, or claim a discrete law."
    )
    return Flaw(reason, false_gap=0.0)
