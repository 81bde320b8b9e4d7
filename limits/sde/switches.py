"""The times at which a coefficient switches from one value to another. Steps end there."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from limitcore.curves import bisected
from limitcore.formulas.formula import CHOICES, Tree, evaluate, variables_in
from limitcore.inputs import Array
from limits.sde.callables import Time
from limits.sde.terms import Terms

STEPS = {"sign", "floor", *CHOICES}
"""The operations whose value can jump."""
_SCANNED = 16_381, 2**22
_HAIR = 1e-12


def within(t: Time, h: Time) -> tuple[Any, Any]:
    """The ends of a step, a hair inside it, where a coefficient has that step's own value."""
    hair = _HAIR * (h + abs(t))  # type: ignore[operator]  # `abs` loses the union's type.
    return t + hair, t + h - hair


def switch_times(terms: Terms, t0: float, saves: Array, dt: float) -> Array:
    """Those that lie between the start and the last save, and are not saves themselves.

    Two that are less than a quarter of a step apart may be missed.
    """
    count = int(np.clip(4 * (saves[-1] - t0) / dt, *_SCANNED)) | 1
    trees = (tree for term in terms for tree in term.trees)
    times, found = np.linspace(t0, saves[-1], count), [np.empty(0)]
    for tree in {each for whole in trees for each in _switches(whole, terms)}:
        found.append(_changes(tree, terms, times))
    switches, ends = np.sort(np.concatenate(found)), np.append(t0, saves)
    after = np.searchsorted(ends, switches).clip(1, len(saves))
    room = np.minimum(ends[after] - switches, switches - ends[after - 1])
    room = np.minimum(room, np.diff(switches, prepend=t0))
    return switches[room > _HAIR / 2 * np.abs(switches) + 1e-15 * (saves[-1] - t0)]


def _changes(condition: Tree, terms: Terms, times: Array) -> Array:
    def at(t: Array) -> Array:
        return evaluate(condition, {**terms.parameters, "t": t})

    values = np.nan_to_num(at(times))
    before = np.flatnonzero(np.diff(values))
    return bisected(lambda t: at(t) == values[before], times[before], times[before + 1], 60)[1]


def _switches(tree: Tree, terms: Terms) -> Iterator[Tree]:
    if isinstance(tree, tuple):
        if (condition := _condition(tree, terms)) is not None:
            yield condition
        for operand in tree[1:]:
            yield from _switches(operand, terms)


def _condition(tree: tuple[Tree, ...], terms: Terms) -> Tree | None:
    """What decides a step's value, if time alone does."""
    if tree[0] not in STEPS:
        return None
    found = (*tree[:3], 1.0, 0.0) if tree[0] in CHOICES else tree
    return found if variables_in(found) - set(terms.parameters) == {"t"} else None
