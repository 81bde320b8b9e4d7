"""Make the figures one by one, keep those already made, and write their page."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from limitcore import inputs
from limitcore.engine.executor import Progress
from limitcore.errors import InputError
from limitcore.files import write_whole
from limitlab.constants import VERSION
from limitlab.paper.case import Options, problem_of
from limitlab.paper.catalogue import FIGURES
from limitlab.paper.findings import Finding, summary
from limitlab.report import pages
from limitlab.store import output

FORMAT = 1


class Record(TypedDict):
    """What figure-NN.json holds."""

    format: int
    limitlab: str
    figure: int
    quick: bool
    seed: int
    title: str
    method: str
    problem: str
    dimension: int
    summary: str
    findings: list[Finding]


def make_paper(
    numbers: Sequence[int], options: Options, out: Path, progress: Callable[[int, float], None]
) -> tuple[list[Record], Path]:
    """The records of these figures, and the page, which shows all that the folder holds."""
    inputs.seed(options.seed)
    page = out / ("paper-quick.html" if options.quick else "paper.html")
    with output.locked(out), threadpool_limits(1):
        records = {n: _stored(n, options, out) for n in FIGURES}
        for index, number in enumerate(numbers):
            progress(index, 0.0)
            if records[number] is None:
                stem = _stem(number, options, out).name
                names = [page.name, *(stem + suffix for suffix in (".json", ".png", ".pdf"))]
                with output.draft(out, names) as stage:
                    records[number] = _make(number, options, stage, partial(progress, index))
            progress(index, 1.0)
        sections = [_section(record, options, out) for record in records.values() if record]
        about = {"figures": sections, "quick": options.quick, "seed": options.seed}
        with output.draft(out) as stage:
            pages.write_page(stage / page.name, "paper.html", **about)
    return [record for n in numbers if (record := records[n])], page


def _section(record: Record, options: Options, out: Path) -> dict[str, object]:
    png = _stem(record["figure"], options, out).with_suffix(".png")
    return {**record, "picture": pages.embedded(record["title"], png)}


def _stem(number: int, options: Options, out: Path) -> Path:
    """A quick version never replaces a full one."""
    return out / f"figure-{number:02}{'-quick' if options.quick else ''}"


def _stored(number: int, options: Options, out: Path) -> Record | None:
    """A figure's record is written last, so a whole record stands for whole pictures."""
    stem = _stem(number, options, out)
    try:
        record: Record = json.loads(stem.with_suffix(".json").read_bytes())
        seed = record["seed"]
    except (OSError, ValueError, TypeError, KeyError):
        return None
    if seed != options.seed:
        raise InputError(
            f"{out} holds figures made with --seed {seed}, which were left as they are. Use that "
            "seed, or another --out."
        )
    pictures = all(stem.with_suffix(suffix).is_file() for suffix in (".png", ".pdf"))
    whole = {"title", "method", "problem", "summary", "findings"} <= set(record)
    made = [record.get(key) for key in ("format", "limitlab", "figure", "quick")]
    current = made == [FORMAT, VERSION, number, options.quick]
    return record if whole and pictures and current else None


def _make(number: int, options: Options, out: Path, progress: Progress) -> Record:
    experiment, found = FIGURES[number], []
    panels, problem = experiment.panels(options), problem_of(experiment.data, *options[:2])
    rows, columns = (2, 2) if len(panels) == 4 else (1, len(panels))
    figure = Figure((max(5.2 * columns, 7), 4.4 * rows + 0.4), dpi=130, layout="constrained")
    title = f"{experiment.title}, {experiment.data.name}"
    figure.suptitle(f"Figure {number}. {title}, dimension {problem.dim:,}")
    for i, ax in enumerate(figure.subplots(rows, columns, squeeze=False).flat):
        found += panels[i](ax)
        progress((i + 0.9) / len(panels))
    record = Record(
        format=FORMAT,
        limitlab=VERSION,
        figure=number,
        quick=options.quick,
        seed=options.seed,
        title=title,
        method=experiment.method,
        problem=repr(problem),
        dimension=problem.dim,
        summary=summary(found),
        findings=found,
    )
    stem = _stem(number, options, out)
    pages.save(figure, stem)
    write_whole(stem.with_suffix(".json"), json.dumps(record, indent=1, allow_nan=False).encode())
    return record
