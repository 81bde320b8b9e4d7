"""Render figures to files, and templates to a self-contained page."""

import base64
import gc
import io
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from compare.results import Result
from figures.style import COLUMN
from figures.sweeps import verdict_map
from limitcore import text
from limitcore.files import write_whole
from limitlab.report import plots, typesetting
from limitlab.store.results_json import versions

_TRUETYPE = {"pdf.fonttype": 42, "ps.fonttype": 42}
"""Conferences refuse the Type 3 fonts that Matplotlib embeds by default."""
_SETTINGS_LOCK = threading.RLock()


@contextmanager
def own_settings() -> Iterator[None]:
    """Use Matplotlib's defaults, whatever the user has set, and then put theirs back.

    A figure reads the settings when it is built and again when it is saved, so both need this. The
    settings belong to the whole process. Two threads that swapped them at once would each put back
    the other's, so they take turns. Styles leave the backend alone.
    """
    with _SETTINGS_LOCK, matplotlib.style.context(["default", _TRUETYPE]):
        yield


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


@own_settings()
def draw(result: Result, half: int, *, brief: bool = False) -> list[Drawing]:
    """Half 0 or half 1 of a study's figures. The one that shows the verdict comes first."""
    chosen, drawings = plots.of(result, brief=brief), []
    middle = (len(chosen) + 1) // 2
    for suffix, caption, plot in chosen[middle:] if half else chosen[:middle]:
        figure = Figure(COLUMN, dpi=240, layout="constrained")
        plot(figure.add_subplot())
        drawings.append(Drawing(suffix, caption, rendered(figure)))
    return drawings


@own_settings()
def draw_map(results: dict[Any, Result], parameters: Sequence[str], stem: Path) -> Picture:
    figure = Figure((5.5, 3.4 if len(parameters) > 1 else 1.8), dpi=200, layout="constrained")
    verdict_map(results, figure.add_subplot(), parameters=parameters)
    caption = (
        "A distance of 1 is at the tolerance. To agree, its whole interval must be below that."
    )
    return embedded(caption, save(figure, stem.with_name(f"{stem.name}-map")))


def save(figure: Figure, stem: Path) -> Path:
    """As PDF, and as PNG, whose path is returned."""
    return write(rendered(figure), stem)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Embedding a font makes so many objects that collecting them takes a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@own_settings()
@_uncollected()
def rendered(figure: Figure) -> dict[str, bytes]:
    if engine := figure.get_layout_engine():  # Otherwise each file would cost a trial drawing.
        FigureCanvasAgg(figure)
        engine.execute(figure)
        figure.set_layout_engine(None)
    files = {}
    for suffix, metadata in ((".png", None), (".pdf", {"CreationDate": None})):
        figure.savefig(buffer := io.BytesIO(), format=suffix[1:], metadata=metadata)
        files[suffix] = buffer.getvalue()
    return files


def write(files: Mapping[str, bytes], stem: Path) -> Path:
    for suffix, contents in files.items():
        write_whole(stem.with_name(stem.name + suffix), contents)
    return stem.with_name(f"{stem.name}.png")


def embedded(caption: str, png: Path) -> Picture:
    return Picture(caption, base64.b64encode(png.read_bytes()).decode())


def write_page(path: Path, template: str, **contents: object) -> None:
    page = _templates().get_template(template).render({"versions": versions()} | contents)
    write_whole(path, page.encode())


@cache
def _templates() -> jinja2.Environment:
    """Make the one environment, which compiles each template once."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("limitlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"size": text.size, "typeset": typesetting.typeset}
    return environment
