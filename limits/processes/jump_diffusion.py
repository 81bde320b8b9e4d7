"""The equation that users state, with its laws."""

from dataclasses import dataclass

import numpy as np

from limitcore import inputs
from limitcore.inputs import Seed
from limitcore.laws import VectorLaw
from limits.processes import square_root
from limits.processes.initial import Initial
from limits.processes.linear import exact_form
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.simulated import Simulator
from limits.sde.accuracy.twins import require_accuracy
from limits.sde.equations.equation import ACCURACY, SDE


@dataclass(frozen=True, eq=False, kw_only=True)
class JumpDiffusion(SDE):
    """A stochastic differential equation, with or without jumps.

        dX = a(t, X) dt + b(t, X) dW + c(t, X₋) dL + Σ φ(t, X₋, mark) dN

    W is a Brownian motion, L a stable process, and each N counts the jumps of one kind. `solve`
    draws its paths, and `compare.check` takes it as a claimed limit.

    Each term is a number, a formula or a callable. A formula is a string in t, x and the
    `parameters`. In several dimensions, give a list with one for each coordinate, in x[0], x[1], ….
    One number for the drift or the diffusion then serves them all.
    In a formula, mean(…) is a mean over the replicas, which makes a mean-field equation. A callable
    is f(t, x), where x has shape (replicas, dim). Formulas are compiled, and so are callables
    that use only NumPy's arithmetic and elementary functions.

    Parameters
    ----------
    drift
        a. A callable returns the shape of x.
    diffusion
        b. A list gives each coordinate its own independent noise. A list of lists is a matrix, with
        a column for each noise. A callable returns the shape of x, or (replicas, dim, noises).
    jump_rate, jump_size, jump_marks
        The `rate`, `size` and `marks` of one `Jump`.
    jumps
        One `Jump`, or a list of any number.
    parameters
        Named numbers for the formulas, such as {"sigma": 0.2}. New values need no new compilation.
    interpretation
        "ito" or "stratonovich": the sense of the integral against dW.
    bounds
        (lower, upper), a region that the true process never leaves. Each is a number, None, or a
        list with one for each coordinate. The terms are never evaluated outside it. By default, a
        coordinate is kept where the roots that the diffusion takes of it are real.
    reflect
        (lower, upper), in the form of `bounds`: walls that push the process back, just enough to
        keep it inside. A jump across one ends on it.
    reflect_along
        A matrix R, whose column j is the direction in which the lower wall of coordinate j pushes.
        By default that is the coordinate's own axis. A queueing network with the routing matrix P
        has R = I − Pᵀ.
    absorb
        The same as `reflect`, for walls at which the whole state stops for ever.
    stable
        A `Stable`, for the term c dL.

    Attributes
    ----------
    drift, diffusion, jump_rate, jump_size, jump_marks, jumps, parameters, interpretation, bounds
        As given.
    reflect, reflect_along, absorb, stable
        As given.
    dim
        The number of coordinates. None if no term gives it away, and the start then decides.

    Methods
    -------
    law
        The law at a time, or the stationary law.

    Examples
    --------
    Geometric Brownian motion from 1 has the mean e^(μt), here e^0.5 = 1.65.

    >>> import limits
    >>> values = {"mu": 0.5, "sigma": 0.2}
    >>> growth = limits.JumpDiffusion(drift="mu*x", diffusion="sigma*x", parameters=values)
    >>> run = limits.solve(growth, x0=1, save_at=[1], dt=0.05, rng=0)
    >>> print(f"{run.values.mean():.2f}")
    1.65
    """

    def law(self, t: float, *, x0: Initial, accuracy: float = ACCURACY, rng: Seed = 0) -> VectorLaw:
        """The law of X at time t, or its stationary law.

        It is exact for an Ornstein–Uhlenbeck or a Cox–Ingersoll–Ross process that is written as
        formulas and starts at a point. Otherwise it is simulated, with a time step that is short
        enough for the accuracy. A distance to a simulated law counts the error that is left.

        Parameters
        ----------
        t
            The time, from a start at time 0. `numpy.inf` gives the stationary law that `x0` leads
            to.
        x0
            The start, as for `solve`.
        accuracy
            The error that the time step may leave in the law, in the Kolmogorov–Smirnov distance
            and in W₁ over the standard deviation. If it is out of reach, the error message
            names one that is not.
        rng
            The seed of the simulation, or a generator.

        Returns
        -------
        VectorLaw
            The law of all the coordinates.

        Examples
        --------
        >>> import limits
        >>> import numpy as np
        >>> equation = limits.JumpDiffusion(drift="3 - x", diffusion="2")
        >>> law = equation.law(np.inf, x0=0)
        >>> print(law.mean().round(3), law.var().round(3))
        [3.] [2.]
        """
        simulator = Simulator(self, inputs.positive("accuracy", accuracy), inputs.seed(rng))
        forever = isinstance(t, float) and t == np.inf
        t = t if forever else inputs.nonnegative("t", t)
        if isinstance(ou := exact_form(self), OrnsteinUhlenbeck):
            if forever and np.linalg.eigvals(ou.mean_reversion).real.min() > inputs.ROUNDING:
                return ou.stationary
            if not forever and not (start := simulator.begin(0.0, x0).x0).strides[0]:
                return ou.law(t, x0=start[0])
        if exact := square_root.law_of(simulator.begin(0.0, x0), t):
            return exact
        law = simulator.stationary(x0)[0] if forever else simulator.laws(0.0, x0, [t])[0]
        require_accuracy(simulator.worst.dt, simulator.worst.gap, simulator.accuracy)
        return law
