"""Make a folder's report, figures and tables from its stored studies."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from compare.measures import for_people
from compare.results import Result, moment_table
from limitlab.report import exports, opening, pages, plots
from limitlab.report.drawer import Drawer, Piece
from limitlab.store import names, records
from limitlab.store.ownership import Register
from limitlab.store.results_json import StoredStudy


class Section(NamedTuple):
    """One study, with all that the report shows of it."""

    study: StoredStudy
    result: Result
    drawings: Sequence[pages.Drawing]


def pieces(folder: Path, studies: Sequence[StoredStudy]) -> list[Piece]:
    """Cut each study's figures into two halves, so that two processes can share even one study."""
    return [partial(_drawn, folder, study, half) for study in studies for half in (0, 1)]


def _drawn(folder: Path, study: StoredStudy, half: int) -> list[pages.Drawing]:
    return pages.draw(records.restored(folder, study), half, brief=bool(study.sweep))


def draw(folder: Path, studies: Sequence[StoredStudy], drawer: Drawer) -> list[Section]:
    """Draw the figures of studies whose data are in this folder."""
    halves = iter(drawer.finish(pieces(folder, studies)))
    return [
        Section(study, records.restored(folder, study), [*next(halves), *next(halves)])
        for study in studies
    ]


def as_drawn_before(folder: Path, study: StoredStudy, register: Register) -> Section:
    """Take a study's figures from the folder. Draw them again if they may not be its own."""
    result = records.restored(folder, study)
    is_as_written = register.is_intact("results.json")
    drawings = []
    for plot in plots.of(result, brief=bool(study.sweep)):
        files = {suffix: f"plots/{study.name}-{plot.name}{suffix}" for suffix in (".png", ".pdf")}
        if not (is_as_written and all(map(register.is_intact, files.values()))):
            afresh = [drawing for piece in pieces(folder, [study]) for drawing in piece()]
            return Section(study, result, afresh)
        contents = {suffix: (folder / name).read_bytes() for suffix, name in files.items()}
        drawings.append(pages.Drawing(plot.name, plot.caption, contents))
    return Section(study, result, drawings)


def write(folder: Path, sections: Sequence[Section], versions: Mapping[str, str]) -> None:
    """Write everything that can be made again from results.json and the data."""
    for name in ("plots", "tables"):
        (folder / name).mkdir(exist_ok=True)
    sections = _told_apart(sections)
    titled = [(study.name, study.title, result) for study, result, _ in sections]
    strict = {study.name for study, _, _ in sections if study.strict}
    exports.write_tables(folder / "tables", titled)
    exports.write_junit(folder / "junit.xml", titled, strict=strict)
    pages.write_page(
        folder / "report.html",
        "report.html",
        studies=[_for_the_page(folder, section) for section in sections],
        sweeps=_sweeps(folder, sections),
        versions=versions,
    )


def _told_apart(sections: Sequence[Section]) -> list[Section]:
    """Add its name to the title of a study or a sweep, if another has the same title."""
    titles = Counter(study.title for study, _, _ in sections)
    sweeps = {study.sweep.name: study.sweep.title for study, _, _ in sections if study.sweep}
    sweep_titles = Counter(sweeps.values())
    distinct = []
    for section in sections:
        study = section.study.model_copy()
        if titles[study.title] > 1:
            study.title = f"{study.title} ({study.group})"
        if study.sweep and sweep_titles[study.sweep.title] > 1:
            title = f"{study.sweep.title} ({study.group})"
            study.sweep = study.sweep.model_copy(update={"title": title})
        distinct.append(section._replace(study=study))
    return distinct


def _for_the_page(folder: Path, section: Section) -> dict[str, object]:
    """Save a study's figures, and give the values that the template shows."""
    study, result, drawings = section
    return dict(
        study,
        pictures=[drawing.saved(folder / "plots" / study.name) for drawing in drawings],
        moments=moment_table(result.moments),
        means=for_people(result.checks) if result.leading.kind == "expectation" else [],
        description=result.description,
        reach=opening.reach(result),
        leading=result.leading,
    )


def _sweeps(folder: Path, sections: Sequence[Section]) -> list[dict[str, object]]:
    """Save each sweep's table and map, and give the values that the template shows."""
    sweeps: dict[tuple[str, ...], dict[Any, Result]] = {}
    for study, result, _ in sections:
        if sweep := study.sweep:
            key = (sweep.name, sweep.title, *sweep.values)
            sweeps.setdefault(key, {})[*sweep.values.values()] = result
    stems = names.file_stems([name for name, *_ in sweeps])
    grids = []
    for stem, ((_, title, *parameters), results) in zip(stems, sweeps.items(), strict=True):
        rows = exports.write_sweep(folder / "tables" / stem, parameters, results)
        picture = pages.draw_map(results, parameters, folder / "plots" / stem)
        grids.append({"title": title, "rows": rows, "picture": picture, "at": len(parameters)})
    return grids
