"""Turn a kernel template and its generated definitions into cached machine code.

A template is an ordinary module. Its source is copied, the definitions are appended, and the copy
is named by a hash of everything that it depends on, so Numba's cache cannot go stale. The
copy and its machine code each have a checksum, and one that fails it is made again.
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

from limitcore.errors import InputError
from limitcore.files import read_sealed, sealed, write_whole

_LOCK = threading.RLock()
_KERNELS: dict[tuple[object, ...], Any] = {}
_WRITERS = ("engine", "expressions", "formulas", "tracing", "recording")
"""The folders whose code writes or serves every kernel."""
_PRELUDE = (
    "\n\nfrom limitcore.engine.elementary import *"
    "\nfrom limitcore.engine.lanes import ceil, fabs, floor, gather, inline, rint, spread, sqrt"
    "\nfrom limitcore.engine.lanes import times, trunc, where"
    "\nfrom limitcore.engine.numpy_loops import numpy_loop"
    "\nfrom limitcore.expressions.operations import OPERATIONS\n\n"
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
    entry.
    """
    identity = (template, name, signature, key)
    with _LOCK:
        if identity not in _KERNELS:
            _KERNELS[identity] = _build(identity, definitions)
        return _KERNELS[identity]


def _build(identity: tuple[str, str, object, str], definitions: Callable[[], str]) -> Any:
    import numba

    from limitcore.engine.machine_code import keep_machine_code, require_known_numba

    if numba.config.DISABLE_JIT:
        raise InputError(
            "NUMBA_DISABLE_JIT is set, and limitlab needs Numba's compiler for its random numbers, "
            "even with compiled=False. Unset that environment variable."
        )
    require_known_numba()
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
        function = numba.njit(_nrt=False, **options)(getattr(module, name))
        if cached:
            keep_machine_code(function, Path(path))
        function.compile(signature)
        function.disable_compile()
        return function

    try:
        path = cache_folder() / f"{module.__name__}.py"
        if (source := read_sealed(path)) is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, sealed(path, source := (text + _PRELUDE + definitions()).encode()))
        return load(source.decode(), str(path), cached=True)
    except Exception:  # A read-only or full cache. A fault in the kernel recurs below.
        return load(text + _PRELUDE + definitions(), f"<{template}>", cached=False)


@cache
def folder_digest(folder: Path) -> str:
    """A hash of a folder's modules, for the key of a kernel that they generate."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.rglob("*.py"))))).hexdigest()


@cache
def _engine_digest() -> str:
    import llvmlite
    import numba
    import numpy

    here = Path(__file__).parent
    sources = [folder_digest(here.with_name(name)) for name in _WRITERS]
    versions = (sys.version, llvmlite.__version__, numba.__version__, numpy.__version__)
    return hashlib.sha256(repr((sources, versions)).encode()).hexdigest()
