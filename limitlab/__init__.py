"""Files in and reports out: readers, study files, the runner and the command."""

from importlib import import_module
from typing import TYPE_CHECKING

from limitlab.constants import VERSION

if TYPE_CHECKING:
    from limitlab.folder import load, save
    from limitlab.readers.data import read_data
    from limitlab.readers.draws import read_draws, read_ladder
    from limitlab.studies.runner import run

__version__ = VERSION
__all__ = ["load", "read_data", "read_draws", "read_ladder", "run", "save"]
_MODULES = {
    "load": "folder",
    "read_data": "readers.data",
    "read_draws": "readers.draws",
    "read_ladder": "readers.draws",
    "run": "studies.runner",
    "save": "folder",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that the command starts at once."""
    if name not in _MODULES:
        raise AttributeError(f"module 'limitlab' has no attribute {name!r}")
    return getattr(import_module(f"limitlab.{_MODULES[name]}"), name)
