"""A rule's functions of one replica, as functions of them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from limitcore.tracing.array import Symbols
from limitcore.tracing.branches import through_branches
from limitcore.tracing.generators import Counting, Place, Traced


@dataclass(frozen=True)
class OneByOne:
    """It calls the function for each replica in turn. On symbols, each takes its own branches."""

    func: Callable[..., Any]

    def __call__(self, x: Any, memory: Mapping[str, Any], eta: Any, rng: Any) -> Any:
        turns = rng.one_by_one(len(x)) if isinstance(rng, Counting) else range(len(x))
        results: list[tuple[Any, dict[str, Any]]] = []
        for i in turns:
            own = partial(self._of_one, x[i], {k: v[i] for k, v in memory.items()}, eta, rng)
            if isinstance(x, Symbols):
                traced = partial(_on_symbols, own, x, list(memory), rng, rng.position)
                step, *kept = through_branches(x.trace, traced)
                results.append((step, dict(zip(memory, kept, strict=True))))
            elif _is_well_formed(result := own(), memory):
                results.append((np.array(result[0]), {k: np.array(result[1][k]) for k in memory}))
            else:
                return result  # The contract's check says what is wrong with it.
        steps, memories = zip(*results, strict=True)
        return np.stack(steps), {k: np.stack([each[k] for each in memories]) for k in memory}

    def _of_one(self, x: Any, memory: Mapping[str, Any], eta: Any, rng: Any) -> Any:
        return self.func(x.copy(), {k: v.copy() for k, v in memory.items()}, eta, rng)


@dataclass(frozen=True)
class RowByRow:
    """The same for a proximal map."""

    func: Callable[..., Any]

    def __call__(self, y: Any, eta: Any) -> Any:
        if not isinstance(y, Symbols):
            return np.array([self.func(row.copy(), eta) for row in y])

        def traced(i: int) -> list[Symbols]:
            return [y.wrapped(self.func(y[i].copy(), eta)).copy()]

        return np.stack([through_branches(y.trace, partial(traced, i))[0] for i in range(len(y))])


def _on_symbols(
    call: Callable[[], Any], like: Symbols, names: list[str], rng: Traced, position: Place
) -> list[Symbols]:
    rng.position = position
    step, memory = call()
    return [like.wrapped(each).copy() for each in (step, *(memory[name] for name in names))]


def _is_well_formed(result: Any, memory: Mapping[str, Any]) -> bool:
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    return is_pair and isinstance(result[1], Mapping) and result[1].keys() == memory.keys()
