"""ArviZ's netCDF and emcee's HDF5."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers.base import Column, DrawFile, by_chain, components, within_limit

if TYPE_CHECKING:
    import h5py

_AXES = ("chain", "draw")


def open_hdf5(path: Path, group: str | None) -> DrawFile:
    import h5py

    with h5py.File(path, "r") as file:
        groups = [
            name
            for name in file
            if isinstance(file.get(name, getlink=True), h5py.HardLink)
            and isinstance(file[name], h5py.Group)
        ]
        emcee = [
            name for name in groups if "iteration" in file[name].attrs and "chain" in file[name]
        ]
        if group is None:
            usual = [name for name in ("posterior", "mcmc") if name in groups]
            group = next(iter(usual or (emcee if len(emcee) == 1 else ())), None)
        if group not in groups and (group or "draw" not in file):
            hint = inputs.suggestion(group or "", groups) if groups else "Save the draws as CSV."
            raise InputError(
                f"it has no group {group!r}. {hint}"
                if group
                else f"it has neither ArviZ's posterior nor one emcee chain. {hint}"
            )
        if group in emcee:
            return Emcee(path, str(group), file[group])
    return ArviZ(path, group, "h5netcdf")


class Emcee(DrawFile):
    """Each walker counts as a chain. Past `iteration`, the file holds only padding."""

    binary = True

    def __init__(self, path: Path, group: str, stored: "h5py.Group") -> None:
        super().__init__(path)
        room, self._walkers, dim = stored["chain"].shape
        self._group, self._steps = group, min(int(stored.attrs["iteration"]), room)
        self._places = components("x", [range(dim)] * (dim > 1))
        self.names = list(self._places)
        if self._steps < 1:
            raise InputError("its run stopped before the first step. Run it again.")
        if self._steps < room:
            self.warn(f"the run stopped after {self._steps:,} of {room:,} steps. Those were used.")

    def read(self, names: Sequence[str]) -> list[Column]:
        import h5py

        within_limit("The selection", (self._steps, self._walkers, len(names)))
        with h5py.File(self.path, "r") as file:
            chain, places = file[self._group]["chain"], (self._places[n] or (0,) for n in names)
            return [
                by_chain(name, chain[: self._steps, :, place[0]].T)
                for name, place in zip(names, places, strict=True)
            ]


class ArviZ(DrawFile):
    """A component is named by its coordinates, as ArviZ's summaries name it."""

    binary = True

    def __init__(self, path: Path, group: str | None, engine: str) -> None:
        super().__init__(path)
        self._options: dict[str, Any] = {"group": group, "engine": engine}
        self._places: dict[str, tuple[str, dict[str, int]]] = {}
        with self._opened() as dataset:
            for name, array in dataset.data_vars.items():
                others = [axis for axis in array.dims if axis not in _AXES]
                within_limit(name, [array.sizes[axis] for axis in others])
                labels = [array[axis].values.tolist() for axis in others]
                for label, place in (
                    components(name, labels).items() if "draw" in array.dims else ()
                ):
                    self._places[label] = name, dict(zip(others, place, strict=True))
        self.names = list(self._places)

    def _opened(self) -> Any:
        import xarray

        plain: dict[str, Any] = {"decode_times": False, "create_default_indexes": False}
        return xarray.open_dataset(self.path, **self._options, **plain)

    def read(self, names: Sequence[str]) -> list[Column]:
        with self._opened() as dataset:
            within_limit("The selection", [len(names), *(dataset.sizes.get(a, 1) for a in _AXES)])
            arrays = (
                dataset[name].isel(place) for name, place in map(self._places.__getitem__, names)
            )
            grids = [
                np.atleast_2d(a.transpose(*_AXES, missing_dims="ignore").values) for a in arrays
            ]
        columns = [by_chain(name, grid) for name, grid in zip(names, grids, strict=True)]
        # A chain that stopped early is padded with NaN.
        empty = np.all([np.isnan(c.values).reshape(grids[0].shape) for c in columns], axis=0)
        padding = np.logical_and.accumulate(empty[:, ::-1], axis=1)[:, ::-1]
        kept = ~padding.ravel() | padding[:, -1].all()
        return [Column(column.values[kept], column.chains[kept]) for column in columns]
