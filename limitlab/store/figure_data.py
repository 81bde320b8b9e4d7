"""What the figures need beyond results.json, and the result that the two give back."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import starmap
from typing import Any

import numpy as np
from scipy.special import ndtr

from compare.distances.tails import lacks_variance
from compare.measures import Check, Estimate, Fit, Rung
from compare.results import Result
from compare.summaries import (
    Curve,
    ForecastSummary,
    LeapSummary,
    LimitCurve,
    MeanPaths,
    Moment,
    Paths,
    Rate,
    ReductionSummary,
    SearchSummary,
)
from limitcore.curves import midpoints
from limitcore.laws import Normal, Simulated, Tabulated
from limitlab.store.results_json import StoredCheck, StoredStudy

_LEVELS = ndtr(np.linspace(-4.75, 4.75, 2049))
_MOST_DRAWS = 2**15


def of(result: Result) -> dict[str, Any]:
    return {
        "checks": [None if each.rungs[-1].mean else _sides(each) for each in result.checks],
        "curves": [asdict(rate.curve) for rate in result.rates],
        "courses": [(each.name, each.times, each.limit()) for each in result.courses],
        "paths": list(map(asdict, result._paths())),
        "mean_paths": list(map(asdict, result._mean_paths())),
    }


def _sides(check: Check) -> dict[str, Any]:
    law, sample = check.law, np.sort(check.sample)
    if len(sample) > _MOST_DRAWS:
        sample = sample[(midpoints(_MOST_DRAWS) * len(sample)).astype(int)]
    return {
        "sample": sample,
        "quantiles": np.asarray(law.ppf(_LEVELS), float),
        "moments": np.array([law.mean(), np.inf if lacks_variance(law) else law.var()], float),
        "discrete": hasattr(law, "pmf"),
        "rough": isinstance(law, Simulated) or bool(getattr(law, "atoms", False)),
    }


class _StoredLaw(Tabulated):
    """A law by its stored quantiles. It is good for a picture."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.edges, self._below, self._stored = stored["quantiles"], _LEVELS, stored
        if stored["discrete"]:
            self.pmf = lambda x: self.cdf(x) - self.cdf(np.nextafter(x, -np.inf))

    @property
    def atoms(self) -> tuple[float, ...]:
        """Any marks it as too rough for a smooth density."""
        return (self.edges[0],) if self._stored["rough"] else ()

    def mean(self) -> float:
        return float(self._stored["moments"][0])

    def var(self) -> float:
        return float(self._stored["moments"][1])

    def __repr__(self) -> str:
        return f"Stored quantiles, with mean {self.mean():.4g} and sd {self.std():.4g}"


def restored(study: StoredStudy, stored: Mapping[str, Any]) -> Result:
    forecast = None
    if fields := dict(study.forecast or {}):
        fields.update((key, np.array(fields[key])) for key in ("sizes", "gaps"))
        forecast = ForecastSummary(**fields)
    curves = (
        {**curve, "run": tuple(starmap(Estimate, curve["run"]))} for curve in stored["curves"]
    )
    return Result(
        checks=tuple(starmap(_check, zip(study.checks, stored["checks"], strict=True))),
        limit=study.limit,
        _description=study.description,
        notes=study.notes,
        rates=tuple(
            Rate(**dict(r), curve=Curve(**c)) for r, c in zip(study.rates, curves, strict=True)
        ),
        forecast=forecast,
        leaps=LeapSummary(**dict(study.leaps)) if study.leaps else None,
        reduction=ReductionSummary(**dict(study.reduction)) if study.reduction else None,
        search=SearchSummary(**dict(study.search)) if study.search else None,
        moments=tuple(Moment(**dict(each)) for each in study.moments),
        courses=tuple(LimitCurve(name, times, y.copy) for name, times, y in stored["courses"]),
        _paths=lambda: [Paths(**each) for each in stored["paths"]],
        _mean_paths=lambda: [MeanPaths(**each) for each in stored.get("mean_paths", ())],
    )


def _check(check: StoredCheck, sides: Mapping[str, Any] | None) -> Check:
    fields = dict(check)
    fields["rungs"] = tuple(Rung(**dict(rung)) for rung in check.rungs)
    fields["fit"] = Fit(**dict(check.fit)) if check.fit else None
    del fields["w1_unit"]
    sample = sides["sample"] if sides else np.empty(0)
    law = _StoredLaw(sides) if sides else Normal(check.rungs[-1].expected or 0.0, 0.0)
    return Check(**fields, sample=sample, law=law)
