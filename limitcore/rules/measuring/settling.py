"""Find how many steps a rule's memory takes to forget its past, with x held still."""

import math
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.pinned import TINY_ETA, Pinned

_LONGEST = {True: 49_152, False: 6_144}
"""Of the trial lag, compiled or not. It is enough for a decay rate of 0.9999, or of 0.999."""
_NUMBERS = 2**21
_Z = 5.0
"""Standard errors by which a correlation or a change must exceed 0. Many are tested at once."""
_FAR_AHEAD = 720_720
"""A multiple of 1 to 16, so that a counter's short cycles keep their phase."""
_LONGEST_CYCLE = {True: 1024, False: 128}
_SHORT_CYCLE, _MOST_COLUMNS = 32, 64


def settled(pinned: Pinned, x: Array) -> Pinned:
    """Double a lag until every entry of the memory is stationary, and uncorrelated over it.

    An entry that never gets there, such as a counter, does no harm once the direction ignores it.
    """
    layout = pinned.program.layout
    if not layout.memory:
        return pinned
    period = _period(pinned, x)
    lag, row = math.lcm(period, 6), layout.row(x)
    replicas = int(
        np.clip(_NUMBERS // layout.width, 256, 4096 if pinned.program.compiled else 2048)
    )
    while True:
        states = pinned.states(row, [lag, 2 * lag, 3 * lag], replicas, "settling")
        memories = states[..., layout.remembered]
        restless = _is_drifting(row[layout.remembered], memories) | _is_correlated(memories)
        if not restless.any() or not _matters(pinned, states, restless, lag):
            return pinned.with_window(2 * lag, period)
        if (lag := 2 * lag) > _LONGEST[pinned.program.compiled]:
            _refuse(pinned, x, restless, lag // 2)


def _is_drifting(start: Array, memories: Array) -> NDArray[np.bool_]:
    """In its level or its spread. A change that is tiny beside the way that it has come is none."""
    later = memories[:, 1:]
    features = np.stack([later, np.abs(later - np.median(later, axis=(0, 1)))])
    changes = features[:, :, 1] - features[:, :, 0]
    chance = _Z * changes.std(axis=1) / np.sqrt(len(memories))
    slack = 1e-4 * np.abs(later[:, 0] - start).mean(axis=0) + 1e-13 * np.abs(start)
    return (np.abs(changes.mean(axis=1)) > chance + slack).any(axis=0)


def _is_correlated(memories: Array) -> NDArray[np.bool_]:
    """With any entry's value a lag later, by ranks."""
    from scipy.stats import rankdata

    later = memories[:, 1:]
    varies = np.ptp(later, axis=0) > 1e-12 * np.abs(later).max(axis=0)
    ranks = (rankdata(later, axis=0) - (len(later) + 1) / 2) * varies
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-300)
    before, after = ranks[:, 0], ranks[:, 1]
    few = before.shape[1] <= _MOST_COLUMNS
    found = np.abs(before.T @ after).max(axis=1) if few else np.abs(np.sum(before * after, axis=0))
    return np.asarray(found > _Z / np.sqrt(len(later)))


def _matters(pinned: Pinned, states: Array, restless: NDArray[np.bool_], lag: int) -> bool:
    """Whether the direction changes if those entries are another replica's, and far further on."""
    columns, dim = pinned.dim + np.flatnonzero(restless), pinned.dim
    now = states[:256, -1].copy()
    now[:, -dim:] = 0
    changed, gone = now.copy(), (states[:256, -1] - states[:256, 0])[:, columns]
    changed[:, columns] = np.roll(now[:, columns], 1, axis=0) + _FAR_AHEAD * gone
    try:
        usual, other = (
            pinned.states(start, [1, lag], len(now), "influence", slice(-dim, None))
            for start in (now, changed)
        )
    except InputError:  # Such values are not even in its tables.
        return True
    gaps, sizes = (np.abs(each).mean(axis=0) for each in (usual - other, usual))
    return bool((gaps > 1e-5 * sizes).any())


def _period(pinned: Pinned, x: Array) -> int:
    """Of the replicas' mean memory and direction, as when coordinates or clients take turns."""
    layout = pinned.program.layout
    later = pinned.states(layout.row(x), [16], 64, "cycles", layout.remembered)
    # A long cycle needs a counter, which all replicas share.
    counted = (np.ptp(later, axis=0) == 0).any()
    longest = _LONGEST_CYCLE[pinned.program.compiled] if counted else _SHORT_CYCLE
    steps, first = range(longest, 4 * longest + 2), max(layout.width - _MOST_COLUMNS, layout.dim)
    paths = pinned.states(layout.row(x), steps, 64, "cycles", slice(first, None))
    sums = min(layout.dim, paths.shape[2])
    paths = np.concatenate([paths[:, 1:, :-sums], np.diff(paths[..., -sums:], axis=1)], axis=2)
    means = paths.mean(axis=0)
    noise = 6 * paths.var(axis=0).mean(axis=0) / len(paths) + 1e-18 * (means**2).mean(axis=0)

    def bending(p: int) -> Array:
        """Second differences, which a steady trend does not have."""
        return np.mean((means[2 * p :] - 2 * means[p:-p] + means[: -2 * p]) ** 2, axis=0)

    if not (cyclic := bending(1) > 3 * noise).any():
        return 1
    level = (1e-3 * bending(1) + 1.3 * noise)[cyclic]
    return next((p for p in range(2, longest + 1) if (bending(p)[cyclic] <= level).all()), 1)


def _refuse(pinned: Pinned, x: Array, restless: NDArray[np.bool_], lag: int) -> NoReturn:
    layout = pinned.program.layout
    owners = np.repeat([*map(str, layout.memory)], [each.size for each in layout.memory.values()])
    names = " and ".join(map(repr, dict.fromkeys(owners[restless].tolist())))

    def changes(eta: float) -> Array:
        stops = [lag, 2 * lag, 3 * lag]
        memories = pinned.states(layout.row(x), stops, 64, "settling", layout.remembered, eta)
        return np.diff(memories[..., restless], axis=1)

    usual, slower = changes(TINY_ETA), changes(TINY_ETA / 100)
    if not usual.any():
        cause = "keeps the value that it first took, which differs from one replica to the next"
        remedy = "A Markov chain must be able to reach all its states."
    elif np.abs(slower).mean() < np.abs(usual).mean() / 10:
        cause = "moves at the rate η"
        remedy = "Make it a coordinate of x."
    elif ((usual[:, 0] * usual[:, 1] > 0).mean(axis=0) > 0.95).any() and (
        np.abs(usual[:, 1]).mean() > np.abs(usual[:, 0]).mean() / 2
    ):
        cause = f"is still growing after {3 * lag:,} steps, as a count or a sum does"
        remedy = (
            "Make its running average a coordinate of x, with steps 1/n in a list of schedules. "
            "The manual does that for counts of visits and for AdaGrad. A function of the step's "
            "number alone belongs in the schedule."
        )
    else:
        cause = f"has not forgotten its past after {3 * lag:,} steps"
        remedy = (
            "Let it forget sooner, or make it a coordinate of x if it should move at the rate η."
        )
    raise InputError(
        f"The memory does not settle: with x held still at {text.numbers(x)}, {names} {cause}, and "
        f"the direction depends on it. So there is no mean field to measure. {remedy}"
    )
