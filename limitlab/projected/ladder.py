"""Choose an LPSA ladder that ends where the forecast says that the limit holds.

The ladder leaves room for the sampling error of the study's replicas. If the limit is too far out,
it stops where it is still cheap. It also goes beyond the size needed while that costs only seconds,
since a law's shape can settle later than its moments.
"""

import warnings
from collections.abc import Sequence
from functools import cache

import numpy as np

from compare.measures import Tolerance
from compare.verdicts.power import replicas_for_ks
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import route_of
from discrete.projected.route import Route
from limitcore import inputs, text
from limitcore.errors import InputError, LimitWarning
from limitcore.moment_gaps import arrival
from limitlab.schema.base import ChosenSizes
from limits.projected.forecast import gaps_ahead

_FIRST = (100, 1000, 10_000)
_AFFORDABLE, _CHEAP = 1e11, 3e9
"""Work, as a quadratic's steps × replicas × numbers of state."""
_WORK_A_SECOND = 1e9
"""On one core, roughly."""
_LEAST_ROOM, _ROOM_OUTSIDE = 0.15, 0.85
"""Shares of the tolerance. The distance from a support has hardly any sampling error."""
_CANDIDATES = [m * 10**k for k in range(4, 15) for m in (1, 2, 5)] + [inputs.LARGEST_SIZE]


def choose_sizes(setup: LPSASetup, replicas: int, tolerance: Tolerance, method: str) -> ChosenSizes:
    @cache
    def route(*sizes: int) -> Route | None:
        try:
            return route_of(setup, np.array(sizes), replicas, method)
        except InputError:
            return None

    def work(*sizes: int) -> float:
        return found.cost * replicas * setup.problem.dim if (found := route(*sizes)) else np.inf

    def ending_at(last: int) -> tuple[int, ...]:
        return tuple(sorted({*_FIRST, last}))

    needed, cheap = _size_needed(setup, replicas, tolerance), max(_CHEAP, 1.5 * work(*_FIRST))
    enough = [n for n in _CANDIDATES if n >= needed]
    holds = min(enough, key=lambda n: work(*ending_at(n)), default=0)
    if holds and work(*ending_at(holds)) <= max(_AFFORDABLE, cheap):
        words = f"By the forecast, a run should agree from n = {text.size(enough[0])} on."
    elif holds:
        words = f"To agree would take n = {text.size(holds)}, and {_duration(work(holds))}."
        holds = 0
    else:
        words = f"By the forecast, a run would not agree even at n = {text.size(_CANDIDATES[-1])}."
    # The forecast knows only two moments, so a ladder goes on while that costs little.
    last = max(holds, _FIRST[-1], *(n for n in _CANDIDATES if work(*ending_at(n)) <= cheap), 0)
    sizes, middle = ending_at(last), 10 ** round(np.log10(_FIRST[-1] * float(last)) / 2)
    for n in (*enough[:1], middle):
        if 10 * _FIRST[-1] <= n <= last / 10 and work(*_FIRST, n, last) <= 1.5 * work(*sizes):
            sizes = (_FIRST[0], _FIRST[-1], n, last)
            break
    taken = route(*sizes) or route_of(setup, np.array(sizes), replicas, method)
    note = f"The ladder is n = {_listed(sizes)}. {words} {_cost(taken, replicas, work(*sizes))}"
    return ChosenSizes(sizes, note)


def _size_needed(setup: LPSASetup, replicas: int, tolerance: Tolerance) -> float:
    """Where the forecast's gaps leave room for a sample's own error and its interval."""
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        sizes, gaps = gaps_ahead(setup.problem, setup.schedule, setup.x0)
    room = max(1 - 0.8 * np.sqrt(replicas_for_ks(tolerance) / replicas), _LEAST_ROOM)
    shares = np.maximum(gaps.ks / tolerance.ks, gaps.w1 / tolerance.w1) / room
    shares = np.maximum(shares, gaps.outside / (_ROOM_OUTSIDE * tolerance.w1))
    return arrival(sizes, shares) or np.inf


def _cost(route: Route, replicas: int, work: float) -> str:
    counts = {"steps": route.steps, "leaps": route.leaps}
    taken = " and ".join(f"{text.amount(n)} {what}" for what, n in counts.items() if n)
    return f"Each of {replicas:,} replicas takes {taken}: {_duration(work)}."


def _duration(work: float) -> str:
    if np.isinf(work):
        return "more steps than a run may have"
    return f"{text.duration(work / _WORK_A_SECOND)} of one core"


def _listed(sizes: Sequence[int]) -> str:
    return "; ".join(map(text.size, sizes))
