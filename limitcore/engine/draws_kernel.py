"""Kernel template: hand the engine's random numbers to the NumPy path."""

from typing import Any

from limitcore.engine.draws import exponential_pair, normal_pair, uniform
from limitcore.engine.lanes import rows
from limitcore.engine.streams import EXPONENTIAL, NORMAL


def fill(streams: Any, out: Any, law: int) -> None:
    """`out` is (draws, blocks, lanes), so each draw of all the replicas lies in one piece."""
    for block in range(len(streams)):
        bits = rows(streams, block)
        if law == NORMAL:
            for i in range(0, len(out), 2):
                rows(out, i)[block], rows(out, i + 1)[block] = normal_pair(bits)
        elif law == EXPONENTIAL:
            for i in range(0, len(out), 2):
                rows(out, i)[block], rows(out, i + 1)[block] = exponential_pair(bits)
        else:
            for i in range(len(out)):
                rows(out, i)[block] = uniform(bits)
