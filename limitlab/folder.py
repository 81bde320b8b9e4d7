"""A folder of results: add to it, and draw its report again."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from compare.results import Result
from limitcore import inputs
from limitlab.addition import UNTITLED, adding
from limitlab.report import rendering
from limitlab.report.drawer import Drawer
from limitlab.store import output, provenance, records
from limitlab.store.names import Label
from limitlab.store.results_json import StoredStudy

_PATIENCE = 120.0
"""Seconds for which `save` waits for another writer, since its results exist only in memory."""


def save(
    results: Result | Mapping[str, Result],
    out: str | os.PathLike[str] = "limitlab-out",
    *,
    strict: bool = False,
) -> Path:
    """Add results to a folder, as `limitlab run` does: the report, figures, tables and data.

    The folder's other results stay, and the report shows them all. If one has the same title and
    other numbers, it moves to `set-aside/`. A result with no title is named "result", and the one
    before it becomes "result-1", "result-2" and so on.

    Parameters
    ----------
    results : Result or dict
        One result of `compare.check` or `compare.judge`, or several by title.
    out : str or path
        The folder. Files in it that limitlab did not write are never replaced.
    strict : bool
        Whether junit.xml fails these results for anything short of `agrees`.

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
    untitled = isinstance(results, Result)
    titled = {UNTITLED: results} if isinstance(results, Result) else results
    inputs.instance("results", titled or None, Mapping, "a result, or a dict of them by title")
    for result in titled.values():
        inputs.instance("results", result, Result, "results of compare.check or compare.judge")
    titles = [str(title).encode(errors="replace").decode() for title in titled]
    folder = Path(out)
    labels = list(map(Label, titles))
    with (
        output.locked(folder, patience=_PATIENCE),
        adding(folder, labels, strict=strict, untitled=untitled) as addition,
    ):
        for title, result in zip(titles, titled.values(), strict=True):
            addition.add(
                result,
                title=title,
                seed=result._seed,
                settings=provenance.as_json(result._settings),
                inputs=provenance.checksum_of_result(result),
            )
    return folder / "report.html"


def redraw(folder: Path, *, strict: bool | None = None) -> list[StoredStudy]:
    """Make the report, figures and tables again. By default each study is as strict as it was."""
    records.read(folder)  # A folder that has no results must not get a lock file.
    with output.locked(folder), output.draft(folder) as stage, records.undamaged(folder):
        contents = records.read(folder)
        if strict is not None:
            for study in contents.studies:
                study.strict = strict
        sections = rendering.draw(folder, contents.studies, Drawer(ExitStack()))
        rendering.write(stage, sections, contents.versions)
    return contents.studies
