"""Kernel template: the gradient of a bridge's Ψ. It adds to `forces`."""

from typing import Any

from limitcore.engine.lanes import rows
from limitcore.engine.sine import transform, transposed

slopes: Any = None  # Generated: (path, table, r) ↦ Ψ's derivatives in the path's rows for point r.


def force(
    state: Any, forces: Any, work: Any, table: Any, picks: Any, weights: Any, turns: Any
) -> None:
    path = rows(work, 0)
    for block in range(len(state)):
        transform(rows(state, block), path, picks, weights, turns)
        for r in range(len(table)):
            found = slopes(path, table, r)
            for component in range(len(found)):
                path[component * len(table) + r] = found[component]
        transposed(path, rows(forces, block), picks, weights, turns)
