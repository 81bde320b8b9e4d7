"""One claim against a ladder of runs, which may grow from one verdict to the next."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from compare.moments import correlation_rows, with_moments
from compare.pairing import Request
from compare.registry import pair
from compare.results import Result
from compare.verdicts.checks import Judge
from compare.verdicts.forecast_summary import summarise
from compare.verdicts.thresholds import ERROR_RATE
from limitcore.engine.executor import default_threads, thread_count
from limitcore.pooling import pooled
from limitcore.run import Run, asked_times


class Inquiry:
    """It keeps its measurements, so each further verdict measures only what is new."""

    def __init__(
        self, request: Request, expected_rate: float | None = None, threads: int | None = None
    ) -> None:
        self._request = request
        self._judge = Judge(request.tolerance, expected_rate, request.seed)
        self._threads = thread_count(threads)

    @property
    def claim(self) -> object:
        return self._request.limit

    def add(self, runs: Sequence[Run]) -> None:
        """Take further rungs. A run of a size that is there already adds its replicas to it."""
        ladder = list(self._request.runs)
        for run in runs:
            twins = [k for k, old in enumerate(ladder) if _is_same_rung(old, run)]
            if twins:
                ladder[twins[0]] = pooled(ladder[twins[0]], run)
            else:
                ladder.append(run)
        self._request = replace(self._request, runs=ladder)

    def drop(self, sizes: Sequence[float]) -> None:
        """Forget the runs of these sizes."""
        kept = [run for run in self._request.runs if _size_of(run) not in sizes]
        self._request = replace(self._request, runs=kept)

    def of_other_runs(self, runs: Sequence[Run]) -> "Inquiry":
        """Ask the same of other runs, beside the first rung, which may set the unit of W₁."""
        first = self._request.runs[0]
        twin = copy(self)
        twin._request = replace(self._request, runs=[first])
        twin.drop(list(map(_size_of, runs)))
        twin.add(runs)
        return twin

    def result(self, error_rate: float = ERROR_RATE, roughness: float = 1.0) -> Result:
        with default_threads(self._threads):
            pairing = pair(replace(self._request, roughness=roughness))
            found = pairing.compare()
            result = self._judge.result(
                found.comparisons, pairing.ladder, pairing.replicas, error_rate
            )
        last_seed = pairing.runs[-1].seed
        curves = {each.curve.name: each.curve for each in found.comparisons if each.curve}
        result = replace(
            result,
            limit=str(pairing.description),
            _description=pairing.description,
            notes=tuple(dict.fromkeys((*found.notes(), *result.notes))),
            rates=tuple(found.rates),
            leaps=found.leaps,
            reduction=found.reduction,
            courses=tuple(curves.values()),
            _findings=(*result._findings, *found.remarks),
            _runs=tuple(pairing.runs),
            _paths=lambda: [pairing.paths(), *pairing.more_paths()] if pairing.paths else [],
            _mean_paths=found.mean_paths,
            _settings=self._settings(),
            _seed=self._request.seed if last_seed is None else last_seed,
        )
        result = replace(result, forecast=summarise(result))
        moments = (*found.moments(result.leading.time), *correlation_rows(result.checks))
        return with_moments(result, moments)

    def _settings(self) -> dict[str, object]:
        """Give the arguments of `check` by their names, with the settings of each run."""
        options = ("of", "direction", "x0", "over", "parameter", "toward")
        return {
            "runs": list(map(_settings_of, self._request.runs)),
            **self._judge.settings,
            **{name: getattr(self._request, name) for name in options},
        }


def _settings_of(run: Run) -> dict[str, object]:
    return {
        **(run.setup.settings if run.setup else {}),
        "size": run.size,
        "times": asked_times(run),
        "replicas": run.replicas,
        "seed": run.seed,
    }


def _size_of(run: Run) -> float:
    """A run over steps has its last save as its size."""
    return run.size or run.times[-1]


def _is_same_rung(one: Run, other: Run) -> bool:
    return one.size == other.size and np.array_equal(one.times, other.times)
