"""Warnings about paths that came out finite, but are not those of the equation that was meant."""

import warnings

import numpy as np

from limitcore.errors import LimitWarning
from limitcore.inputs import Array
from limits.sde.equations.domain import SIDES
from limits.sde.integration import Integration, wrong_at_a_bound
from limits.sde.schemes.field import Field

_WIDEST_STABILITY_CHECK = 64
_FASTEST_DECAY, _FASTEST_GROWTH = 1.5, 1.0
"""The largest rates of decay and of growth, times the step, that give no warning."""
_NEGLIGIBLE = 0.01
"""A share of the replicas, or of the way that they went."""


def warn_if_unstable(integration: Integration, h: float, end: Array) -> None:
    """Too long a step can give finite nonsense. Most replicas' states must show it."""
    name, x0 = integration.solver.name, integration.x0
    if integration.terms.dim > _WIDEST_STABILITY_CHECK:
        return
    decay, growth = _rates_of_change(integration, float(integration.saves[-1]), end, h, h)
    if name not in ("tamed", "implicit"):
        decay = max(decay, _rates_of_change(integration, integration.t0, x0, h, 0.0)[0])
    if decay * h > _FASTEST_DECAY and name != "implicit":
        message = (
            f"relaxes at a rate of {decay:.3g}, so the paths are unstable. Use a dt well "
            f'below {1 / decay:.2g}, or solver="implicit".'
        )
    elif growth * h > _FASTEST_GROWTH:
        message = (
            f"grows at a rate of {growth:.3g} where the paths end, so they are wrong. The "
            f"equation itself may explode. If not, use a dt well below {1 / growth:.2g}."
        )
    else:
        return
    lead = f"The step {h:.3g} is too long for this drift, which "
    warnings.warn(lead + message, LimitWarning, stacklevel=3)


def _rates_of_change(
    integration: Integration, t: float, states: Array, h: float, ahead: float
) -> tuple[float, float]:
    """The drift's fastest decay and growth. An overshoot in the time `ahead` counts as decay.

    A corner or a jump of the drift is infinitely steep at one point, and harms no scheme. So the
    slopes are taken where a step's noise leads, and chattering across a jump is no overshoot.
    """
    terms = integration.terms
    x = states if terms.drift.collective else states[: 32 if states.strides[0] else 1]
    with np.errstate(all="ignore"):
        field = Field(terms, terms.known(t, states), terms.stratonovich)
        spread = np.sqrt(_variances(field, t, states if terms.needs_all else x)[: len(x)] * h)
        slopes = [_slopes(field, t, each) for each in (x, x + spread + 1e-6 * (np.abs(x) + 0.01))]
        move = (a := field.a(t, x)) * ahead
        overshoot = np.sum((a - field.a(t, x + move)) * a, axis=1) / np.sum(a * move, axis=1)
        way = np.maximum(np.abs(x - integration.x0[0]), np.abs(x)).max(axis=1)
        overshoot = np.where(np.abs(move).max(axis=1) > _NEGLIGIBLE * way, overshoot, 0.0)
    rates = np.linalg.eigvals(np.nan_to_num(slopes, posinf=0.0, neginf=0.0))
    decay = _low_median(np.abs(rates * (rates.real <= 0)).max(axis=2).min(axis=0))
    return max(decay, _low_median(overshoot)), _low_median(rates.real.max(axis=2).min(axis=0))


def _slopes(field: Field, t: float, x: Array) -> Array:
    return np.stack(np.broadcast_arrays(*field.slopes(t, x, field.a(t, x))), axis=2)[:32]


def _variances(field: Field, t: float, x: Array) -> Array:
    """Of each coordinate's noise, in a unit of time."""
    b = field.b(t, x)
    return (b * b if b.ndim == 2 else (b * b).sum(axis=2)) + 0 * x


def _low_median(values: Array) -> float:
    return float(np.sort(np.where(np.isfinite(values), values, 0.0))[(len(values) - 1) // 2])


def boundary_mass(integration: Integration, h: float, t: float, x: Array) -> float:
    """The share of the replicas that the scheme left on a bound from which the drift leads away.

    The true law has no atom there. If the equation itself leads out of the bounds, this warns.
    """
    terms, worst = integration.terms, 0.0
    if terms.stable and terms.stable.alpha >= 1:  # Such noise leaves a wall at once.
        walls = np.where(terms.domain.reflecting, terms.domain.ends, np.nan)
        worst = float((x[:, None] == walls).mean(axis=0).max())
    for side, i in np.argwhere(terms.domain.clipped).tolist():
        end = terms.domain.ends[side, i]
        if not (on := x[:, i] == end).any():
            continue
        if integration.stratonovich and integration.noise != "additive":
            raise wrong_at_a_bound(integration.solver.name)
        with np.errstate(all="ignore"):
            field = Field(terms, terms.known(t, x))
            drift, spread = (
                field.a(t, x)[:, i] + 0 * x[:, i],
                np.sqrt(_variances(field, t, x)[:, i]),
            )
        inward, typical = drift * (1 - 2 * side), np.abs(drift).max()
        noisy = spread > np.maximum(1e-4 * spread.max(), inward * h**0.5)
        if np.mean(on & (noisy | (inward < -1e-4 * typical))) > _NEGLIGIBLE:
            warnings.warn(
                f"The process leaves its bounds: its {'noise' if noisy[on].any() else 'drift'} "
                f"carries x[{i}] past the {SIDES[side]} bound {end:g}, and the paths that "
                "went there were clipped to it. A bound is not a wall. Give reflect= if the "
                "process turns back there, or absorb= if it stops.",
                LimitWarning,
                stacklevel=4,
            )
        else:
            worst = max(worst, float(np.mean(on & (inward > 1e-9 * typical))))
    return worst
