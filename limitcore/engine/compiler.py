"""Turn a kernel template and its generated definitions into cached machine code.

A template is an ordinary module. Its source is copied, the definitions are appended, and the copy
is named by a hash of everything that it depends on, so Numba's cache cannot go stale.
"""

import hashlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from limitcore.files import write_whole

_LOCK = threading.RLock()
_KERNELS: dict[tuple[object, ...], Any] = {}
_PRELUDE = (
    "\n\nfrom limitcore.engine.elementary import *"
    "\nfrom limitcore.engine.lanes import inline, spread, where\n\n"
)


def cache_folder() -> Path:
    if chosen := os.environ.get("LIMITLAB_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "limitlab"


def kernel(
    template: str,
    name: str,
    signature: str | tuple[object, ...],
    *,
    key: str = "",
    definitions: Callable[[], str] = str,
) -> Any:
    """The function `name` of the module `template`, compiled for `signature`.

    `key` must determine what `definitions` returns. That is called only when the cache has no
    entry, so a cache hit does not import SymPy.
    """
    identity = (template, name, signature, key)
    with _LOCK:
        if identity not in _KERNELS:
            _KERNELS[identity] = _build(identity, definitions)
        return _KERNELS[identity]


def _build(identity: tuple[str, str, object, str], definitions: Callable[[], str]) -> Any:
    import numba

    template, name, signature, _ = identity
    spec = importlib.util.find_spec(template)
    assert spec is not None
    text = Path(str(spec.origin)).read_text(encoding="utf-8")
    # A template may import the other kernel modules of its package.
    others = [p.read_bytes() for p in sorted(Path(str(spec.origin)).parent.glob("*_kernel.py"))]
    digest = hashlib.sha256(repr((identity, text, others, _engine_digest())).encode()).hexdigest()
    module = ModuleType(f"limitlab_kernel_{digest[:32]}")
    sys.modules[module.__name__] = module  # Numba looks the module up when it loads the cache.

    def load(source: str, path: str, *, cached: bool) -> Any:
        module.__file__ = path
        exec(compile(source, path, "exec"), module.__dict__)
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        # No kernel allocates, so none needs Numba to count references to its arrays.
        return numba.njit([signature], cache=cached, _nrt=False, **options)(getattr(module, name))

    try:
        path = cache_folder() / f"{module.__name__}.py"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, (text + _PRELUDE + definitions()).encode())
        return load(path.read_text(encoding="utf-8"), str(path), cached=True)
    except Exception:  # A read-only, full or damaged cache. A fault in the kernel recurs below.
        return load(text + _PRELUDE + definitions(), f"<{template}>", cached=False)


@cache
def folder_digest(folder: Path) -> str:
    """A hash of a folder's modules, for the key of a kernel that they generate."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))).hexdigest()


@cache
def _engine_digest() -> str:
    import numba
    import numpy

    here = Path(__file__).parent
    sources = folder_digest(here), folder_digest(here.with_name("formulas"))
    versions = (sys.version, numba.__version__, numpy.__version__)
    return hashlib.sha256(repr((sources, versions)).encode()).hexdigest()
