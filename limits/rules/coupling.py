"""The bias that a fast time scale gives the slower ones.

At a fast step γ, the fast part scatters by √γ. Curvature and memory turn that into a further term
γc in every mean direction. A slow part with the step β is rescaled by √β, so the term vanishes from
its limit only if γ/√β tends to 0. If that ratio has a limit, as for AdaGrad's running mean, u is
off centre. If it grows, there is no limit at the scale √β.

c is measured with the slower parts held still, as the change of the mean direction between a
moderate and a tiny fast step, with the same noise.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.equilibrium import Equilibrium
from limitcore.rules.measuring.errors import GROUPS, copies, grouped, standard_error, widened
from limitcore.rules.measuring.pinned import TINY_ETA
from limitcore.rules.step_sequences import APART, FAR, SAME
from limitcore.rules.step_sizes import StepSizes
from limitcore.rules.time_scales import Indices
from limits.rules.linearisation import Linearisation

_MODERATE = 0.05
"""The share of an error that a fast step removes, at most."""
_BURN_IN = 5
"""In the slowest relaxation time of the fast part."""
_MOST_DRAWS, _MOST_SECONDS = 2**27, 60.0
_LEFT = 0.25
_Z, _NEGLIGIBLE = 4.0, 0.002
"""A bias counts beyond so many standard errors, and this share of the slow part's spread."""


@lru_cache(maxsize=2)
def _at_two_steps(found: Equilibrium) -> tuple[Array, Array]:
    """Give the change over γ for each group of replicas, at a moderate γ and at its half."""
    values = found.eigenvalues
    largest = min(_MODERATE, 2 / max(found.pinned.window, 1))
    gamma = largest * (-values.real / np.abs(values) ** 2).min()
    return _term_at(found, gamma), _term_at(found, gamma / 2)


def _terms(found: Equilibrium) -> Array:
    """Give c. Richardson's rule removes its error of the order γ, and leaves a share of that."""
    whole, half = _at_two_steps(found)
    gap = (half - whole).mean(axis=0)
    return widened(2 * half - whole, np.tile(_LEFT * gap, (4, 1)))


def _term_at(found: Equilibrium, gamma: float) -> Array:
    pinned, dim = found.pinned, found.pinned.dim
    burn_in = pinned.whole_periods(_BURN_IN / (-found.eigenvalues.real.max() * gamma))
    burn_in += 2 * pinned.window
    if 20 * GROUPS * burn_in > _MOST_SECONDS * pinned.program.draws_a_second:
        raise InputError(
            "The fast part relaxes so slowly, beside its fastest direction or its memory, that "
            "measuring its effect on the slow part would take minutes. Rescale its coordinates."
        )
    draws = min(pinned.program.draws_a_second / 2, _MOST_DRAWS)
    replicas = GROUPS * int(np.clip(draws / (10 * burn_in * GROUPS), 1, 256))
    steps = pinned.whole_periods(max(draws / replicas, 4 * burn_in))
    row, stops = pinned.program.layout.row(found.optimum), [burn_in, burn_in + steps]
    # The slow steps must be far above rounding, and yet move x by nothing that matters.
    slow = (TINY_ETA / 100 / gamma) ** (1 / max(pinned.scales.ranks))
    slow = min(slow, 1e-3)

    def drift_and_place(eta: float, apart: float) -> tuple[Array, Array]:
        rows = pinned.states(row, stops, replicas, "coupling", eta=eta, moving=True, apart=apart)
        change = grouped(rows[:, 1] - rows[:, 0]) / steps
        return change[:, :dim] / pinned.etas(eta, apart), change[:, -dim:]

    drift, place = drift_and_place(gamma, slow)
    still_drift, still_place = drift_and_place(TINY_ETA / 100, 1.0)
    return (drift - still_drift - (place - still_place) @ found.jacobian.T) / gamma


def rough_bias(found: Equilibrium) -> Array:
    """Give b, where the mean of x is near x* + γb. An entry that is lost in the noise is 0."""
    try:
        groups = -_terms(found) @ np.linalg.inv(found.jacobian).T
    except InputError:
        return np.zeros(found.pinned.dim)
    return groups.mean(axis=0) * (np.abs(groups.mean(axis=0)) > 3 * standard_error(groups))


def centres(found: Equilibrium, linear: Linearisation, schedule: StepSizes) -> Array:
    """Give the mean of u, as copies that scatter by its standard errors."""
    means = np.zeros((GROUPS, found.pinned.dim))
    fastest, *slower = schedule.clocks
    for rank, part in enumerate(linear.scales.parts[1:], 1):
        own = np.sqrt(schedule.clocks[rank](FAR))
        if any(not _vanishes(each(FAR) / own) for each in slower[: rank - 1]):
            raise InputError(
                f"The coordinates {part.tolist()} are so slow that two faster time scales can bias "
                "them by more than their spread. Let their steps fall more slowly than the square "
                "of the second fastest."
            )
        if _vanishes(ratios := fastest(FAR) / own):
            continue
        if not _vanishes(ratios * fastest(FAR)):
            if (is_real := _shifts(found, linear, part, _at_two_steps(found)[0])[1]).any():
                raise InputError(
                    f"The fast part's noise biases coordinate {part[is_real.argmax()]}, and even "
                    f"the square of the fast step {fastest} does not vanish beside the root of its "
                    "own step. No limit is derived for that. Take a fast power above half the slow "
                    "one."
                )
            continue
        groups, is_real = _shifts(found, linear, part, _terms(found))
        if abs(ratios[1] / ratios[0] - 1) < SAME:
            means[:, part] = ratios[1] * copies(groups, groups.mean(axis=0) * is_real)
        elif is_real.any():
            raise InputError(
                f"The fast part's noise biases coordinate {part[is_real.argmax()]} in proportion "
                f"to the fast step {fastest}. That outgrows the root of its own step "
                f"{schedule.clocks[rank]}, so (x − x*)/√η has no limit. Take a fast power above "
                "half the slow one."
            )
    return means


def _shifts(
    found: Equilibrium, linear: Linearisation, part: Indices, terms: Array
) -> tuple[Array, NDArray[np.bool_]]:
    """Give each group's mean of a part of u if γ = √β, and say which entries are surely not 0."""
    block = np.ix_(part, part)
    rows = linear.scales.eliminating(found.jacobian)[part]
    pushes = terms @ rows.T * np.sqrt(linear.scales.rates[part])
    groups = pushes @ np.linalg.inv(linear.stable_pull[block]).T @ linear.along[block].T
    least = _NEGLIGIBLE * np.sqrt(linear.cov.diagonal()[part].clip(0))
    return groups, np.abs(groups.mean(axis=0)) > np.maximum(_Z * standard_error(groups), least)


def _vanishes(ratios: Array) -> bool:
    return bool(ratios[1] < (1 - APART) * ratios[0])
