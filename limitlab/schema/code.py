"""Load what a study names as `file.py:name`. Only a user who allows code gets here."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from limitcore import inputs
from limitcore.errors import InputError

_MODULE = "limitlab_study_code"


class Loaded(NamedTuple):
    found: object
    sources: list[bytes]
    """Of the file, and of the modules beside it that it imported."""


def load(reference: str, folder: Path) -> Loaded:
    """The file is run anew each time, and leaves no module behind that an edit could outdate."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f'Code is named as "file.py:name", but this is {inputs.shown(reference)}.')
    if not (path := (folder / file).resolve()).is_file():
        raise InputError(f"There is no file {path}. Give its path from the study file's folder.")
    module, source = ModuleType(_MODULE), path.read_bytes()
    module.__file__ = str(path)
    with _importing_beside(path, module) as neighbours, blamed_on(path.name):
        exec(compile(source, path, "exec"), vars(module))
    if not hasattr(module, name):
        defined = [key for key in vars(module) if not key.startswith("_")]
        raise InputError(f"{path.name} does not define {name}. {inputs.suggestion(name, defined)}")
    return Loaded(getattr(module, name), [source, *map(Path.read_bytes, neighbours)])


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """An error in the user's code is bad input, not a crash of ours."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith(name)
        ]
        place = f" in line {lines[-1]}" if lines else ""
        raise InputError(
            f"{name} failed{place}: {type(error).__name__}: {error}. Correct it."
        ) from error


@contextmanager
def _importing_beside(path: Path, module: ModuleType) -> Iterator[list[Path]]:
    """Once the block ends, the list holds the files of the modules that came from that folder."""
    before, writes, neighbours = set(sys.modules), sys.dont_write_bytecode, list[Path]()
    sys.modules[_MODULE], sys.dont_write_bytecode = module, True
    sys.path.insert(0, str(path.parent))
    try:
        yield neighbours
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = writes
        for name in sorted(set(sys.modules) - before):
            file, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            own = path.parent / top, path.parent / f"{top}.py"
            if name == _MODULE or (file and any(map(Path(file).is_relative_to, own))):
                # A cluster's workers are then sent the code itself, which they could not import.
                del sys.modules[name]
                neighbours += [Path(str(file))]
