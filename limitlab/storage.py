"""The stored formats, results.json and data/*.nc. A change to either needs a new version."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from compare import Check, Rate, Result
from compare.results import Estimate, Prospect
from limitcore import Run
from limitlab import __version__
from limitlab.study import Study

RESULTS_FORMAT = 1
DATA_FORMAT = 1
_LIBRARIES = ("numpy", "scipy", "numba", "sympy", "statsmodels", "matplotlib", "xarray")


def versions() -> dict[str, str]:
    own = {"limitlab": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def study_record(study: Study, result: Result, stem: str) -> dict[str, Any]:
    return {
        "name": stem,
        "title": study.title,
        "verdict": result.verdict,
        "summary": result.summary,
        "limit": result.limit,
        "marginals_only": result.marginals_only,
        "notes": list(result.notes),
        "seed": study.seed,
        "settings": study.settings,
        "data": f"data/{stem}.nc",
        "checks": list(map(_check_record, result.checks)),
        "rates": list(map(_rate_record, result.rates)),
        "forecast": result.forecast and _forecast_record(result.forecast),
    }


def _rate_record(rate: Rate) -> dict[str, Any]:
    fields = ("name", "verdict", "reason", "predicted", "forecast", "tolerance")
    return {name: getattr(rate, name) for name in fields} | {"measured": _estimate(rate.measured)}


def _forecast_record(forecast: Prospect) -> dict[str, Any]:
    return vars(forecast) | {"sizes": forecast.sizes.tolist(), "gaps": forecast.gaps.tolist()}


def _check_record(check: Check) -> dict[str, Any]:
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


def write_runs(path: Path, study: Study, runs: Sequence[Run]) -> None:
    import xarray

    def dataset(run: Run) -> xarray.Dataset:
        axes = ("replica", "time", "coordinate")
        arrays: dict[str, Any] = {"state": (axes, run.values), "earlier_state": (axes, run.earlier)}
        if run.projections is not None:
            arrays["projection_step"] = (("replica", "time", "projection"), run.projections)
        coordinates: dict[str, Any] = {
            "time": run.times,
            "earlier_time": ("time", run.earlier_times),
        }
        if run.diagnostics is not None:
            recorded = vars(run.diagnostics).items()
            arrays |= {name: (axes[:2], values) for name, values in recorded if values is not None}
            arrays["acceptance"] = ("time", run.acceptance)
        if run.quantities:
            arrays["value"] = (
                (*axes[:2], "quantity"),
                np.stack([*run.quantities.values()], axis=2),
            )
            coordinates["quantity"] = list(run.quantities)
        return xarray.Dataset(arrays, coordinates)

    if runs[0].size is None:
        stored = dataset(runs[0])
    else:
        sizes = xarray.DataArray([run.size for run in runs], dims="size", name="size")
        stored = xarray.concat(
            list(map(dataset, runs)), sizes, data_vars="all", coords="minimal", compat="override"
        )
    stored.attrs = {
        "format": DATA_FORMAT,
        "limitlab": __version__,
        "seed": study.seed,
        "settings": json.dumps(study.settings),
    }
    # HDF5 crashes the process if its own write fails, as on a full disk.
    path.write_bytes(stored.to_netcdf(engine="h5netcdf"))
