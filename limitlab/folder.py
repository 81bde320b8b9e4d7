"""A folder of results: store them, and draw everything else from what was stored."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2

from compare.results import Result
from limitcore import inputs
from limitcore.errors import InputError
from limitlab.report import exports, pages
from limitlab.store import figure_data, netcdf, output, results_json

Record = dict[str, Any]


def save(
    results: Result | Mapping[str, Result],
    out: str | os.PathLike[str] = "limitlab-out",
    *,
    strict: bool = False,
) -> Path:
    """Write what `limitlab run` writes, for one result or for several by title.

    Returns the report's path. With `strict`, junit.xml fails anything short of `agrees`.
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
    """The results in a folder, by name, for `figures` and for their tables.

    A check's law is kept as 2,049 quantiles, and its sample as up to 32,768 sorted draws.
    """
    with _undamaged(Path(folder)):
        records = results_json.read_results(Path(folder))["studies"]
        return {record["name"]: _recalled(Path(folder), record) for record in records}


def store(stage: Path, result: Result, stem: str, title: str, **about: Any) -> Record:
    record = results_json.study_record(result, stem, title, **about)
    netcdf.write(stage / record["data"], result._runs, record, figure_data.drawing(result))
    return record


def finish(stage: Path, records: Sequence[Record], *, strict: bool) -> None:
    results_json.write_results(stage / "results.json", records)
    _render(stage, stage, results_json.read_results(stage), strict=strict)


def redraw(folder: Path, *, strict: bool) -> list[Record]:
    with _undamaged(folder):
        contents = results_json.read_results(folder)
    with output.staged(folder) as stage, _undamaged(folder):
        _render(folder, stage, contents, strict=strict)
    return list(contents["studies"])


def _render(source: Path, stage: Path, contents: Mapping[str, Any], *, strict: bool) -> None:
    sections, studies = [], []
    sweeps: dict[tuple[str, ...], dict[Any, Result]] = {}
    for record in contents["studies"]:
        result, sweep = _recalled(source, record), record["sweep"]
        pictures = pages.draw(result, stage / "plots" / record["name"], brief=bool(sweep))
        sections.append(record | {"pictures": pictures})
        studies.append((record["name"], record["title"], result))
        if sweep:
            key = sweep["name"], sweep["title"], *sweep["values"]
            sweeps.setdefault(key, {})[*sweep["values"].values()] = result
    grids, stems = [], output.file_stems([name for name, *_ in sweeps])
    for stem, ((_, title, *parameters), results) in zip(stems, sweeps.items(), strict=True):
        rows = exports.write_sweep(stage / "tables" / stem, parameters, results)
        picture = pages.draw_map(results, parameters, stage / "plots" / stem)
        grids.append({"title": title, "rows": rows, "picture": picture, "at": len(parameters)})
    exports.write_tables(stage / "tables", studies)
    exports.write_junit(stage / "junit.xml", studies, strict=strict)
    parts = {"studies": sections, "sweeps": grids, "versions": contents["versions"]}
    pages.write_page(stage / "report.html", "report.html", **parts)


def _recalled(folder: Path, record: Record) -> Result:
    name = record["name"]
    if not output.is_stem(name):
        raise KeyError(name)
    if not (path := folder / "data" / f"{name}.nc").is_file():
        raise InputError(f"{path} is missing. Restore it, or run the study again.")
    try:
        drawing = netcdf.read_drawing(path, record)
    except OSError as error:
        raise ValueError(f"{path.name}: {error}") from None
    return figure_data.recalled(record, drawing)


@contextmanager
def _undamaged(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, jinja2.UndefinedError) as error:
        raise InputError(
            f"The results in {folder} are damaged, or not limitlab's: {error!r}. Restore them, or "
            "run the study again."
        ) from None
