"""Which rungs are reduced chains, and whether an approximate one has earned its place.

Where Ψ reads every mode, the reduced chain keeps K of them in Ψ, and so is not the algorithm
itself. `compare.check` then makes two trials, each as two samples of all that the runs record.

1. The reduced chain against the full one, on the largest rung that was stepped in full. If that is
   small, or has too few replicas, it takes some seconds of full steps itself.
2. The reduced chain against itself with twice as many modes in Ψ, at a larger N.

Every distance and its whole 95% interval must be within the tolerance. Otherwise no check has a
verdict. Neither trial knows of the limit.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import wraps

import numpy as np

from compare.driver.runs import evenly_spaced
from compare.pairing import Findings, Pairing, Request
from compare.summaries import ReductionSummary
from compare.trials import Gap, gap_between, share_of_tolerance, widest
from compare.verdicts.power import replicas_for_ks
from compare.verdicts.theory import Flaw
from discrete.metropolis.reduced.choice import FULL, Method, Reduction
from discrete.metropolis.setup import MetropolisSetup
from limitcore import text
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.run import Run, asked_times

_WORK = 2**16
"""Of a trial's run: one replica's steps times the coordinates that each moves."""
_SLOWER_IN_NUMPY = 16
_MORE_REPLICAS, _MOST_REPLICAS = 3, 2**20
"""Two samples have twice the variance of one, and the approximation needs some room too."""
_MOST_COMPARED = 16
_APPROXIMATE = "The largest sizes come from a reduced chain, which agreed with the full one."


def with_its_reduction(pair: Callable[[Request], Pairing]) -> Callable[[Request], Pairing]:
    """Make a pairing of chains say which are reduced, and try those that are approximate."""

    @wraps(pair)
    def paired(request: Request) -> Pairing:
        pairing = pair(request)
        return replace(pairing, compare=lambda: _vouched(pairing.compare(), pairing.runs, request))

    return paired


def _reduction_of(run: Run) -> Reduction | None:
    return run.setup.reduction if isinstance(run.setup, MetropolisSetup) else None


def _vouched(found: Findings, runs: Sequence[Run], request: Request) -> Findings:
    reduced = {round(run.size or 0): each for run in runs if (each := _reduction_of(run))}
    if not reduced:
        return found
    sizes = tuple(reduced)
    coarsest = min(reduced.values(), key=lambda each: each.modes)
    lead = f"N = {text.sizes(sizes)} ran as {coarsest}."
    if coarsest.exact:
        summary = ReductionSummary(sizes, True, coarsest.active, True, None, {}, None, {}, lead)
        return replace(found, reduction=summary).noting(lead)
    trials = _Trials(runs, coarsest, request)
    summary = trials.summary(sizes, lead)
    found = replace(found, reduction=summary).noting(summary.summary)
    if summary.counts:
        return replace(found, remarks=(*found.remarks, _APPROXIMATE))
    flaw = Flaw(f"The reduced chain did not pass its trials. {trials.remedy}", is_final=True)
    return replace(found, comparisons=[each.flawed(flaw) for each in found.comparisons])


@dataclass(frozen=True, eq=False)
class _Trials:
    runs: Sequence[Run]
    reduction: Reduction
    request: Request

    @property
    def _setup(self) -> MetropolisSetup:
        setup = self.runs[-1].setup
        assert isinstance(setup, MetropolisSetup)
        return setup

    @property
    def _replicas(self) -> int:
        return min(int(_MORE_REPLICAS * replicas_for_ks(self.request.tolerance)), _MOST_REPLICAS)

    @property
    def remedy(self) -> str:
        return (
            f'Give psi_modes = {4 * self.reduction.modes}, or else method = "full". If the '
            "intervals reach down to 0, widen the tolerance."
        )

    def summary(self, sizes: tuple[int, ...], lead: str) -> ReductionSummary:
        modes, tolerance = self.reduction.modes, self.request.tolerance
        full = self._in_full()
        tried_at = round(full.size or 0)
        trial = self._gaps(self._run(tried_at, Method("reduced", modes)), full)
        doubled_at = max(self._size(self._work / (2 * self.reduction.active)), tried_at)
        twins = (self._run(doubled_at, Method("reduced", each)) for each in (modes, 2 * modes))
        doubling = self._gaps(*twins)
        sentences, counts = [lead], True
        for size, gaps, other in (
            (tried_at, trial, "the full chain"),
            (doubled_at, doubling, f"one that keeps {2 * modes}"),
        ):
            name = widest(gaps, tolerance)
            agrees = share_of_tolerance(gaps[name], tolerance) <= 1
            counts &= agrees
            sentences.append(
                f"At N = {text.size(size)} it {'agrees' if agrees else 'does not agree'} with "
                f"{other}. Of {len(gaps)} quantities the furthest apart is {name}: "
                f"{gaps[name][0]} in KS and {gaps[name][1]} in W₁."
            )
        sentences.append("So it counts." if counts else f"So it does not count. {self.remedy}")
        words = " ".join(sentences)
        return ReductionSummary(
            sizes, False, modes, counts, tried_at, trial, doubled_at, doubling, words
        )

    @property
    def _work(self) -> float:
        """Give what a run may take for each unit of time."""
        pace = 1 if self._setup.target.is_formula else _SLOWER_IN_NUMPY
        return _WORK / pace / max(self.runs[-1].times[-1], 0.25)

    def _size(self, affordable: float) -> int:
        """Round N down to a power of 2. It must leave a tail when the modes are doubled."""
        size = max(2 ** int(math.log2(max(affordable, 1))), 4 * self.reduction.active)
        target = self._setup.target
        assert isinstance(target, FunctionSpace)
        return min(size, target.most_modes)

    def _in_full(self) -> Run:
        """Take the largest full rung, unless a few seconds of steps would make a better one."""
        size = self._size(self._work**0.5)
        for run in reversed(self.runs):
            is_enough = (run.size or 0) >= size and run.replicas >= self._replicas / 2
            if is_enough and _reduction_of(run) is None:
                return run
        return self._run(size, FULL)

    def _run(self, dim: int, method: Method) -> Run:
        """A search looks many times, and simulates each of these once."""
        key = _Trials, dim, method
        if key not in (kept := self.request.kept):
            last = self.runs[-1]
            source = Source(self.request.seed, "trial of the reduced chain", dim)
            kept[key] = replace(self._setup, dim=dim, method=method).run(
                asked_times(last),
                keep=min(last.values.shape[2], _MOST_COMPARED),
                replicas=self._replicas,
                rng=source.sequence(),
            )
        run = kept[key]
        assert isinstance(run, Run)
        return run

    def _gaps(self, reduced: Run, other: Run) -> dict[str, Gap]:
        key = _Trials, reduced, other
        if key not in (kept := self.request.kept):
            pairs = zip(self._recorded(reduced), self._recorded(other), strict=True)
            kept[key] = {
                name: gap_between(x, y, float(np.sqrt(np.mean(y**2))))
                for (name, x), (_, y) in pairs
            }
        gaps = kept[key]
        assert isinstance(gaps, dict)
        return gaps

    def _recorded(self, run: Run) -> Iterator[tuple[str, Array]]:
        """Give the name and the draws of everything that a check could look at."""
        target, diagnostics = self._setup.target, run.diagnostics
        assert isinstance(target, FunctionSpace)
        assert diagnostics is not None
        assert diagnostics.s is not None
        assert run.earlier is not None
        for i in evenly_spaced(np.flatnonzero(run.times > 0).tolist()):
            modes = range(min(run.values.shape[2], _MOST_COMPARED))
            draws = {target.mode_name(j): run.values[:, i, j] for j in modes}
            draws |= {name: values[:, i] for name, values in (run.quantities or {}).items()}
            increment = run.values[:, i, 0] - run.earlier[:, i, 0]
            draws[f"the increment of {target.mode_name(0)}"] = increment
            draws["S"] = diagnostics.s[:, i]
            draws["the chance of acceptance"] = np.exp(np.minimum(diagnostics.log_ratio[:, i], 0))
            yield from ((f"{name} at t = {asked_times(run)[i]:g}", x) for name, x in draws.items())
