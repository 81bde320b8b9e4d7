"""What a gradient's own curvature adds to the forecast's mean.

While the clients are apart, or the iterates far from the optimum, the mean gradient is not the
linear model's. The difference, taken over the linear forecast, pushes on the mean like a slope.

The shift is found by averaging the gradient over 16 points that have the linear forecast's moments.
If the shift would move x by more than half its distance from x*, the expansion has failed. The
shift is then left out, and `reliable` is false.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import hadamard

from limitcore.inputs import Array
from limitcore.schedule import Schedule
from limits.projected.linear_model import LinearModel
from limits.projected.log_steps import Integrator, State
from limits.projected.recursion import Recursion

_PAIRS, _NODES_A_DECADE = 8, 4


class SecondOrderMean:
    def __init__(
        self, model: LinearModel, schedule: Schedule, optimum: Array, first: int, last: int
    ) -> None:
        count = int(_NODES_A_DECADE * np.log10((last + 1) / (first + 1))) + 2
        nodes = np.rint(np.geomspace(first + 1, last + 1, count)).astype(int) - 1
        # After the first round, a node lies where ‖v‖² has its mean over a round.
        period = schedule.interval or 1
        phase = round(np.sqrt((period - 1) * (2 * period - 1) / 6))
        nodes = np.where(nodes < period, nodes, nodes - nodes % period + phase)
        self.steps = set(np.maximum(nodes, first).tolist())
        self.model, self.schedule, self.first = model, schedule, first
        self.optimum = model.local.problem.feasible.spread(optimum)
        self.slope = model.local.problem.gradient(self.optimum)
        self.excesses: list[Array] = []

    def note(self, n: int, state: State) -> None:
        """The linear forecast at the next of `steps`."""
        model = self.model
        mean, cov = state[0][: model.dim, 0], state[1][: model.dim, : model.dim]
        excess = self._excess(mean, cov)
        if self.schedule.form.looks_ahead:  # Its step takes a second gradient, further on.
            c = self.schedule.lookahead(n + 1)
            ahead = np.eye(model.dim) + c * model.hessian
            spread = ahead @ cov @ ahead.T + c**2 * model.noise_cov
            moved = ahead @ mean + c * model.gradient, spread
            excess = c * model.hessian @ excess + self._excess(*moved)
        self.excesses.append(excess)

    def _excess(self, mean: Array, cov: Array) -> Array:
        model, problem, r = self.model, self.model.local.problem, self.model.rank
        variances, axes = np.linalg.eigh(cov)
        # Pairs of points with this mean and variances. The leading axes are uncorrelated too.
        signs = hadamard(_PAIRS)[:, np.arange(model.dim)[::-1] % _PAIRS]
        moves = signs * np.sqrt(np.maximum(variances, 0)) @ axes.T
        z = mean + np.vstack([moves, -moves])
        changes = problem.feasible.spread(z[:, :r] @ model.local.axes.T) + z[:, r:] @ model.across
        slope = problem.gradient(self.optimum + changes).mean(axis=0)
        return model.coordinates(slope - self.slope) - model.hessian @ mean

    def shifts(self, integrator: Integrator, saves: NDArray[np.int64]) -> Array:
        """Of the mean, at each save."""
        nodes, excesses = np.log(np.array(sorted(self.steps)) + 1), np.array(self.excesses)

        def excess(k: ArrayLike) -> Array:
            place = np.interp(np.log(k), nodes, np.arange(len(nodes)))
            below, share = place.astype(int), (place % 1)[..., None]
            above = np.minimum(below + 1, len(nodes) - 1)
            return (1 - share) * excesses[below] + share * excesses[above]

        recursion = Recursion(self.model, self.schedule, slope=excess)
        rough = replace(
            integrator, recursion=recursion, tolerance=0.01, longest=0.2, adaptive=False
        )
        found = rough.follow((np.zeros((recursion.dim, 1)),), self.first, saves.tolist())
        return np.array([state[0][:, 0] for state in found]).reshape(len(saves), recursion.dim)
