"""One writer at a time in an output folder."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from limitcore.errors import InputError, LimitWarning
from limitlab.store.ownership import PRIVATE

_NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL}


@contextmanager
def held(out: Path, patience: float) -> Iterator[None]:
    """The system lifts the lock when its process ends, however that comes.

    Its file is never deleted. Two later runs could otherwise each lock a file of that name.
    """
    native = FileLock(out / PRIVATE / "lock", fallback_to_soft=False, preserve_lock_file=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(native.acquire(timeout=patience))
        except Timeout:
            raise InputError(
                f"Another limitlab is writing to {out}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            stack.enter_context(_marked(out, patience))
        yield


@contextmanager
def _marked(out: Path, patience: float) -> Iterator[None]:
    """Some network file systems have no locks. There, a file marks the folder as taken."""
    marker, cause = out / PRIVATE / "taken", f"The file system of {out} has no locks (flock)"
    try:
        # It takes a moment to clear a dead run's mark.
        acquired = SoftFileLock(marker).acquire(timeout=max(patience, 0.1))
    except Timeout:
        raise InputError(
            f"{cause}, and {marker} says that another limitlab is writing there. Wait for it, or "
            "choose another --out. If that run was killed, delete the file."
        ) from None
    with acquired:
        message = f"{cause}, so the file {marker} keeps other runs out until this one ends."
        warnings.warn(message, LimitWarning, stacklevel=1)
        yield
