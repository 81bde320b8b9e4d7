"""Chains against a sampler's derived limit, which also predicts how they accept and forget."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from compare.distances.means import Expected, correlation_terms, dependence_terms
from compare.pairing import Request
from compare.paths.claims import PathFrame
from compare.results import Course
from compare.verdicts.comparison import Probe
from discrete.metropolis.recording import ChainSetup
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Normal
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.run import LOG_RATIO_FLOOR, Diagnostics
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import LEAST_PARTICLES, checked_times

_CURVE_POINTS = 41
_SMALLEST_UNIT = 0.05


class SamplerFrame(PathFrame):
    @staticmethod
    def accepts(request: Request) -> bool:
        return isinstance(request.claim, ProductLimit)

    def __init__(self, request: Request) -> None:
        if isinstance(request.runs[0].setup, ChainSetup):
            raise InputError(
                "These runs count steps, and the limit has a clock of its own. Put them on it, as "
                "in Run(run.values, run.times / N, size=N) for a random walk."
            )
        super().__init__(request)
        spaces = {
            isinstance(t, FunctionSpace)
            for t in (self.claim.target, (self.chain or self.claim).target)
        }
        if len(spaces) > 1:
            raise InputError(
                "One of the runs and the limit has a product target, and the other a Hilbert "
                "target. Give both the same target."
            )
        self.notes = list(self.claim.notes)
        self.diagnostics: list[Diagnostics] = [d for run in self.runs if (d := run.diagnostics)]
        self._courses: dict[str, Course] = {}

    def courses(self) -> list[Course]:
        return list(self._courses.values())

    @property
    def _needed_times(self) -> Array:
        earlier = (self._earlier(run, i) for run in self.runs for i in self.checked)
        others = [pair[0] for pair in (*earlier, self._origin()) if pair]
        return np.unique([0.0, *others, *self.runs[-1].times[self.checked]])

    def probes(self) -> list[Probe]:
        self.claim.prepare(checked_times(self._needed_times))
        return super().probes()

    def _further(self, i: int, usual: Sequence[Probe]) -> list[Probe]:
        found = [*self._acceptance(i), *self._autocorrelation(i), *self._independence(i)]
        return self._held_back(found, usual)

    @staticmethod
    def _held_back(found: list[Probe], usual: Sequence[Probe]) -> list[Probe]:
        """Where it is too early to judge the chain's states, it is too early for the rest."""
        if not (early := [probe for probe in usual if probe.too_early]):
            return found
        worst = max(early, key=lambda probe: probe.ripe_at)
        clause, size = worst.too_early, worst.ripe_at
        return [replace(p, allowance=np.inf, too_early=clause, ripe_at=size) for p in found]

    def _number(
        self,
        name: str,
        i: int,
        terms: Sequence[Array],
        expected: Expected,
        kind: str,
        curve: Callable[[Array], Any],
        first: float = 0.0,
    ) -> Probe:
        """The mean of some terms, with the curve that the limit gives it from the time `first`."""
        t, last = (float(self.runs[-1].times[k]) for k in (i, -1))
        times = np.linspace(first, last, _CURVE_POINTS)
        self._courses.setdefault(name, Course(name, times, lambda: np.asarray(curve(times))))
        expected = expected._replace(unit=max(expected.unit, _SMALLEST_UNIT))
        laws = [Normal(expected.value, 0.0)] * len(terms)
        return Probe(f"{name} at t = {t:g}", terms, laws, kind, t, self.rate, expected=expected)

    def _acceptance(self, i: int) -> list[Probe]:
        t, limit = float(self.runs[-1].times[i]), self.claim
        if t == 0 or not self.diagnostics or (law := limit.log_ratio(t)) is None:
            return []

        def curve(times: Array) -> list[float]:
            pairs = zip(times, limit.moments(times), strict=True)
            return [limit.dynamics(s, *moments).acceptance for s, moments in pairs]

        ratios, p = [d.log_ratio[:, i] for d in self.diagnostics], limit.coefficients(t).acceptance
        chances = [np.exp(np.minimum(ratio, 0)) for ratio in ratios]
        expected = Expected(p, (p * (1 - p)) ** 0.5)
        found = [self._number("acceptance rate", i, chances, expected, "acceptance", curve)]
        if law.scale and law.ppf(1e-9) > LOG_RATIO_FLOOR / 10:
            name = f"log acceptance ratio at t = {t:g}"
            found.append(Probe(name, ratios, [law] * len(ratios), "acceptance", t, self.rate))
        return found

    def _origin(self) -> tuple[float, list[Array]] | None:
        """The first time after the start at which every rung has a state, and those states."""
        times = self.runs[-1].times
        if not (later := np.flatnonzero(times > (self.start[0] if self.start else 0))).size:
            return None
        i = int(later[0])
        if self.chain is None:
            return float(times[i]), [run.values[:, i, 0] for run in self.runs]
        earlier = [pair for run in self.runs if (pair := self._earlier(run, i))]
        return earlier[-1][0], [x[:, 0] for _, x in earlier]

    def _autocorrelation(self, i: int) -> list[Probe]:
        t, origin = float(self.runs[-1].times[i]), self._origin()
        if origin is None or t <= origin[0]:
            return []
        s, states = origin
        value, doubt = self.claim.correlation(s, t)
        if np.isnan(value):
            return []

        def curve(times: Array) -> Array:
            paths = self.claim.sample_paths(times, replicas=2 * LEAST_PARTICLES)
            return np.array([correlation_terms(paths[:, 0], z).mean() for z in paths.T])

        pairs = zip(states, self.runs, strict=True)
        terms = [correlation_terms(x, run.values[:, i, 0]) for x, run in pairs]
        name = f"correlation of {self.label} with its value at time {s:g}"
        expected = Expected(value, 1 - value**2, doubt)
        return [self._number(name, i, terms, expected, "dynamics", curve, s)]

    def _independence(self, i: int) -> list[Probe]:
        if self.diagnostics:
            others = [d.neighbour[:, i] for d in self.diagnostics if d.neighbour is not None]
        else:
            others = [run.values[:, i, 1] for run in self.runs if run.values.shape[2] > 1]
        if len(others) < len(self.runs):
            return []
        pairs = zip(self.runs, others, strict=True)
        terms = [dependence_terms(run.values[:, i, 0], other) for run, other in pairs]
        return [
            self._number(
                f"dependence of two coordinates{words}",
                i,
                [rung[words] for rung in terms],
                Expected(0.0, 1.0),
                "independence",
                np.zeros_like,
            )
            for words in terms[0]
        ]
