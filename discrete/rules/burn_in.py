"""How long a rule must run to become stationary. That comes from the Jacobian J.

A stationary run starts at a rough x*, and runs until e^(Jt) has shrunk below 0.03, or further if
that x* is rough beside √η. The first lag is half the shortest relaxation time, 1/(2 max |λ(J)|).
The dynamics are checked by *innovations*, the state less its prediction from an earlier one, and by
correlations, at about 1, 2, 4 and 8 lags. The average's limit runs on the clock log n, and is
checked from step n/2 to n.
"""

import numpy as np
from scipy.linalg import expm

from limitcore.rules.measuring.equilibrium import Equilibrium

_LEFT = 0.03
"""The share of the start that a burn-in leaves. The variance then lacks only its square."""
_SHIFT = 0.002
"""In standard deviations: what a burn-in may leave of the error of the x* that it starts at."""


def burn_in_time(found: Equilibrium, eta: float) -> float:
    """The time in which a start at the measured x* is forgotten."""
    rate = -np.linalg.eigvals(found.jacobian).real.max()
    # Measuring x* is a run of its own, whose error is √(2/(λ η draws)) standard deviations.
    wanted = min(_LEFT, _SHIFT / (3 * np.sqrt(2 / (rate * eta * found.draws))))
    sizes = np.sqrt(np.abs(found.stationary_cov.diagonal()))
    sizes = np.where(sizes > 1e-6 * sizes.max(), sizes, sizes.max() or 1.0)
    time = -np.log(wanted) / rate
    # If J is not symmetric, an error can grow for a while before it falls.
    while np.linalg.norm(expm(time * found.jacobian) * sizes / sizes[:, None], 2) > 1.5 * wanted:
        time *= 1.1
    return float(time)
