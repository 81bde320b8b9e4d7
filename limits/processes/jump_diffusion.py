"""The equation that users state, with its laws."""

import warnings
from dataclasses import dataclass

import numpy as np

from limitcore import inputs
from limitcore.errors import LimitWarning
from limitcore.inputs import Seed
from limitcore.laws import VectorLaw
from limits.processes.initial import Initial
from limits.processes.linear import exact_form
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.simulated import Simulator
from limits.sde.equation import ACCURACY, SDE


@dataclass(frozen=True, eq=False, kw_only=True)
class JumpDiffusion(SDE):
    """dX = a(t, X) dt + b(t, X) dW + Σ φ(t, X₋, mark) dN, with a = `drift` and b = `diffusion`.

    Formulas use t, the `parameters`, and x, or x[0], x[1], … with a list of one formula for each
    coordinate. mean(…) is the mean of a formula over the replicas. A list for `diffusion` is
    diagonal, independent noise, and a list of lists is a matrix.

    A callable is f(t, x) with x of shape (replicas, dim), and returns that shape. `diffusion` may
    also return (replicas, dim, noises), and a rate returns (replicas,).

    `jump_rate`, `jump_size` and `jump_marks` state one `Jump`, and `jumps` any number.
    `bounds` = (lower, upper) is a region that the true process never leaves. The coefficients are
    never evaluated outside it.
    """

    def law(self, t: float, *, x0: Initial, accuracy: float = ACCURACY, rng: Seed = 0) -> VectorLaw:
        """The law at time t, or with t = inf the stationary law that x0 leads to.

        It is exact where that is known. Otherwise it is simulated, with a step whose halving moves
        it by less than `accuracy`, and distances to it count what is left of its error.
        """
        simulator = Simulator(self, inputs.positive("accuracy", accuracy), inputs.seed(rng))
        forever = isinstance(t, float) and t == np.inf
        t = t if forever else inputs.nonnegative("t", t)
        if isinstance(ou := exact_form(self), OrnsteinUhlenbeck):
            if forever and np.linalg.eigvals(ou.mean_reversion).real.min() > inputs.ROUNDING:
                return ou.stationary
            if not forever and not (start := simulator.begin(0.0, x0).x0).strides[0]:
                return ou.law(t, x0=start[0])
        law = simulator.stationary(x0)[0] if forever else simulator.laws(0.0, x0, [t])[0]
        if simulator.refinements[-1].gap > simulator.accuracy:
            warnings.warn(simulator.note, LimitWarning, stacklevel=2)
        return law
