"""How a subcommand ends: its exit status, and an error or a warning in place of a traceback."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import typer

from limitlab import terminal

DISAGREES, BAD_INPUT, CRASHED, INTERRUPTED = 1, 2, 3, 130


def exit_by(verdicts: set[str], *, strict: bool) -> None:
    if "disagrees" in verdicts or (strict and verdicts != {"agrees"}):
        raise typer.Exit(DISAGREES)


def leave_at_once() -> None:
    """After Ctrl-C, Python would wait for a thread that is still compiling or connecting."""
    from limitcore.engine import waiting

    if waiting.left_behind():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(INTERRUPTED)


def refuse(message: str) -> NoReturn:
    terminal.say(f"Error: {message}", problem=True)
    raise typer.Exit(BAD_INPUT)


class _Notes(logging.Handler):
    """It shows where earlier results went. Standard output may be JSON, so this goes beside it."""

    def emit(self, record: logging.LogRecord) -> None:
        terminal.say(f"Note: {record.getMessage()}", problem=True)


@contextmanager
def guarded() -> Iterator[None]:
    # Installed over ours, the other package replaces __init__.py and leaves the other files.
    origin = (spec := find_spec("limits")) and spec.origin
    if not origin or b"lpsa_limit" not in Path(origin).read_bytes():
        refuse(
            f"`import limits` finds {origin}, which is not limitlab's. PyPI has an unrelated "
            "rate-limiting package of that name. Install limitlab in an environment of its own."
        )
    from limitcore.errors import InputError, LimitWarning

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (said := str(message)) not in shown:
            shown.add(said)
            terminal.say(f"Warning: {said}", problem=True)

    shown: set[str] = set()
    notices = logging.getLogger("limitlab")
    notices.addHandler(notes := _Notes())
    try:
        with warnings.catch_warnings(action="always", category=LimitWarning):
            warnings.showwarning = show
            yield
    except InputError as error:
        refuse(str(error))
    except BrokenPipeError:  # The reader of the output has gone, as after `| head`.
        raise
    except OSError as error:
        refuse(
            f"{error}. Check that the folder is writable and has room, or choose another --out. "
            "The same command keeps the work that is done."
        )
    except MemoryError:
        refuse("The study does not fit in memory. Use fewer replicas or sizes.")
    finally:
        notices.removeHandler(notes)
