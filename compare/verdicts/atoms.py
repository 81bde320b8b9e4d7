"""The mass of each atom of a law. W₁ cannot see it, and KS would count any near miss in full."""

from dataclasses import replace

import numpy as np

from compare.distances.draws import like
from compare.distances.means import Expected
from compare.distances.samples import Sample
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import Ladder
from limitcore import text
from limitcore.adapters import Discrete
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated

_MOST_ATOMS = 8
_WIDEST_HAIR = 0.01
"""However wide a law on the whole numbers is, its atoms stay apart."""


def with_masses(marginal: Comparison, ladder: Ladder) -> list[Comparison]:
    """Any comparison, followed by those of its heaviest atoms if it is a marginal's."""
    law, designs = marginal.laws[-1], marginal.designs
    checked = marginal.kind == "marginal" and marginal.true_atoms and not marginal.forecast
    if not checked or not (atoms := _heaviest(law)):
        return [marginal]
    if isinstance(law, Discrete):
        marginal = replace(marginal, samples=[_snapped(x, law) for x in marginal.samples])
    samples = [
        Sample.of(like(designs[i] if designs else None, x)) for i, x in enumerate(marginal.samples)
    ]
    found = [_of_atom(marginal, ladder, samples, atom) for atom in atoms]
    if isinstance(law, Discrete) and len(samples) > 1 and not law.pmf(samples[-1].values).all():
        marginal = replace(marginal, use_ks=False)  # A run may tend to atoms and never hit them.
    return [marginal, *found]


def _snapped(x: Array, law: Discrete) -> Array:
    """A draw that misses an atom by a hair, as 0.3333 misses ⅓, is put on it."""
    width = min(thresholds.ATOM_WIDTHS[0] * _spread(law), _WIDEST_HAIR)
    if not (missed := law.pmf(x) == 0).any():
        return x
    atoms = law.ppf(law.cdf(x + width))
    return np.where(missed & (np.abs(atoms - x) <= width), atoms, x)


def _spread(law: Distribution) -> float:
    return float(law.std() if np.isfinite(law.var()) else np.ptp(law.ppf([0.01, 0.99])))


def _heaviest(law: Distribution) -> list[float]:
    listed = getattr(law, "atoms", ())
    if isinstance(law, Discrete):
        listed = law.ppf(np.arange(0.005, 1, thresholds.LIGHTEST_ATOM / 2)).tolist()
    if not listed or not (rounding := 1e-9 * _spread(law)):
        return []
    atoms = np.unique(listed)
    masses = {a: _mass(law, a, rounding) for a in atoms[np.diff(atoms, prepend=-np.inf) > rounding]}
    heavy = [float(a) for a, mass in masses.items() if mass >= thresholds.LIGHTEST_ATOM]
    return sorted(sorted(heavy, key=lambda a: -masses[a])[:_MOST_ATOMS])


def _mass(law: Distribution, atom: float, width: float) -> float:
    """A discrete law's `cdf` takes a value just short of an atom for the atom itself."""
    edge = law.pmf(atom - width) if isinstance(law, Discrete) else 0.0
    return float(law.cdf(atom + width) - law.cdf(atom - width) + edge)


def _of_atom(
    marginal: Comparison, ladder: Ladder, samples: list[Sample], atom: float
) -> Comparison:
    law, spread = marginal.laws[-1], _spread(marginal.laws[-1])
    rounding, reach = 1e-9 * spread + 1e-12 * abs(atom), ladder.reach
    levels = law.cdf(atom + rounding) - _mass(law, atom, rounding) * np.array([0.9, 0.5, 0.1])
    misses = np.array([np.abs(each.ppf(levels) - atom).max() for each in samples])
    lone, widest = np.multiply(thresholds.ATOM_WIDTHS, spread)
    before = slice(ladder.baseline + 1)
    scale = thresholds.ATOM_MARGIN * np.max(misses[before] * reach[before] ** thresholds.ATOM_RATE)
    widths = np.clip(scale * reach**-thresholds.ATOM_RATE, lone, widest if len(reach) > 1 else lone)
    coarse = _coarse(law)  # A solver puts the atom itself in a slightly wrong place.
    least = rounding + (4 * abs(coarse.ppf(levels[1]) - atom) if coarse else 0.0)
    least += float(law.rounding(np.array(atom))) if isinstance(law, Discrete) else 0.0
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
    near = "" if misses[-1] <= least and width <= lone else f" within {width:.1g}"
    name = f"{marginal.name}, mass{near} of the atom at {text.resolved(atom, spread / 100)}"
    found = replace(marginal, name=name, kind="atom", share=thresholds.MINOR_SHARE).of_mean(
        terms, expected
    )
    if least < misses[-1] < thresholds.ATOM_CLOSING * misses[ladder.baseline]:
        return found.excused(np.inf, "the run's draws are still closing in on the atom")
    return found


def _coarse(law: Distribution) -> Simulated | None:
    return Simulated(law.coarse) if isinstance(law, Simulated) and law.coarse is not None else None
