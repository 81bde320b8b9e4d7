"""The stored format results.json. A change to it needs a new version."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from compare.results import Check, Estimate, Prospect, Rate, Result
from limitcore.errors import InputError
from limitlab import __version__
from limitlab.readers.textfile import read_text

RESULTS_FORMAT = 1
_MOST_MEGABYTES = 500
_LIBRARIES = ("numpy", "scipy", "numba", "sympy", "statsmodels", "matplotlib", "xarray")


def versions() -> dict[str, str]:
    own = {"limitlab": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def study_record(
    result: Result,
    stem: str,
    title: str,
    *,
    seed: int | None,
    settings: dict[str, Any] | None = None,
    source: str | None = None,
    sweep: dict[str, Any] | None = None,
) -> dict[str, Any]:
    return {
        "name": stem,
        "title": title,
        "verdict": result.verdict,
        "summary": result.summary,
        "limit": result.limit,
        "marginals_only": result.marginals_only,
        "notes": list(result.notes),
        "seed": seed,
        "settings": settings,
        "source": source,
        "sweep": sweep,
        "data": f"data/{stem}.nc",
        "checks": list(map(check_record, result.checks)),
        "rates": list(map(_rate_record, result.rates)),
        "forecast": result.forecast and _forecast_record(result.forecast),
    }


def _rate_record(rate: Rate) -> dict[str, Any]:
    fields = ("name", "verdict", "reason", "predicted", "forecast", "tolerance")
    return {name: getattr(rate, name) for name in fields} | {"measured": _estimate(rate.measured)}


def _forecast_record(forecast: Prospect) -> dict[str, Any]:
    return vars(forecast) | {"sizes": forecast.sizes.tolist(), "gaps": forecast.gaps.tolist()}


def check_record(check: Check) -> dict[str, Any]:
    return {
        "name": check.name,
        "kind": check.kind,
        "verdict": check.verdict,
        "reason": check.reason,
        "time": check.time,
        "parameter": check.parameter,
        "tolerance": vars(check.tolerance),
        "w1_unit": check.rungs[-1].unit,
        "rate": _estimate(check.rate),
        "agrees_from": check.agrees_from,
        "would_agree_at": check.would_agree_at,
        "rungs": [
            {
                "size": rung.size,
                "replicas": rung.replicas,
                "effective": rung.effective,
                "w1_unit": rung.unit,
                "ks": _estimate(rung.ks),
                "w1": _estimate(rung.w1),
                "w2": rung.w2,
                "ks_pvalue": rung.pvalue,
                "mean": _estimate(rung.mean),
                "expected": rung.expected,
            }
            for rung in check.rungs
        ],
    }


def _estimate(estimate: Estimate | None) -> dict[str, float] | None:
    return None if estimate is None else estimate._asdict()


def write_results(path: Path, studies: Sequence[dict[str, Any]]) -> None:
    contents = {"format": RESULTS_FORMAT, "versions": versions(), "studies": studies}
    path.write_text(json.dumps(contents, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_results(folder: Path) -> dict[str, Any]:
    if not (path := folder / "results.json").is_file():
        raise InputError(f"{folder} has no results.json. Name the --out folder of an earlier run.")
    contents = json.loads(read_text(path, most_megabytes=_MOST_MEGABYTES))
    if contents["format"] != RESULTS_FORMAT:
        raise InputError(f"{path} has format {contents['format']!r}. Upgrade limitlab to read it.")
    return dict(contents)
