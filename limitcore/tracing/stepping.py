"""Take a traced step on lanes, and hold its kernel against the function that it came from."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

import numpy as np

from limitcore.engine import LANES
from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS, Source, Streams
from limitcore.engine.walk import LONGEST_CHUNK
from limitcore.expressions.evaluation import evaluate_all
from limitcore.inputs import Array
from limitcore.tracing.generators import Replay
from limitcore.tracing.step import Step, StepFunction, rows_of
from limitcore.tracing.trace import Untraceable

Numbers = Callable[[np.ndarray], Mapping[str, Array]]
"""From some step counts n = 1, 2, …, to those steps' own numbers by name."""

_SIGNATURE = (
    f"int64({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, float64[::1], float64[::1], int64, "
    "float64[:, ::1])"
)
_MOST_SCOUTS, _SCOUTING_SHARE, _FREE_WORK = 256, 1 / 64, 2**20
"""The replicas that go ahead of a run, and the share of its work that they may take. In a short run
they may take so many steps of one replica."""
_MOST_SCOUTING = 2**27
"""Steps of one replica. Scouts report no progress, so a run cannot be stopped while they go."""
_MOST_VISITS, _WORK_FOR_A_VISIT = 8, 2**23


class Mismatch(Untraceable):
    """The function and its kernel took different steps from one state, with the same noise."""


class Lanes:
    """A group of replicas whose steps a kernel takes. A guard that fails raises `Untraceable`."""

    def __init__(self, step: Step, rows: Array, streams: Streams, *, checked: bool = False) -> None:
        """`rows` is one state for all, or one for each. If `checked`, all the draws are kept."""
        self._step = step
        self._streams = streams
        self._require_in_range(rows)
        self._state = streams.pack(rows)
        self._paired = streams.allocate(2 * step.pairs)
        self._scratch = (streams.allocate if checked else streams.one_block)(step.scratch)
        self.arrays = [self._state, self._paired]
        code = step.definitions
        template = "limitcore.tracing.step_kernel"
        advance = kernel(template, "advance", _SIGNATURE, key=code, definitions=lambda: code)
        self._advance = partial(
            advance, streams.bits, *self.arrays, self._scratch, step.constants, step.table
        )

    def advance(self, taken: int, count: int, numbers: Mapping[str, Array]) -> None:
        """Take `count` steps with these numbers of their own, after those that it has taken."""
        shared = np.empty((count, len(self._step.shared)))
        floats = {name: np.asarray(values, float) for name, values in numbers.items()}
        for i, column in enumerate(evaluate_all(self._step.shared, floats)):
            shared[:, i] = column
        if not np.isfinite(shared).all():  # Python's own numbers may raise an error there.
            raise Untraceable("a function of the step alone that is infinite or NaN", "")
        if failed := self._advance(taken, shared):
            raise Untraceable(*self._step.failures[failed - 1])

    def rows(self, columns: slice | list[int] = slice(None)) -> Array:
        return self._streams.unpack(self._state[:, columns])

    def set_rows(self, rows: Array) -> None:
        self._state[...] = self._streams.pack(rows)

    def drawn(self) -> Array:
        """Give the numbers that `rng` handed out in a first step, with a row for each replica."""
        both = (self._paired[:, : self._step.pairs], self._scratch)
        return np.hstack([self._streams.unpack(each) for each in both])

    def _require_in_range(self, rows: Array) -> None:
        low, high = self._step.ranges
        whole = np.flatnonzero(np.isfinite(low))
        if ((rows[..., whole] < low[whole]) | (rows[..., whole] > high[whole])).any():
            raise Untraceable("a whole number that starts far from where the steps put it", "")


def scouts_for(replicas: int, most: int) -> int:
    """Give how many of a run's replicas go ahead of it, to check its kernel on their way."""
    return min(replicas, most, int(np.clip(replicas * _SCOUTING_SHARE, LANES, _MOST_SCOUTS)))


def visits_for(replicas: int, scouts: int, steps: int) -> list[int]:
    """Give the step counts at which their states are checked, from early in the run to late."""
    work = replicas * steps
    last = int(min(steps - 1, np.clip(work * _SCOUTING_SHARE, _FREE_WORK, _MOST_SCOUTING) / scouts))
    count = int(np.clip(work / _WORK_FOR_A_VISIT, 1, _MOST_VISITS))
    shares = np.linspace(0, 1, count + 1)[1:] ** 3
    return np.unique(np.rint(shares * max(last, 0))).astype(int).tolist()


def require_match_on_the_way(
    step: Step,
    function: StepFunction,
    numbers: Numbers,
    advance: Callable[[int, int], None],
    rows: Callable[[], Array],
    visits: list[int],
    group: int,
) -> None:
    """Advance the scouts from visit to visit, and check a step from the states that they reach.

    At the last visit they are repeated to the size `group`, which the function would get in NumPy.
    """
    for start, stop in pairwise([0, *visits]):
        for first in range(start, stop, LONGEST_CHUNK):
            with np.errstate(all="ignore"):
                advance(first, min(first + LONGEST_CHUNK, stop))
        states = rows()
        if stop == visits[-1] and group > len(states):
            states = np.resize(states, (group, states.shape[1]))
        require_match(step, function, states, numbers(np.array([stop + 1])))


def require_match(
    step: Step,
    function: StepFunction,
    rows: Array,
    numbers: Mapping[str, Array],
    *,
    may_stop: bool = False,
) -> None:
    """Take one step from these states, by the kernel and by the function, with the same noise.

    With `may_stop` the states are made up, so a guard that fails on them shows nothing.
    """
    rows = rows[~np.isnan(rows).any(axis=1)]
    if not len(rows):
        return
    lanes = Lanes(step, rows, Streams(Source(0, "kernel check"), 0, len(rows)), checked=True)
    own = {name: np.ravel(values)[0].item() for name, values in numbers.items()}
    with np.errstate(all="ignore"):
        try:
            lanes.advance(0, 1, numbers)
        except Untraceable:
            if may_stop:
                return
            raise
        try:
            wanted = rows_of(
                function(step.arrays_of(rows), own, Replay(step.handed, lanes.drawn()))
            )
        except Exception as error:
            raise Mismatch(
                f"a function that fails where its kernel does not ({error})", ""
            ) from None
        if wanted.shape != rows.shape or not _are_close(lanes.rows(), wanted, rows):
            raise Mismatch(
                "a function that behaves otherwise on symbols than on numbers",
                "Avoid tests of types, try, len(x) as a number, and ties that a product of "
                "matrices decides.",
            )


def _are_close(found: Array, wanted: Array, before: Array) -> bool:
    """Allow a share of each change, and the rounding of the largest number in a replica's state."""
    change = np.nan_to_num(np.abs(wanted - before), posinf=0.0)
    sizes = np.nan_to_num(np.abs(wanted), posinf=0.0)
    allowed = 1e-8 * (change + change.mean(axis=0)) + 1e-13 * (1 + sizes.max(axis=1))[:, None]
    same = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
    return bool((same | (np.abs(found - wanted) <= allowed)).all())
