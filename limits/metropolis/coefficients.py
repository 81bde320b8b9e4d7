"""The coefficients of random-walk Metropolis's diffusion limit."""

import math
from typing import NamedTuple

from scipy.special import erfcx, ndtr

from limitcore import inputs


class Coefficients(NamedTuple):
    drift: float
    squared_diffusion: float
    acceptance: float


def rwm_coefficients(ell: float, a: float, b: float) -> Coefficients:
    """D = 2ℓ²T, G = 2ℓ² acc and acc = T + Φ(−ℓb/√(2a)), with T = e^(ℓ²(a−b)) Φ(ℓ(b − 2a)/√(2a)).

    a is E V′² and b is E V″. At a = b = 0, D has no limit and is taken to be 0.
    """
    return unchecked(inputs.positive("ell", ell), inputs.nonnegative("a", a), inputs.number("b", b))


def unchecked(ell: float, a: float, b: float) -> Coefficients:
    if a == 0:
        t, rest = (math.exp(-ell * ell * b), 0.0) if b > 0 else (0.0, 1.0)
    else:
        w, z = ell * (2 * a - b) / math.sqrt(2 * a), ell * b / math.sqrt(2 * a)
        # Each form overflows on the other's side.
        if w >= 0:
            t = float(erfcx(w / math.sqrt(2))) * math.exp(-z * z / 2) / 2
        else:
            t = math.exp(ell * ell * (a - b)) * float(ndtr(-w))
        rest = float(ndtr(-z))
    return Coefficients(2 * ell * ell * t, 2 * ell * ell * (t + rest), t + rest)
