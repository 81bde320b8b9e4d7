"""The stored format data/*.nc. Any change but a further variable needs a new version."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import Run, asked_times
from limitlab.constants import VERSION
from limitlab.store.results_json import StoredStudy

DATA_FORMAT = 1
_GROUP = "figures"


def write(path: Path, runs: Sequence[Run], record: StoredStudy, drawing: object) -> None:
    stored = _joined(runs)
    stored.attrs = {"format": DATA_FORMAT, "limitlab": VERSION}
    if record.seed is not None:  # No integer of netCDF holds NumPy's seeds of 128 bits.
        stored.attrs["seed"] = record.seed if record.seed < 2**63 else str(record.seed)
    stored.attrs |= {"inputs": record.inputs} if record.inputs else {}
    stored.attrs["settings"] = json.dumps(record.settings)
    arrays: list[Array] = [np.empty(0)]

    def placed(array: Array | np.generic) -> object:
        if not isinstance(array, np.ndarray):
            return array.item()
        arrays.append(array.ravel())
        return {"first": sum(map(len, arrays[:-1])), "shape": array.shape}

    index = json.dumps(drawing, default=placed)
    figures = xarray.Dataset(
        {"numbers": ("number", np.concatenate(arrays))}, attrs={"index": index}
    )
    tree = xarray.DataTree.from_dict({"/": stored, _GROUP: figures})
    # HDF5 crashes the process if its own write fails, as on a full disk.
    path.write_bytes(tree.to_netcdf(engine="h5netcdf"))


def read_drawing(path: Path, record: StoredStudy) -> dict[str, Any]:
    with h5netcdf.File(path, "r") as file:
        if (version := file.attrs["format"]) != DATA_FORMAT:
            raise InputError(f"{path} has format {version}. Upgrade limitlab to read it.")
        seed = file.attrs.get("seed")
        written_for = (
            None if seed is None else int(seed),
            json.loads(file.attrs["settings"]),
            file.attrs.get("inputs"),
        )
        if written_for != (record.seed, record.settings, record.inputs):
            raise InputError(
                f"{path} is from another run than results.json, as after a kill while they were "
                "written. Give the run's command again."
            )
        index, numbers = file[_GROUP].attrs["index"], file[_GROUP]["numbers"][:]

    def found(entry: dict[str, Any]) -> object:
        if set(entry) != {"first", "shape"}:
            return entry
        return numbers[entry["first"] :][: np.prod(entry["shape"], dtype=int)].reshape(
            entry["shape"]
        )

    return json.loads(index, object_hook=found)


def read_columns(path: Path, first: int, count: int) -> Array:
    """Give all the numbers of `count` replicas from `first` on, as (columns, replicas)."""
    columns = [np.empty((0, count))]
    with h5netcdf.File(path, "r") as file:
        for name, variable in sorted(file.variables.items()):
            if name == "replica" or "replica" not in variable.dimensions:
                continue
            axis = variable.dimensions.index("replica")
            if first + count <= variable.shape[axis]:
                numbers = variable[(*[slice(None)] * axis, slice(first, first + count))]
                columns.append(np.moveaxis(numbers, axis, -1).reshape(-1, count))
    return np.ascontiguousarray(np.concatenate(columns, dtype=float))


def _joined(runs: Sequence[Run]) -> xarray.Dataset:
    if len(runs) < 2 and not (runs and runs[0].size):
        return _dataset(runs[0]) if runs else xarray.Dataset()
    parts = list(map(_dataset, runs))
    if len({run.replicas for run in runs}) > 1:  # The smaller runs are padded with NaN.
        parts = [part.assign_coords(replica=range(part.sizes["replica"])) for part in parts]
    sizes = xarray.DataArray([run.size or run.times[-1] for run in runs], dims="size", name="size")
    return xarray.concat(parts, sizes, "all", coords="different", compat="equals", join="outer")


def _dataset(run: Run) -> xarray.Dataset:
    axes = ("replica", "time", "coordinate")
    arrays: dict[str, object] = {"state": (axes, run.values)}
    coordinates: dict[str, object] = {"time": asked_times(run)}
    if run.asked_times is not None:
        coordinates["step_time"] = ("time", run.times)
    if run.earlier is not None:
        arrays["earlier_state"] = (axes, run.earlier)
        coordinates["earlier_time"] = ("time", run.earlier_times)
    if run.projections is not None:
        arrays["projection_step"] = (("replica", "time", "projection"), run.projections)
    if run.errors is not None and run.leapt is not None:
        arrays |= {"error": (axes, run.errors), "earlier_error": (axes, run.earlier_errors)}
        arrays |= {"optimum": ("coordinate", run.optimum), "leapt": ("time", 1 * run.leapt)}
    if run.diagnostics is not None:
        recorded = vars(run.diagnostics).items()
        arrays |= {name: (axes[:2], values) for name, values in recorded if values is not None}
        arrays["acceptance"] = ("time", run.acceptance)
    if run.squared_jump is not None:
        arrays["squared_jump"] = (axes[:2], run.squared_jump)
    if run.time_averages:
        arrays["time_average"] = ("replica", run.time_averages.controlled().mean(axis=1))
    if run.quantities:
        arrays["value"] = ((*axes[:2], "quantity"), np.stack([*run.quantities.values()], axis=2))
        coordinates["quantity"] = list(run.quantities)
    return xarray.Dataset(arrays, coordinates)
