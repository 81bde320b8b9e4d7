"""Further processes, for work such as drawing that Python does on one core."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager


@contextmanager
def processes(count: int, *, yielding: bool = False) -> Iterator[Executor]:
    """They start with their first task, and are ended with the block, whatever they are doing.

    `yielding` ones take only the time that nothing else wants, where the system allows that.
    """
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, timeout=60, initializer=_prepare, initargs=(yielding,))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _prepare(yielding: bool) -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's to answer.
    if yielding and hasattr(os, "nice"):
        os.nice(19)
