"""Read a sampler's draws in Python."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from compare.distances.draws import Draws
from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers.base import Hints, Roles
from limitlab.readers.selection import Reading, Selection

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Variables = str | Sequence[str] | None


class ReadOptions(TypedDict, total=False):
    weights: str | None
    log_weights: str | None
    chain: str | None
    warmup: str | None
    ignore: Variables
    discard: int | None
    partial: bool
    independent: bool
    group: str | None
    header: int | None
    decimal: str | None


def read_draws(
    files: Files,
    var: Variables = None,
    *,
    weights: str | None = None,
    log_weights: str | None = None,
    chain: str | None = None,
    warmup: str | None = None,
    ignore: Variables = None,
    discard: int | None = None,
    partial: bool = False,
    independent: bool = False,
    group: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
) -> Draws:
    """Read a sampler's draws from files, with the chains and weights that they have.

    The contents tell the format, which may be NumPy's .npy or .npz, a table of text such as CSV,
    a workbook, Parquet, posteriordb's JSON, CmdStan's CSV, CODA, GetDist's and cobaya's chains,
    ArviZ's netCDF or emcee's HDF5. A text file may be compressed or zipped. Nothing is ever
    unpickled. Where a file leaves a doubt, the error names the option of `limitlab compare` that
    settles it, such as --log-weights. The keyword has the same name, `log_weights`.

    Parameters
    ----------
    files
        A path, or a list of paths. Each file holds further chains of the same variables.
    var
        The name of a variable, or a list of names, which become columns. A name such as "theta"
        stands for all its components. It may be left out if the file has only one variable.
    weights
        The name of a column of importance weights, or of the times that a chain stayed at each row.
    log_weights
        The name of a column of their logarithms. By default it is ".log_weight", if there is one.
    chain
        The name of a column that tells chains apart. By default it is "chain" or "walker".
    warmup
        The name of a column that is 1, true or "warmup" in the rows to leave out.
    ignore
        The names of columns that are none of these, nor sizes, whatever their names suggest.
    discard
        How many draws to leave out at the start of each chain.
    partial
        Whether to use the whole rows of a file that is cut short, or whose run stopped early.
    independent
        Whether the rows are independent draws. By default they are consecutive states of a chain.
    group
        The group to read in a netCDF or HDF5 file, the sheet of a workbook, or the file in a zip
        archive. For ArviZ it is "posterior" by default.
    header
        The number of the line that names a table's columns, or 0 if none does. By default it is
        found.
    decimal
        The decimal mark, "." or ",". It is needed only if a number could be read in two ways.

    Returns
    -------
    Draws
        The draws, for `compare.judge` or any distance. Their notes say what was read and left out.

    Examples
    --------
    >>> import numpy as np, limitlab
    >>> np.save("draws.npy", np.random.default_rng(0).normal(size=(4, 1_000)))
    >>> limitlab.read_draws("draws.npy", discard=100)
    Draws of shape (3600,), in 4 chains
    draws.npy: read 3,600 rows, in 4 chains. Left out: 400 rows discarded, 100 from each chain.
    draws.npy: the first axis of x, of shape (4, 1000), was read as chains.
    """
    found = _read(
        files,
        var,
        None,
        weights=weights,
        log_weights=log_weights,
        chain=chain,
        warmup=warmup,
        ignore=ignore,
        discard=discard,
        partial=partial,
        independent=independent,
        group=group,
        header=header,
        decimal=decimal,
    )
    if found.parameter:
        raise InputError(
            f"The column {found.parameter!r} makes a ladder. Use read_ladder, "
            f"or give ignore={found.parameter!r} if it does not."
        )
    return found.rungs[None]


def read_ladder(
    files: Files,
    var: Variables = None,
    *,
    size: str | Sequence[float] = "size",
    **options: Unpack[ReadOptions],
) -> dict[float, Draws]:
    """Read draws that were made at several sizes, such as numbers of steps or dimensions.

    Parameters
    ----------
    files
        A path, or a list of paths. The formats are those of `read_draws`.
    var
        The name of a variable, or a list of names, which become columns. A name such as "theta"
        stands for all its components. It may be left out if the file has only one variable.
    size
        The name of the column that gives each row's size, or a list with one size for each file.
    **options
        The other keywords of `read_draws`.

    Returns
    -------
    dict
        The `Draws` at each size, as `compare.judge` takes them.

    Examples
    --------
    >>> import numpy as np, limitlab
    >>> for n in (10, 100):
    ...     np.save(f"n{n}.npy", np.random.default_rng(n).normal(size=500))
    >>> ladder = limitlab.read_ladder(["n10.npy", "n100.npy"], size=[10, 100], independent=True)
    >>> {size: len(draws) for size, draws in ladder.items()}
    {10.0: 500, 100.0: 500}
    """
    found = _read(files, var, size, **options)
    return {size: draws for size, draws in found.rungs.items() if size is not None}


def _read(
    files: Files, var: Variables, size: str | Sequence[float] | None, **options: Any
) -> Reading:
    columns = {
        role: options.pop(role, None) for role in ("weights", "log_weights", "chain", "warmup")
    }
    for role, name in columns.items():
        inputs.instance(role, name, str | None, "the name of a column")
    ignore = _listed(options.pop("ignore", None))
    selection = Selection(
        _listed(var),
        Roles(**columns, size=size if isinstance(size, str) else None, ignore=ignore),
        sizes=None if isinstance(size, str) else size,
        independent=options.pop("independent", False),
        hints=Hints(**options),
    )
    return selection.read(_paths(files))


def _paths(files: Files) -> list[Path]:
    listed = [files] if isinstance(files, str | os.PathLike) else files
    usable = isinstance(listed, Sequence) and listed
    if not (usable and all(isinstance(each, str | os.PathLike) for each in listed)):
        raise InputError(f"files must be a path or a list of paths, but is {inputs.shown(files)}.")
    return [Path(each).expanduser() for each in listed]


def _listed(var: Variables) -> list[str]:
    return [] if var is None else list(map(str, var if isinstance(var, list | tuple) else [var]))
