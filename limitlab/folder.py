"""A folder of results: store them, and draw everything else from what was stored."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from compare.results import Result, moment_table
from limitcore import inputs
from limitcore.errors import InputError
from limitlab.report import exports, opening, pages
from limitlab.report.drawer import Drawer, Piece
from limitlab.store import figure_data, netcdf, output
from limitlab.store.results_json import StoredResults, StoredStudy


def save(
    results: Result | Mapping[str, Result],
    out: str | os.PathLike[str] = "limitlab-out",
    *,
    strict: bool = False,
) -> Path:
    """Write what `limitlab run` writes: the report, figures, tables and stored data.

    Parameters
    ----------
    results : Result or dict
        One result of `compare.check` or `compare.judge`, or several by title.
    out : str or path
        The folder. Files in it that limitlab did not write are never replaced.
    strict : bool
        Whether junit.xml fails anything short of `agrees`.

    Returns
    -------
    pathlib.Path
        The report.

    Examples
    --------
    >>> import compare, limitlab, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
    >>> limitlab.save({"My draws": result}, "out").as_posix()
    'out/report.html'
    """
    titled = {"result": results} if isinstance(results, Result) else results
    inputs.instance("results", titled or None, Mapping, "a result, or a dict of them by title")
    for result in titled.values():
        inputs.instance("results", result, Result, "results of compare.check or compare.judge")
    titles = [str(title).encode(errors="replace").decode() for title in titled]
    stems = output.file_stems(titles)
    with output.staged(Path(out), stems) as stage:
        records = [
            store(stage, result, stem, title, seed=result._runs[-1].seed if result._runs else None)
            for stem, title, result in zip(stems, titles, titled.values(), strict=True)
        ]
        finish(stage, records, strict=strict)
    return Path(out) / "report.html"


def load(folder: str | os.PathLike[str]) -> dict[str, Result]:
    """Read the results that a run stored, for `figures` and for their tables.

    A check's law is kept as 2,049 quantiles, and its sample as up to 32,768 sorted draws.

    Parameters
    ----------
    folder : str or path
        The folder that `limitlab run`, `run` or `save` wrote, in this release or an earlier one.

    Returns
    -------
    dict of Result
        By the studies' names.

    Examples
    --------
    >>> import compare, limitlab, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> _ = limitlab.save(compare.judge(normal.rvs(50_000, random_state=0), normal), "out")
    >>> limitlab.load("out")["result"].verdict
    'agrees'
    """
    with _undamaged(Path(folder)):
        studies = StoredResults.read(Path(folder)).studies
        return {study.name: _restored(Path(folder), study) for study in studies}


def store(stage: Path, result: Result, stem: str, title: str, **about: object) -> StoredStudy:
    """`about` gives the fields that a result does not have, such as the seed."""
    own = {
        name: getattr(result, name) for name in StoredStudy.model_fields if hasattr(result, name)
    }
    study = StoredStudy.model_validate(
        own | about | {"name": stem, "title": title, "data": f"data/{stem}.nc"}
    )
    netcdf.write(stage / study.data, result._runs, study, figure_data.of(result))
    return study


def pieces(folder: Path, studies: list[StoredStudy]) -> list[Piece]:
    """Each study's figures in two halves, so that two processes can share even one study."""
    return [partial(_drawn, folder, record, half) for record in studies for half in (0, 1)]


def _drawn(folder: Path, record: StoredStudy, half: int) -> list[pages.Drawing]:
    return pages.draw(_restored(folder, record), half, brief=bool(record.sweep))


def finish(
    stage: Path, studies: list[StoredStudy], *, strict: bool, drawer: Drawer | None = None
) -> None:
    StoredResults(studies=studies, strict=strict).write(stage)
    _render(stage, stage, StoredResults.read(stage), drawer, strict=strict)


def redraw(folder: Path, *, strict: bool) -> list[StoredStudy]:
    with _undamaged(folder):
        contents = StoredResults.read(folder)
    with output.staged(folder) as stage, _undamaged(folder):
        _render(folder, stage, contents, None, strict=strict)
    return contents.studies


def _render(
    source: Path, stage: Path, contents: StoredResults, drawer: Drawer | None, *, strict: bool
) -> None:
    sections, studies = [], []
    halves = iter((drawer or Drawer(ExitStack())).finish(pieces(source, contents.studies)))
    sweeps: dict[tuple[str, ...], dict[Any, Result]] = {}
    for record in contents.studies:
        result, sweep = _restored(source, record), record.sweep
        place = stage / "plots" / record.name
        pictures = [each.saved(place) for each in (*next(halves), *next(halves))]
        sections.append(
            dict(record, pictures=pictures, moments=moment_table(result.moments))
            | {"description": result.description, "reach": opening.reach(result)}
            | {"leading": result.leading}
        )
        studies.append((record.name, record.title, result))
        if sweep:
            key = sweep.name, sweep.title, *sweep.values
            sweeps.setdefault(key, {})[*sweep.values.values()] = result
    grids, stems = [], output.file_stems([name for name, *_ in sweeps])
    for stem, ((_, title, *parameters), results) in zip(stems, sweeps.items(), strict=True):
        rows = exports.write_sweep(stage / "tables" / stem, parameters, results)
        picture = pages.draw_map(results, parameters, stage / "plots" / stem)
        grids.append({"title": title, "rows": rows, "picture": picture, "at": len(parameters)})
    exports.write_tables(stage / "tables", studies)
    strict_ones = {name for name, _, _ in studies if strict}
    exports.write_junit(stage / "junit.xml", studies, strict=strict_ones)
    parts = {"studies": sections, "sweeps": grids, "versions": contents.versions}
    pages.write_page(stage / "report.html", "report.html", **parts)


def _restored(folder: Path, record: StoredStudy) -> Result:
    name = record.name
    if not output.is_stem(name):
        raise KeyError(name)
    if not (path := folder / "data" / f"{name}.nc").is_file():
        raise InputError(f"{path} is missing. Restore it, or run the study again.")
    try:
        drawing = netcdf.read_drawing(path, record)
    except OSError as error:
        raise ValueError(f"{path.name}: {error}") from None
    return replace(figure_data.restored(record, drawing), _stored_summary=record.summary)


@contextmanager
def _undamaged(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else repr(error)
        raise InputError(
            f"The results in {folder} are damaged, or not limitlab's: {cause}. Restore them, or "
            "run the study again."
        ) from None
