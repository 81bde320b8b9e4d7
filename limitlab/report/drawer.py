"""A second process that draws, while the command simulates or draws the other figures."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, suppress
from importlib import import_module

from limitcore.engine import waiting
from limitlab import workers
from limitlab.report.pages import Drawing

Piece = Callable[[], list[Drawing]]
"""It draws some of a study's figures, in either process."""

_PATIENCE = 2.0
"""Seconds. A process that takes longer over one piece is short of a core."""


class Drawer:
    """The second process takes the pieces from the first on, and this one from the last back."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._pool: Executor | None = None
        self._tasks: list[Future[list[Drawing]]] = []

    def start(self, module: str) -> None:
        """The process begins by importing the module of the pieces."""
        if self._pool is None:
            self._pool = self._stack.enter_context(workers.processes(1, yielding=True))
            self._pool.submit(_load, module)

    def offer(self, pieces: Sequence[Piece]) -> None:
        """`pieces` are all so far. What the second process leaves is drawn in `finish`."""
        if self._pool is not None:
            with suppress(BrokenExecutor):
                for piece in pieces[len(self._tasks) :]:
                    self._tasks.append(self._pool.submit(piece))

    def finish(self, pieces: Sequence[Piece]) -> list[list[Drawing]]:
        return [self._taken(i) or pieces[i]() for i in reversed(range(len(pieces)))][::-1]

    def _taken(self, index: int) -> list[Drawing] | None:
        if index >= len(self._tasks):
            return None
        task = self._tasks[index]
        if index == 0 or self._tasks[index - 1].done():
            waiting.until_done([task], _PATIENCE)
        return task.result() if task.done() and not task.exception() else None


def _load(module: str) -> None:
    import_module(module)
