"""Kernel template: Gillespie's method for one replica at a time, among many transitions.

After a jump, only the rates that read a changed count are computed again (Gibson and Bruck, 2000).
The rates are the leaves of a tree, in which each node is the sum of its `FAN` children. So choosing
a transition and updating a rate each take a few nodes.
"""

import math
from typing import Any

from limitcore.engine import LANES
from limitcore.engine.draws import lone_uniform
from limitcore.engine.jumps import LEAST_RATE
from limitcore.engine.lanes import inline

FAN = 8
VARYING = False
# Generated. Each takes (form, x, species, i, constants, j, N, t, end), where the transition's own
# species begin at i, and its constants at j.
rate_of: Any = None
ceiling_of: Any = None


@inline
def checked_rate(k: int, x: Any, tables: Any, numbers: Any, t: float) -> float:
    """Give a transition's rate, or NaN if that is negative or would make a count so."""
    places, species, constants, changed, amounts = tables[:5]
    size, typical = numbers
    form, i, j, first = places[k, 0], places[k, 1], places[k, 2], places[k, 3]
    rate = rate_of(form, x, species, i, constants, j, size, t, t)
    least = rate
    for entry in range(first, places[k + 1, 3]):
        if x[changed[entry]] + amounts[entry] < 0:
            least = -abs(rate)
    if not least >= LEAST_RATE * typical:
        return math.nan
    return rate if rate > 0 else 0.0


@inline
def leaf_of(k: int, x: Any, tables: Any, numbers: Any, t: float, end: float) -> float:
    """Give the rate at which a transition is proposed from now until the end of the step."""
    rate = checked_rate(k, x, tables, numbers, t)
    if VARYING and rate >= 0:
        places, species, constants = tables[:3]
        form, i, j = places[k, 0], places[k, 1], places[k, 2]
        rate = ceiling_of(form, x, species, i, constants, j, numbers[0], t, end)
        return 0.0 if rate < 0 else rate
    return rate


@inline
def sum_of_children(tree: Any, node: int) -> float:
    c = FAN * node + 1
    early = (tree[c] + tree[c + 1]) + (tree[c + 2] + tree[c + 3])
    return early + ((tree[c + 4] + tree[c + 5]) + (tree[c + 6] + tree[c + 7]))


@inline
def chosen_leaf(tree: Any, first_leaf: int, value: float) -> tuple[int, float]:
    """Find the leaf whose stretch of the running sum holds the value, and the place within it."""
    node = 0
    while node < first_leaf:
        node = FAN * node + 1
        passed, running, before = 0, 0.0, 0.0
        for child in range(FAN - 1):
            running += tree[node + child]
            passed += running <= value
            before = running if running <= value else before
        node += passed
        value -= before
    return node, value


@inline
def take(k: int, x: Any, tables: Any, numbers: Any, tree: Any, first_leaf: int, span: Any) -> None:
    """Make transition k, and renew the rates that it affects."""
    places, _, _, changed, amounts, starts, readers = tables
    for entry in range(places[k, 3], places[k + 1, 3]):
        x[changed[entry]] += amounts[entry]
    for entry in range(places[k, 3], places[k + 1, 3]):
        for reader in range(starts[changed[entry]], starts[changed[entry] + 1]):
            node = first_leaf + readers[reader]
            tree[node] = leaf_of(readers[reader], x, tables, numbers, span[0], span[1])
            while node > 0:
                node = (node - 1) // FAN
                tree[node] = sum_of_children(tree, node)


def one_by_one(
    streams: Any, state: Any, tables: Any, numbers: Any, tree: Any, t: float, h: float, most: int
) -> int:
    """Take each replica through the time h. Its row has its counts, its clock and its time.

    It stops at a replica that needs over `most` jumps or meets a rate that cannot be used, and
    gives that replica's number. The root of the tree then holds its total rate.
    """
    dim, count, first_leaf = state.shape[1] - 2, len(tables[0]) - 1, (len(tree) - 1) // FAN
    for replica in range(len(state)):
        x = state[replica]
        clock, now, left = x[dim], x[dim + 1], most
        if now == h:
            continue
        bits = streams[replica // LANES, :, replica % LANES]
        words = bits[0], bits[1], bits[2], bits[3]
        for k in range(count):
            tree[first_leaf + k] = leaf_of(k, x, tables, numbers, t + now, t + h)
        for node in range(first_leaf - 1, -1, -1):
            tree[node] = sum_of_children(tree, node)
        while left > 0 and tree[0] < math.inf:
            total = numbers[0] * tree[0]
            if not clock < total * (h - now):
                clock, now = clock - total * (h - now), h
                break
            now += clock / total
            words, fresh = lone_uniform(words)
            words, choice = lone_uniform(words)
            clock, left = -math.log(fresh), left - 1
            node, value = chosen_leaf(tree, first_leaf, choice * tree[0])
            rate = tree[node]
            if VARYING and rate > 0:
                rate = checked_rate(node - first_leaf, x, tables, numbers, t + now)
                tree[0] += 0 * rate  # A NaN ends the loop.
            if value < rate:
                take(node - first_leaf, x, tables, numbers, tree, first_leaf, (t + now, t + h))
        x[dim], x[dim + 1] = clock, now
        bits[0], bits[1], bits[2], bits[3] = words
        if now < h:
            return replica
    return -1
