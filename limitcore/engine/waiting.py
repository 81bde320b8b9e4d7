"""Waiting in short spells. On Windows, Ctrl-C does not end a wait on a lock."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

SPELL = 0.1
"""Seconds."""
_THREAD_NAME = "limitlab"
_Value = TypeVar("_Value")


def as_completed(tasks: Collection[Future[_Value]]) -> Iterator[Future[_Value]]:
    pending = set(tasks)
    while pending:
        done, pending = wait(pending, SPELL, FIRST_COMPLETED)
        yield from done


def until_done(tasks: Collection[Future[_Value]], seconds: float = math.inf) -> None:
    """Or until so many seconds have passed."""
    end = time.monotonic() + seconds
    while wait(tasks, min(SPELL, max(end - time.monotonic(), 0))).not_done:
        if time.monotonic() >= end:
            return


def threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, _THREAD_NAME)


def result_of(call: Callable[[], _Value]) -> _Value:
    """For a call that waits in long spells. After Ctrl-C it is left to end by itself."""
    pool = threads(1)
    task = pool.submit(call)
    pool.shutdown(wait=False)
    until_done([task])
    return task.result()


def left_behind() -> bool:
    """Whether one of these threads still works, so that Python would wait for it at its exit."""
    return any(thread.name.startswith(_THREAD_NAME) for thread in threading.enumerate())
