"""dZ = −D k Z dt + √G dW, with a = k² E Z² and b = k. Two numbers close this equation."""

import numpy as np

from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limits.metropolis.dynamics import Dynamics


def gaussian_flow(
    dynamics: Dynamics,
    times: Array,
    variance: float,
    offset: float = 0.0,
    k: float = 1.0,
    line: tuple[float, float] = (0.0, 1.0),
) -> tuple[Array, Array]:
    """At the times: Var Z, and k ∫D dt, over which a deviation decays. E Z starts at `offset`.

    With k = 1 and no offset, the variance is S, and this is dS/dt = G − 2SD. Where a is
    not E V′² itself, `line` is its intercept and its slope as a function of that.
    """
    from scipy.integrate import solve_ivp

    def rates(t: float, state: Array) -> list[float]:
        scaled, decay = state  # The variance is in units of 1/k.
        square = max(k * scaled + (k * offset * np.exp(-decay)) ** 2, 0)
        d, g, _ = dynamics(t, line[0] + line[1] * square, k)
        if k * g < 1e-100:  # The solver's error estimate would underflow.
            return [0.0, 0.0]
        return [k * (g - 2 * d * scaled), k * d]

    t, state = 0.0, np.array([k * variance, 0.0])
    found = np.repeat(state[:, None], len(times), axis=1)
    while t < times[-1]:
        end = min(t + dynamics.stride(t), times[-1])
        solved = solve_ivp(rates, (t, end), state, "DOP853", None, True, rtol=1e-11, atol=1e-14)
        if not solved.success:
            raise DivergenceError(f"The limit's ODE fails at t = {t:g}. Start nearer the target.")
        if (inside := (times > t) & (times <= end)).any():
            found[:, inside] = solved.sol(times[inside])
        t, state = end, solved.y[:, -1]
    return np.maximum(found[0], 0) / k, found[1]
