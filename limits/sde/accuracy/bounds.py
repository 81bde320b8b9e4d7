"""What the paths that were clipped to a bound say of the equation, and of the scheme."""

import numpy as np

from limitcore.errors import InputError
from limitcore.inputs import Array
from limits.sde.equations.domain import SIDES
from limits.sde.equations.terms import variances
from limits.sde.schemes.choice import wrong_at_a_bound
from limits.sde.schemes.field import Field
from limits.sde.stepping.stepper import Stepper

_NEGLIGIBLE = 0.002
"""A share of the replicas that may have been carried past a bound."""
_HEAVIEST_ATOM = 0.01
"""The false atom that the default solver may leave, where no accuracy is promised."""


def boundary_mass(stepper: Stepper, t: float, x: Array) -> float:
    """Give the share of the replicas that the scheme left on a bound from which the drift leads.

    The true law has no atom there. An equation that itself leads out of its bounds is refused.
    """
    terms, h = stepper.terms, stepper.grid.longest
    on_bounds = (x == terms.domain.ends[:, None]) & terms.domain.clipped[:, None]
    if not on_bounds.any():
        return 0.0
    if stepper.solver._stratonovich and stepper.noise != "additive":
        raise wrong_at_a_bound(stepper.solver.name)
    with np.errstate(all="ignore"):
        field = Field(terms, terms.known(t, x)).during(t - h, h)
        drift = np.nan_to_num(field.a(t, x)) + 0 * x
        spread = np.sqrt(variances(field.b(t, x))) + 0 * x
    # Noise leaves on a bound only the replicas that met it in about the last step.
    recent = (h / np.ptp(stepper.grid.ends)) ** 0.5
    masses = []
    for side, on in enumerate(on_bounds):
        inward = drift * (1 - 2 * side)
        typical = np.abs(drift).max(axis=0)
        noisy = on & (spread > np.maximum(1e-4 * spread.max(axis=0), inward * h**0.5))
        outward = on & (inward < -1e-4 * typical)
        for cause, shares in (
            ("noise", noisy.mean(axis=0) / recent),
            ("drift", outward.mean(axis=0)),
        ):
            if shares.max() > _NEGLIGIBLE:
                i = int(shares.argmax())
                raise InputError(
                    f"The process leaves its bounds: its {cause} carries x[{i}] past the "
                    f"{SIDES[side]} bound {terms.domain.ends[side, i]:g}. A bound is not a wall. "
                    "Give reflect= if the process turns back there, or absorb= if it stops."
                )
        masses.append(np.mean(on & (inward > 1e-9 * typical), axis=0).max())
    return float(max(masses))


def require_no_false_atom(mass: float) -> None:
    if mass > _HEAVIEST_ATOM:
        raise InputError(
            f"The steps leave {mass:.0%} of the paths on a bound, where the true law has no atom. "
            "Only noise that vanishes like a square root, in a coordinate that is in no conserved "
            'sum, has a step of its own there. Use a smaller dt, or solver="euler" to accept it.'
        )
