"""The mass of each atom of a law. W₁ cannot see it, and KS would count any near miss in full.

Each atom that has at least 2% of the mass gets a check of its own, up to the heaviest eight. The
gap in its mass has the tolerance of KS. A right limit may miss an atom by a lattice's step or by
noise, so draws count as on it within a width. The width starts from the miss at an earlier rung and
shrinks like size^(−¼), so that a miss which stays the same falls outside it. It is never more than
0.1 standard deviations, and never less than 0.001, which is also the width at one size alone. While
the miss is still closing, the check cannot disagree. A run that has a forecast gets no such check.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from compare.distances.means import Expected
from compare.distances.samples import Sample
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Gauge, Statistic
from compare.verdicts.ladder import Ladder
from compare.verdicts.per_rung import PerRung, each_rung
from compare.verdicts.theory import Delay
from limitcore import text
from limitcore.adapters import Discrete
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated

_MOST_ATOMS = 8
_WIDEST_HAIR = 0.01
"""However wide a law on the whole numbers is, its atoms stay apart."""


def with_masses(marginal: Comparison, ladder: Ladder) -> list[Comparison]:
    """Give any comparison, followed by those of its heaviest atoms if it is a marginal's."""
    if marginal.kind != "marginal" or marginal.outlook or not marginal.gauge.check_atoms:
        return [marginal]
    law = marginal.laws[-1]
    if not (atoms := _heaviest(law)):
        return [marginal]
    if isinstance(law, Discrete):
        snapped = each_rung(partial(_snapped, law=law), marginal.samples)
        marginal = replace(marginal, samples=snapped)
    samples = [Sample.of(marginal.draws(rung)) for rung in range(len(ladder.sizes))]
    masses = [_of_atom(marginal, ladder, samples, atom) for atom in atoms]
    if isinstance(law, Discrete) and len(samples) > 1 and not law.pmf(samples[-1].values).all():
        # A run may tend to atoms and never hit them.
        marginal = replace(marginal, gauge=marginal.gauge._replace(use_ks=False))
    return [marginal, *masses]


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
    """Compare the share of the draws that lie within a shrinking width of one atom."""
    law = marginal.laws[-1]
    spread = _spread(law)
    rounding = 1e-9 * spread + 1e-12 * abs(atom)
    levels = law.cdf(atom + rounding) - _mass(law, atom, rounding) * np.array([0.9, 0.5, 0.1])
    misses = np.array([np.abs(each.ppf(levels) - atom).max() for each in samples])
    least = rounding
    if coarse := _coarse(law):  # A solver puts the atom itself in a slightly wrong place.
        least += 4 * float(abs(coarse.ppf(levels[1]) - atom))
    if isinstance(law, Discrete):
        least += float(law.rounding(np.array(atom)))
    widths = np.maximum(_widths(misses, ladder, spread), least)

    def hits(rung: int) -> Array:
        return 1.0 * (np.abs(marginal.samples[rung] - atom) <= widths[rung])

    def expected(rung: int) -> Expected:
        own = marginal.laws[rung]
        mass = _mass(own, atom, widths[rung])
        twin = _coarse(own)
        # At an absorbing wall a solver's error falls like √dt, and is 2.4 times its last change.
        error_bound = 2.5 * abs(_mass(twin, atom, widths[rung]) - mass) if twin else 0.0
        draws = len(own.draws) if isinstance(own, Simulated) else np.inf
        return Expected(mass, thresholds.ATOM_UNIT, error_bound, 0.5 / draws**0.5)

    is_hit = misses[-1] <= least and widths[-1] <= thresholds.ATOM_WIDTHS[0] * spread
    near = "" if is_hit else f" within {widths[-1]:.1g}"
    delays = marginal.delays
    if least < misses[-1] < thresholds.ATOM_CLOSING * misses[ladder.baseline]:
        cause = "the run's draws are still closing in on the atom"
        delays += (Delay(cause, (np.inf,) * len(misses)),)
    about = replace(
        marginal,
        name=f"{marginal.name}, mass{near} of the atom at {text.resolved(atom, spread / 100)}",
        lasting_name="",
        kind="atom",
        statistic=Statistic.MASS,
        share=thresholds.MINOR_SHARE,
        same_on_each_rung=False,
        gauge=Gauge(),
        delays=delays,
    )
    return about.of_mean(PerRung(len(widths), hits), PerRung(len(widths), expected))


def _widths(misses: Array, ladder: Ladder, spread: float) -> Array:
    """Give each rung the width within which a draw counts as on the atom."""
    narrowest, widest = np.multiply(thresholds.ATOM_WIDTHS, spread)
    if len(misses) == 1:
        return np.array([narrowest])
    shrinking = ladder.reach**-thresholds.ATOM_RATE
    earlier = slice(ladder.baseline + 1)
    scale = thresholds.ATOM_MARGIN * np.max(misses[earlier] / shrinking[earlier])
    return np.clip(scale * shrinking, narrowest, widest)


def _coarse(law: Distribution) -> Simulated | None:
    return Simulated(law.coarse) if isinstance(law, Simulated) and law.coarse is not None else None
