"""The figures of a study, and the self-contained HTML report."""

import base64
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from compare.results import Check, Result, Verdict
from figures.courses import course
from figures.forecasts import forecast, rate
from figures.ladder import distances
from figures.marginals import density, qq
from figures.style import COLUMN
from figures.sweeps import verdict_map
from figures.trajectories import paths
from limitcore import text
from limitcore.files import write_whole
from limitlab.store.results_json import versions


@dataclass(frozen=True)
class Picture:
    caption: str
    png: str
    """In base 64."""


class Drawing(NamedTuple):
    name: str
    caption: str
    files: dict[str, bytes]
    """By their suffixes."""

    def saved(self, stem: Path) -> Picture:
        """As `stem`-name.png and .pdf."""
        return embedded(self.caption, write(self.files, stem.with_name(f"{stem.name}-{self.name}")))


def draw(result: Result, half: int, *, brief: bool = False) -> list[Drawing]:
    """Half 0 or half 1 of a study's figures."""
    plans, drawings = list(_plans(result)), []
    if brief:  # One of many, in a sweep.
        plans = [plan for plan in plans if plan[0].endswith(("density", "distances"))][-2:]
    middle = len(plans) // 2
    for suffix, caption, plot in plans[middle:] if half else plans[:middle]:
        figure = Figure(COLUMN, dpi=240, layout="constrained")
        plot(figure.add_subplot())
        drawings.append(Drawing(suffix, caption, rendered(figure)))
    return drawings


def _plans(result: Result) -> Iterator[tuple[str, str, Callable[[Axes], Axes]]]:
    """Each picture's name, its caption and how to draw it.

    The first check shows the limit's law. If another sets a verdict short of agreement, it follows.
    """
    deciding = result.deciding
    lead = deciding if deciding.kind == "marginal" and _spreads(deciding) else result.checks[0]
    yield "density", "Density at the last size, with the limit over it.", partial(density, lead)
    yield "qq", "Q–Q plot: agreement puts the points on the line.", partial(qq, lead)
    yield "distances", "To agree, each band must end below its tolerance.", partial(distances, lead)
    for i, sample in enumerate(result._paths()):
        caption = "The run and the limit share no noise, so compare only the look of their paths."
        yield f"whole-paths-{i}" if i else "paths", caption, partial(paths, sample)
    for i, curve in enumerate(result.courses, 1):
        caption = "The value at each size, on the limit’s curve."
        yield f"course-{i}", caption, partial(course, result, of=curve.name)
    if deciding is not lead and result.verdict != Verdict.AGREES:
        caption = "The check that sets the verdict"
        if not deciding.rungs[-1].mean:
            yield "deciding-density", f"{caption}, at the last size.", partial(density, deciding)
        yield "deciding-distances", f"{caption}, against size.", partial(distances, deciding)
    if result.forecast is not None:
        caption = "The forecast has only means and variances. The run also has a shape, and noise."
        yield "forecast", caption, partial(forecast, result)
    for i, each in enumerate(result.rates, 1):
        yield f"rate-{i}", f"The rate: {each.verdict}.", partial(rate, each)


def _spreads(check: Check) -> bool:
    low, high = check.law.ppf([0.001, 0.999])
    return bool(low < high)


def draw_map(results: dict[Any, Result], parameters: Sequence[str], stem: Path) -> Picture:
    figure = Figure((6.4, 4.2 if len(parameters) > 1 else 2.2), dpi=150, layout="constrained")
    verdict_map(results, figure.add_subplot(), parameters=parameters)
    caption = (
        "A distance of 1 is at the tolerance. To agree, its whole interval must be below that."
    )
    return embedded(caption, save(figure, stem.with_name(f"{stem.name}-map")))


def save(figure: Figure, stem: Path) -> Path:
    """As PDF, and as PNG, whose path is returned."""
    return write(rendered(figure), stem)


def rendered(figure: Figure) -> dict[str, bytes]:
    files = {}
    for suffix, metadata in ((".png", None), (".pdf", {"CreationDate": None})):
        figure.savefig(buffer := io.BytesIO(), format=suffix[1:], metadata=metadata)
        files[suffix] = buffer.getvalue()
        figure.set_layout_engine(None)  # Laying it out again would take as long as drawing it.
    return files


def write(files: Mapping[str, bytes], stem: Path) -> Path:
    for suffix, contents in files.items():
        write_whole(stem.with_name(stem.name + suffix), contents)
    return stem.with_name(f"{stem.name}.png")


def embedded(caption: str, png: Path) -> Picture:
    return Picture(caption, base64.b64encode(png.read_bytes()).decode())


def write_page(path: Path, template: str, **contents: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("limitlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["size"] = text.size
    page = environment.get_template(template).render({"versions": versions()} | contents)
    write_whole(path, page.encode())
