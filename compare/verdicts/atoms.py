"""The mass of each atom of a law. W₁ cannot see it, and KS would count any near miss in full."""

from dataclasses import replace

import numpy as np

from compare.distances.draws import like
from compare.distances.means import Expected
from compare.distances.samples import Sample
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import Ladder
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated

_MOST_ATOMS = 8


def masses(marginal: Comparison, ladder: Ladder) -> list[Comparison]:
    if (
        marginal.kind != "marginal"
        or marginal.forecast
        or not getattr(marginal.laws[-1], "atoms", ())
    ):
        return []
    law, designs = marginal.laws[-1], marginal.designs
    spread = float(law.std() if np.isfinite(law.var()) else np.ptp(law.ppf([0.01, 0.99])))
    atoms = sorted(getattr(law, "atoms", ()), key=lambda a: -_mass(law, a, 1e-9 * spread))
    heavy = [a for a in atoms if _mass(law, a, 1e-9 * spread) >= thresholds.LIGHTEST_ATOM]
    if not spread:
        return []
    samples = [
        Sample.of(like(designs[i] if designs else None, x)) for i, x in enumerate(marginal.samples)
    ]
    # Rounding can list one atom several times.
    distinct = [
        a for i, a in enumerate(heavy) if all(abs(a - b) > 1e-9 * spread for b in heavy[:i])
    ]
    return [_of_atom(marginal, ladder, samples, a, spread) for a in sorted(distinct[:_MOST_ATOMS])]


def _mass(law: Distribution, atom: float, width: float) -> float:
    return float(law.cdf(atom + width) - law.cdf(atom - width))


def _of_atom(
    marginal: Comparison, ladder: Ladder, samples: list[Sample], atom: float, spread: float
) -> Comparison:
    law, rounding, reach = marginal.laws[-1], 1e-9 * spread + 1e-12 * abs(atom), ladder.reach
    levels = law.cdf(atom - rounding) + _mass(law, atom, rounding) * np.array([0.1, 0.5, 0.9])
    misses = np.array([np.abs(each.ppf(levels) - atom).max() for each in samples])
    lone, widest = np.multiply(thresholds.ATOM_WIDTHS, spread)
    before = slice(ladder.baseline + 1)
    scale = thresholds.ATOM_MARGIN * np.max(misses[before] * reach[before] ** thresholds.ATOM_RATE)
    widths = np.minimum(scale * reach**-thresholds.ATOM_RATE, widest) if len(reach) > 1 else [lone]
    coarse = _coarse(law)  # A solver puts the atom itself in a slightly wrong place.
    least = rounding + (4 * abs(coarse.ppf(levels[1]) - atom) if coarse else 0.0)
    terms: list[Array] = []
    expected = []
    for x, own, width in zip(
        marginal.samples, marginal.laws, np.maximum(widths, least), strict=True
    ):
        terms.append(1.0 * (np.abs(x - atom) <= width))
        mass, twin = _mass(own, atom, width), _coarse(own)
        # At an absorbing wall a solver's error falls like √dt, and is 2.4 times its last change.
        doubt = 2.5 * abs(_mass(twin, atom, width) - mass) if twin else 0.0
        doubt += len(own.draws) ** -0.5 if isinstance(own, Simulated) else 0.0
        expected.append(Expected(mass, thresholds.ATOM_UNIT, doubt))
    name = f"{marginal.name}, mass within {width:.1g} of the atom at {atom:.4g}"
    name = f"{marginal.name}, mass of the atom at {atom:.4g}" if width <= 2 * rounding else name
    found = replace(marginal, name=name, kind="atom").of_mean(terms, expected)
    if least < misses[-1] < thresholds.ATOM_CLOSING * misses[ladder.baseline]:
        return found.excused(np.inf, "the run's draws are still closing in on the atom")
    return found


def _coarse(law: Distribution) -> Simulated | None:
    return Simulated(law.coarse) if isinstance(law, Simulated) and law.coarse is not None else None
