"""What the figures need beyond results.json, and the result that the two give back."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import ndtr

from compare.results import (
    Check,
    Course,
    Curve,
    Estimate,
    Paths,
    Prospect,
    Rate,
    Result,
    Rung,
    Tolerance,
    Verdict,
)
from limitcore.curves import midpoints
from limitcore.inputs import Array
from limitcore.laws import Simulated, Tabulated

_LEVELS = ndtr(np.linspace(-4.75, 4.75, 2049))
_MOST_DRAWS = 2**15


def drawing(result: Result) -> dict[str, Any]:
    return {
        "checks": [None if each.rungs[-1].mean else _sides(each) for each in result.checks],
        "curves": [asdict(rate.curve) for rate in result.rates],
        "courses": [(each.name, each.times, each.limit()) for each in result.courses],
        "paths": list(map(asdict, result._paths())),
    }


def _sides(check: Check) -> dict[str, Any]:
    law, sample = check.law, np.sort(check.sample)
    if len(sample) > _MOST_DRAWS:
        sample = sample[(midpoints(_MOST_DRAWS) * len(sample)).astype(int)]
    return {
        "sample": sample,
        "quantiles": np.asarray(law.ppf(_LEVELS), float),
        "moments": np.array([law.mean(), law.var()], float),
        "discrete": hasattr(law, "pmf"),
        "rough": isinstance(law, Simulated) or bool(getattr(law, "atoms", False)),
    }


class _Recalled(Tabulated):
    """A law by its stored quantiles. It is good for a picture."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.edges, self._below, self._stored = stored["quantiles"], _LEVELS, stored
        if stored["discrete"]:
            self.pmf = lambda x: self.cdf(x) - self.cdf(np.nextafter(x, -np.inf))

    @property
    def atoms(self) -> tuple[float, ...]:
        """Any marks it as too rough for a smooth density."""
        return (self.edges[0],) * self._stored["rough"]

    def mean(self) -> float:
        return float(self._stored["moments"][0])

    def var(self) -> float:
        return float(self._stored["moments"][1])

    def __repr__(self) -> str:
        return f"Stored quantiles, with mean {self.mean():.4g} and sd {self.std():.4g}"


def recalled(record: Mapping[str, Any], stored: Mapping[str, Any]) -> Result:
    forecast = record["forecast"] and record["forecast"] | {
        key: np.array(record["forecast"][key], float) for key in ("sizes", "gaps")
    }
    return Result(
        checks=tuple(
            _check(*pair) for pair in zip(record["checks"], stored["checks"], strict=True)
        ),
        limit=record["limit"],
        notes=tuple(record["notes"]),
        rates=tuple(_rate(*pair) for pair in zip(record["rates"], stored["curves"], strict=True)),
        forecast=forecast and Prospect(**forecast),
        courses=tuple(_course(*each) for each in stored["courses"]),
        _paths=lambda: [Paths(**each) for each in stored["paths"]],
    )


def _course(name: str, times: Array, values: Array) -> Course:
    return Course(name, times, lambda: values)


def _estimate(record: Mapping[str, float] | None) -> Any:
    return record and Estimate(**record)


def _check(record: Mapping[str, Any], sides: Mapping[str, Any] | None) -> Check:
    plain = ("name", "kind", "reason", "parameter", "time", "agrees_from", "would_agree_at")
    return Check(
        **{key: record[key] for key in plain},
        verdict=Verdict(record["verdict"]),
        rungs=tuple(map(_rung, record["rungs"])),
        tolerance=Tolerance(**record["tolerance"]),
        rate=_estimate(record["rate"]),
        sample=sides["sample"] if sides else np.empty(0),
        law=sides and _Recalled(sides),
    )


def _rung(record: Mapping[str, Any]) -> Rung:
    return Rung(
        **{key: record[key] for key in ("size", "replicas", "w2", "expected", "effective")},
        **{key: _estimate(record[key]) for key in ("ks", "w1", "mean")},
        unit=record["w1_unit"],
        pvalue=record["ks_pvalue"],
    )


def _rate(record: Mapping[str, Any], curve: Mapping[str, Any]) -> Rate:
    points = tuple(Estimate(*each) for each in curve["run"])
    return Rate(
        **{key: record[key] for key in ("name", "reason", "predicted", "forecast", "tolerance")},
        verdict=Verdict(record["verdict"]),
        measured=_estimate(record["measured"]),
        curve=Curve(**{**curve, "run": points}),
    )
