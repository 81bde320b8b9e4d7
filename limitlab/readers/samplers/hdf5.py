"""ArviZ's netCDF and emcee's HDF5."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import base
from limitlab.readers.base import Account, DrawFile, Hints, Rows, by_chain, components, within_limit
from limitlab.readers.tables.opening import by_a_library

if TYPE_CHECKING:
    import h5py

Index = tuple[int, ...]


def open_hdf5(account: Account, hints: Hints) -> DrawFile:
    import h5py

    with h5py.File(account.path, "r") as file:
        names: list[str] = []
        file.visit(names.append)  # It follows no link out of the file.
        groups = [name for name in names if isinstance(file[name], h5py.Group)]
        emcee = [n for n in groups if "iteration" in file[n].attrs and "chain" in file[n]]
        if (group := hints.group and hints.group.strip("/")) is None:
            usual = [name for name in ("posterior", "mcmc") if name in groups]
            group = next(iter(usual or (emcee if len(emcee) == 1 else ())), None)
        if group and group not in groups:
            hint = inputs.suggestion(group, groups) if groups else "It has no groups."
            raise InputError(f"it has no group {group!r}. {hint}")
        if not group and "draw" not in file and "sample" not in file:
            hint = "Save the draws as CSV."
            if known := emcee or groups:
                example = hints.option("group", known[0])
                hint = f"Name one of {inputs.shown(known)}, as in {example}."
            raise InputError(f"it has neither ArviZ's posterior nor one emcee chain. {hint}")
        account.part = f"group {group or '/'!r}"
        if group in emcee:
            return Emcee(account, group, file[group])
    return ArviZ(account, hints, group or None, "h5netcdf")


def _entries(
    load: Callable[[tuple[slice, ...]], np.ndarray], draws: int, indices: Sequence[Index]
) -> list[np.ndarray]:
    """Entries of an array whose first axes are the draws. `load` takes slices of the others.

    One block that holds them all is read at once, since each read may unpack the whole array.
    """
    low, high = np.min(indices, axis=0).astype(int), np.max(indices, axis=0).astype(int) + 1
    if len(indices) > 1 and draws * math.prod(map(int, high - low)) > base.MOST_NUMBERS:
        return [_entries(load, draws, [index])[0] for index in indices]
    block = load(tuple(map(slice, low, high)))
    return [block[(..., *(index - low).astype(int))] for index in indices]


class Emcee(DrawFile):
    """Each walker counts as a chain. Past `iteration`, the file holds only padding."""

    def __init__(self, account: Account, group: str, stored: "h5py.Group") -> None:
        super().__init__(account)
        room, self._walkers, dim = stored["chain"].shape
        self._group, self._steps = group, min(int(stored.attrs["iteration"]), room)
        self._places = components("x", [range(dim)] * (dim > 1))
        self.names = list(self._places)
        if self._steps < 1:
            raise InputError("its run stopped before the first step. Run it again.")
        if self._steps < room:
            account.note(f"the run stopped after {self._steps:,} of {room:,} steps.")

    def read(self, names: Sequence[str]) -> Rows:
        import h5py

        within_limit("The selection", (self._steps, self._walkers, len(names)))
        with by_a_library(self.path), h5py.File(self.path, "r") as file:
            chain, indices = file[self._group]["chain"], [self._places[n] or (0,) for n in names]
            grids = _entries(
                lambda box: chain[: self._steps, :, box[0]], self._steps * self._walkers, indices
            )
        return by_chain(names, [grid.T for grid in grids])


class ArviZ(DrawFile):
    """A component is named by its coordinates, as ArviZ's summaries name it.

    The draws run along `chain` and `draw`, or along `sample` where those two were stacked.
    """

    def __init__(self, account: Account, hints: Hints, group: str | None, engine: str) -> None:
        super().__init__(account)
        self._hints = hints
        self._options: dict[str, Any] = {"group": group, "engine": engine}
        self._places: dict[str, tuple[str, Index]] = {}
        with self._opened() as dataset:
            self._axes = ("chain", "draw" if "draw" in dataset.dims else "sample")
            for name, array in dataset.data_vars.items():
                others = [axis for axis in array.dims if axis not in self._axes]
                size = math.prod(array.sizes[axis] for axis in others)
                within_limit(name, [size])
                if self._axes[1] in array.dims and size <= base.MOST_COMPONENTS:
                    places = components(name, [_labels(array[axis]) for axis in others])
                    self._places |= {label: (name, index) for label, index in places.items()}
        self.names = list(self._places)

    def _opened(self) -> Any:
        import xarray

        plain: dict[str, Any] = {"decode_times": False, "create_default_indexes": False}
        return xarray.open_dataset(self.path, **self._options, **plain)

    def read(self, names: Sequence[str]) -> Rows:
        wanted: dict[str, list[str]] = defaultdict(list)
        for name in names:
            wanted[self._places[name][0]].append(name)
        with by_a_library(self.path), self._opened() as dataset:
            draws = math.prod(dataset.sizes.get(axis, 1) for axis in self._axes)
            within_limit("The selection", [len(names), draws])
            grids: dict[str, np.ndarray] = {}
            for variable, own in wanted.items():
                grids |= zip(own, self._grids(dataset[variable], own, draws), strict=True)
            rows = by_chain(names, [grids[name] for name in names])
            if "chain" in dataset.variables and dataset["chain"].dims == ("sample",):
                return Rows(rows.values, np.unique(dataset["chain"].values, return_inverse=True)[1])
        return self._without_padding(rows, grids[names[0]].shape)

    def _grids(self, array: Any, names: Sequence[str], draws: int) -> list[np.ndarray]:
        others = [axis for axis in array.dims if axis not in self._axes]

        def load(box: tuple[slice, ...]) -> np.ndarray:
            part = array.isel(dict(zip(others, box, strict=True))).load()
            return part.transpose(*self._axes, *others, missing_dims="ignore").values

        entries = _entries(load, draws, [self._places[name][1] for name in names])
        return [np.atleast_2d(entry) for entry in entries]

    def _without_padding(self, rows: Rows, shape: tuple[int, ...]) -> Rows:
        """A chain that stopped early is padded with NaN, to the length of the others."""
        empty = np.reshape(np.isnan(rows.values).all(axis=1), shape)
        padding = np.logical_and.accumulate(empty[:, ::-1], axis=1)[:, ::-1]
        if rows.chains is None or not padding.any() or padding[:, -1].all() or padding[:, 0].any():
            return rows
        if not self._hints.partial:
            raise InputError(
                f"its chains end in {padding.sum():,} rows of NaN, which may be failed draws. If "
                "those chains only stopped early, give --partial to use the rest."
            )
        self.account.leave_out("rows of NaN at the ends of chains", padding.sum())
        return Rows(rows.values[~padding.ravel()], rows.chains[~padding.ravel()])


def _labels(axis: Any) -> list[object]:
    """A file keeps dates as offsets from a date of its own choice."""
    import xarray

    if " since " in str(axis.attrs.get("units")):
        with suppress(ValueError, ImportError, OverflowError):
            dates = xarray.decode_cf(xarray.Dataset({"dates": axis.variable}))["dates"].values
            if dates.dtype.kind == "M":
                return np.datetime_as_string(dates, unit="auto").tolist()
        return [f"{offset} {axis.attrs['units']}" for offset in axis.values.tolist()]
    return axis.values.tolist()
