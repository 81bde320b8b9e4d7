"""Kernel template: hand the engine's random numbers to the NumPy path."""

from typing import Any

from limitcore.engine.draws import normal_pair, uniform
from limitcore.engine.lanes import rows


def fill(streams: Any, out: Any, normal: bool) -> None:
    for block in range(len(out)):
        bits, z = rows(streams, block), rows(out, block)
        if normal:
            for i in range(0, out.shape[1], 2):
                z[i], z[i + 1] = normal_pair(bits)
        else:
            for i in range(out.shape[1]):
                z[i] = uniform(bits)
