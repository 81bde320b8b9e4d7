"""What the command shows: messages, tables and progress bars. Users' text is never markup."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

QUIET_SECONDS = 3.0
_COLOURS = {
    "agrees": "green",
    "approaching": "cyan",
    "inconclusive": "yellow",
    "disagrees": "bold red",
}


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def say(message: str, *, problem: bool = False) -> None:
    Console(stderr=problem).print(Text(_printable(message)), soft_wrap=True)


def heading(title: str) -> None:
    Console().print(Text(f"\n{_printable(title)}", "bold"), soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold", no_wrap=name == "Verdict")
    for row in rows:
        table.add_row(*(Text(_printable(cell), _COLOURS.get(cell, "")) for cell in row))
    Console().print(table)


@contextmanager
def spinner(first: str = "Reading the study") -> Iterator[Callable[[str], None]]:
    """What is being done, and for how long. A log or a pipe gets a line every few seconds."""
    console, said = Console(stderr=True), time.monotonic()
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    live = console.is_interactive
    with Progress(*columns, console=console, transient=True, disable=not live) as shown:
        task = shown.add_task(first, total=None)

        def doing(stage: str) -> None:
            nonlocal said
            shown.update(task, description=stage)
            if not live and time.monotonic() - said > QUIET_SECONDS:
                said = time.monotonic()
                say(stage, problem=True)

        yield doing


@contextmanager
def progress_bars(names: Sequence[str], *, quiet: bool) -> Iterator[Callable[[int, float], None]]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), disable=quiet) as bars:
        tasks = [bars.add_task(_printable(name), total=1.0, start=False) for name in names]

        def update(index: int, share: float) -> None:
            bars.start_task(tasks[index])
            bars.update(tasks[index], completed=share)

        yield update
