"""Make the figures one by one, keep those already made, and write their page."""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypedDict

from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from limitcore import inputs
from limitcore.engine import waiting
from limitcore.engine.executor import Progress, thread_count
from limitcore.errors import InputError
from limitlab import workers
from limitlab.constants import VERSION
from limitlab.paper import confirmed
from limitlab.paper.case import Options, problem_of
from limitlab.paper.catalogue import FIGURES
from limitlab.paper.findings import Finding, summary
from limitlab.report import pages
from limitlab.store import output
from limitlab.store.ownership import Register

FORMAT = 1
_PROCESSES = 2
"""Each takes about 350 MB."""
_WORTH_PROCESSES = 6
"""Fewer figures do not repay their start, and their compiling the same kernels."""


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
        missing = [n for n in numbers if records[n] is None]
        stems = {n: _stem(n, options, out).name for n in missing}
        names = (stem + suffix for stem in stems.values() for suffix in (".json", ".png", ".pdf"))
        Register(out).refuse_others([page.name, *names] if missing else [])

        def report(number: int, share: float) -> None:
            progress(numbers.index(number), share)

        for number in set(numbers) - set(missing):
            report(number, 1.0)
        with closing(_made(missing, options, report)) as made:
            for new, files in made:
                records[number := new["figure"]] = new
                with output.draft(out) as stage:
                    pages.write(files, stage / stems[number])
                report(number, 1.0)
        sections = [_section(record, options, out) for record in records.values() if record]
        about = {"figures": sections, "quick": options.quick, "seed": options.seed}
        with output.draft(out) as stage:
            pages.write_page(stage / page.name, "paper.html", **about)
    return [record for n in numbers if (record := records[n])], page


def _made(
    numbers: Sequence[int], options: Options, report: Callable[[int, float], None]
) -> Generator[tuple[Record, dict[str, bytes]], None, None]:
    """A quick figure is mostly forecasts and drawing, which take one core. So two go at once."""
    if not options.quick or len(numbers) < _WORTH_PROCESSES or thread_count(options.threads) < 2:
        for number in numbers:
            report(number, 0.0)
            yield _make(number, options, partial(report, number))
        return
    with workers.processes(_PROCESSES) as pool:
        for number in numbers:
            report(number, 0.0)
        tasks = [pool.submit(_make_apart, number, options) for number in numbers]
        yield from (task.result() for task in waiting.as_completed(tasks))


def _make_apart(number: int, options: Options) -> tuple[Record, dict[str, bytes]]:
    with threadpool_limits(1):
        return _make(number, options, lambda share: None)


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
    if isinstance(version := record.get("format"), int) and version > FORMAT:
        raise InputError(
            f"{stem}.json has format {version}, and was left as it is. Upgrade limitlab, or choose "
            "another --out."
        )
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


@pages.own_settings()
def _make(number: int, options: Options, progress: Progress) -> tuple[Record, dict[str, bytes]]:
    """Its record, and its files by their suffixes."""
    experiment, found = FIGURES[number], []
    panels, data = experiment.panels(options), experiment.data
    problem = problem_of(data, *options[:2]) if data else confirmed.PROBLEM
    rows, columns = (2, len(panels) // 2) if len(panels) > 3 else (1, len(panels))
    figure = Figure((max(5.2 * columns, 7), 4.4 * rows + 0.4), dpi=130, layout="constrained")
    title = f"{experiment.title}, {data.name if data else 'a quadratic'}"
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
        problem=repr(problem) if data else "The problem of the built-in quadratic studies",
        dimension=problem.dim,
        summary=summary(found),
        findings=found,
    )
    contents = json.dumps(record, indent=1, allow_nan=False).encode()
    return record, pages.rendered(figure) | {".json": contents}
