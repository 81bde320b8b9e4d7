"""One setting of the paper on one of its data sets: its runs, its limit and its forecast."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from discrete.projected.lpsa import lpsa
from limitcore import inputs
from limitcore.curves import log_spaced
from limitcore.errors import LimitWarning
from limitcore.inputs import Array
from limitcore.projected import Softmax, datasets
from limitcore.run import Run
from limitcore.schedule import Schedule
from limits.projected.forecast import Forecast, propagate
from limits.projected.regimes import LPSALimit, lpsa_limit


class Options(NamedTuple):
    quick: bool
    seed: int
    threads: int | None


class Data(NamedTuple):
    name: str
    generator: Callable[..., Softmax]
    eta0: tuple[float, float, float]
    """For α = 1, 0.8 and 0.6."""
    small: tuple[tuple[str, int], ...]
    """The generator's arguments for a quick version."""


_SMALL = (("clients", 10), ("features", 10), ("classes", 4), ("rows", 50))
_SMALL_SYNTHETIC = (("clients", 5), ("features", 5))
IID = Data("IID", datasets.iid, (200, 40, 20), _SMALL)
SYNTHETIC = Data("Synthetic(1, 1)", datasets.synthetic, (1, 0.3, 0.1), _SMALL_SYNTHETIC)
LINCONS = Data("Lincons", datasets.lincons, (8, 2, 0.8), (*_SMALL, ("constraints", 28)))
ALPHAS = (1.0, 0.8, 0.6)
FAR = log_spaced(1, inputs.MOST_STEPS, 25)


@lru_cache(maxsize=3)
def problem_of(data: Data, quick: bool, seed: int) -> Softmax:
    return data.generator(rng=seed, **dict(data.small if quick else ()))


@dataclass(frozen=True)
class Case:
    data: Data
    alpha: float
    beta: float
    options: Options
    eta0: float | None = None

    @property
    def problem(self) -> Softmax:
        return problem_of(self.data, self.options.quick, self.options.seed)

    @cached_property
    def schedule(self) -> Schedule:
        """pₙ = p₀ n^(−αβ)."""
        eta0, p0 = self.eta0 or self.data.eta0[ALPHAS.index(self.alpha)], 0.5 if self.beta else 0.2
        return Schedule(eta0=eta0, alpha=self.alpha, beta=self.beta, gamma=p0 / eta0**self.beta)

    @cached_property
    def limit(self) -> LPSALimit:
        # The paper's η₀ is at or below 2/μ for α = 1. Its page says so once.
        with warnings.catch_warnings(action="ignore", category=LimitWarning):
            return lpsa_limit(self.problem, self.schedule)

    @property
    def title(self) -> str:
        return f"α = {self.alpha:g}, β = {self.beta:g}, η₀ = {self.schedule.eta0:g}"

    def run(self, saves: ArrayLike, replicas: int, record: Callable[[Array], Array]) -> Run:
        run = partial(lpsa, rng=self.options.seed, threads=self.options.threads, method="steps")
        return run(self.problem, self.schedule, save_at=saves, replicas=replicas, record=record)

    def error(self, x: Array) -> Array:
        return self.problem.feasible.model(x) - self.limit.optimum

    def forecast(self, saves: ArrayLike) -> Forecast:
        """At these steps, and at `FAR` beyond them."""
        steps = np.union1d(saves, FAR[np.max(saves) < FAR]).astype(np.int64)
        return propagate(self.problem, self.schedule, steps, 0, np.zeros((1, self.problem.dim)))

    @property
    def unstable_until(self) -> int:
        """The last step at which ηλ > 2 for the steepest client, at the optimum."""
        gain = self.schedule.eta0 * _steepest(self.problem)
        return int((gain / 2) ** (1 / self.alpha))


@lru_cache(maxsize=3)
def _steepest(problem: Softmax) -> float:
    return problem.steepest(problem.minimum.point)
