"""A search over schedules, many at a time, on a coarse model of the problem.

The search keeps ηλ ≤ 1.8, where λ is the largest curvature of any client, at the start or at the
optimum. If every step is projected, only the curvature within the constraints counts. For least
squares, λ also includes the extra curvature that a minibatch can have.
"""

from collections.abc import Callable

import numpy as np

from limitcore import inputs
from limitcore.curves import crossing, log_spaced
from limitcore.inputs import Array
from limitcore.projected import Problem
from limitcore.schedule import PowerLaws, Schedule
from limitcore.variants import VARIANTS
from limits.projected.forecast import DAMPED_GAIN
from limits.projected.linear_model import coarse_model
from limits.projected.linearisation import linearise
from limits.projected.log_steps import FEWEST_STEPS, Integrator
from limits.projected.recursion import Recursion

SAVES = log_spaced(1, inputs.MOST_STEPS, 12 * 12 + 1)
_STEP_BOUNDS = [(0.01, 1.0), (np.log(1e-4), 0.0)]
"""α, and the log of η₀ over its largest value."""
_COIN_BOUNDS = {
    "always": [],
    "freely": [(0.0, 0.95), (np.log(1e-5), np.log(1e3))],
    "often": [(0.0, 0.5), (np.log(0.1), np.log(1e3))],
}
"""β, and the log of γ η₀^β, for each way to project."""
_STAYS = 3
"""The MSE must stay at the target for this many times the steps, and not just pass through."""
_MISSED = 2000.0
"""Above the log of any cost."""

Cost = Callable[[Schedule, float], float]
"""The cost of so many steps of a schedule."""


def steepest(problem: Problem, x0: Array, *, always: bool = False) -> float:
    """The curvature that bounds a stable step, or one that is `always` projected."""
    basis = problem.feasible.basis

    def at(u: Array) -> float:
        if not always:
            return problem.steepest(u)
        return float(np.abs(np.linalg.eigvalsh(basis.T @ problem.hessian_at(u) @ basis)).max())

    return max(at(x0), at(linearise(problem).optimum)) + problem.minibatch_curvature


class Search:
    """Over the schedules that project in one way: "always", "freely" or "often"."""

    def __init__(
        self, problem: Problem, x0: Array, target: float, cost: Cost, variant: str, projecting: str
    ) -> None:
        local = linearise(problem)
        self.target, self.cost, self.variant = target, cost, variant
        self.bounds = _STEP_BOUNDS + _COIN_BOUNDS[projecting]
        always = projecting == "always" and not VARIANTS[variant].looks_ahead
        self.curvature = steepest(problem, x0, always=always)
        self.model, self.start = coarse_model(local, x0 - local.optimum_from(x0))
        self.least, self.steps = np.inf, float(inputs.MOST_STEPS)

    def best(self, step_price: float) -> Schedule:
        """The cheapest schedule, rounded. Afterwards `steps` is about how many steps it needs."""
        from scipy.optimize import differential_evolution

        options: dict[str, object] = {"vectorized": True, "updating": "deferred", "polish": False}
        options |= {"init": "sobol", "popsize": 16, "maxiter": 50, "tol": 0, "atol": 0.003}
        found = differential_evolution(
            self._log_costs, self.bounds, (step_price,), seed=0, **options
        )
        laws = self._laws(found.x)
        alpha, beta = (round(float(x), 2) for x in (laws.alpha, laws.beta))
        # γ is set last, so that the rounding keeps the chance of a projection where it counts.
        eta0, late = float(f"{laws.eta0:.3g}"), self.steps / 2
        gamma = laws.gamma * laws.step_size(late) ** laws.beta / (eta0 * late**-alpha) ** beta
        gamma = float(f"{gamma:.3g}")
        return Schedule(eta0=eta0, alpha=alpha, beta=beta, gamma=gamma, variant=self.variant)

    def _laws(self, parameters: Array) -> PowerLaws:
        alpha, share, beta, chance = (*parameters, 0 * parameters[0], 0 * parameters[0])[:4]
        chance, gain = np.exp(chance), DAMPED_GAIN
        if VARIANTS[self.variant].looks_ahead:  # x (1 + x/p) = gain, for x = ηλ.
            gain = 2 * gain / (1 + np.sqrt(1 + 4 * gain / chance))
        eta0 = np.exp(share) * gain / self.curvature
        gamma = chance / eta0**beta
        return PowerLaws(eta0=eta0, alpha=alpha, beta=beta, gamma=gamma, variant=self.variant)

    def _log_costs(self, columns: Array, step_price: float) -> Array:
        schedules = [Schedule(**vars(self._laws(column))) for column in columns.T]
        mse = self._curves(self._laws(columns[..., None, None]), schedules, step_price)
        logs = []
        for schedule, curve in zip(schedules, mse.T, strict=True):
            if (steps := crossing(SAVES[: len(mse)], curve, self.target)) is None:
                logs.append(_MISSED + np.log(np.nan_to_num(abs(curve[-1]), nan=1e300) + 1e-300))
                continue
            logs.append(np.log(cost := self.cost(schedule, steps)))
            if cost < self.least:
                self.least, self.steps = cost, steps
        return np.array(logs)

    def _curves(self, laws: PowerLaws, schedules: list[Schedule], step_price: float) -> Array:
        """The MSE, up to the step beyond which no schedule can be the cheapest."""
        recursion, u = Recursion(self.model, laws), slice(self.model.rank)
        first = recursion.state(self.start, np.zeros_like(self.model.hessian))
        state = tuple(np.tile(x, (len(schedules), 1, 1)) for x in first)
        integrator = Integrator(recursion, FEWEST_STEPS, 3e-2, longest=0.12, adaptive=False)
        rows, least = [], self.least
        with np.errstate(all="ignore"):
            found = integrator.follow(state, 0, SAVES.tolist())
            for n, (mean, cov) in zip(SAVES, found, strict=True):
                rows.append(np.sum(mean[:, u, 0] ** 2, axis=1) + np.einsum("kii->k", cov[:, u, u]))
                if np.isinf(least):
                    reached = np.flatnonzero(rows[-1] <= self.target)
                    least = min((self.cost(schedules[i], n) for i in reached), default=np.inf)
                if n * step_price > _STAYS * least:
                    break
        return np.array(rows)
