"""A user's sampler that also sums its squared jumps, for `compare.efficiency`.

The sums are part of the state, so they are compiled, checkpointed and sent to workers with it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from discrete.protocol import SizedAlgorithm
from discrete.states import leaves_of
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

Position = Callable[..., ArrayLike]
"""From a sampler's state to all its coordinates."""
_TRIED, _TRIED_STEPS = 16, 4
"""The replicas and the steps on which a position is looked for."""


class _State(NamedTuple):
    own: Any
    squared_jumps: Array
    moves: Array


@dataclass(frozen=True, eq=False)
class _Tallied:
    """The four methods of `sampler`, on a state that also holds the sums."""

    sampler: SizedAlgorithm
    position: Position

    def start(self, size: Any, replicas: int, rng: np.random.Generator) -> _State:
        return _State(self.sampler.start(replicas, rng), np.zeros(replicas), np.zeros(replicas))

    def step(self, state: _State, n: int, size: Any, rng: np.random.Generator) -> _State:
        before = self._coordinates(state.own)
        own = self.sampler.step(state.own, n, rng)
        squared_jump = np.sum((self._coordinates(own) - before) ** 2, axis=1)
        return _State(own, state.squared_jumps + squared_jump, state.moves + (squared_jump > 0))

    def clock(self, n: int, size: Any) -> float:
        return self.sampler.clock(n)

    def rescale(self, state: _State, n: int, size: Any) -> ArrayLike:
        return self.sampler.algorithm.rescale(state.own, n, size)

    def _coordinates(self, own: Any) -> Array:
        """The sum is a new array, which a step in place leaves alone."""
        x = np.add(self.position(own), 0.0)
        return x.reshape(len(x), -1)


def tallied(sampler: SizedAlgorithm, position: Position) -> tuple[SizedAlgorithm, int]:
    """Give a sampler that sums its jumps, and the number of its coordinates."""
    inputs.instance("position", position, Callable, "a function of the state")
    inputs.takes("position", position, "state")
    x = np.asarray(position(sampler.start(_TRIED, np.random.default_rng(0))))
    if x.dtype.kind not in "biuf" or x.shape[:1] != (_TRIED,):
        raise InputError(
            f"position must return real numbers of shape ({_TRIED}, dim) for {_TRIED} replicas, "
            f"but returned {x.dtype} of shape {x.shape}. Return all the sampler's coordinates."
        )
    report = sampler.log_ratio and partial(_of_own_state, sampler.log_ratio)
    summing = SizedAlgorithm(_Tallied(sampler, position), sampler.size, report, _sums)
    return summing, x.size // _TRIED


def found_position(sampler: SizedAlgorithm) -> Position | None:
    """Find the state's array of N coordinates whose first ones `rescale` returns unchanged.

    The sampler's size is its dimension N.
    """
    rng = np.random.default_rng(0)
    state = sampler.start(_TRIED, rng)
    candidates = [
        index
        for index, leaf in enumerate(leaves_of(state))
        if isinstance(leaf, np.ndarray) and leaf.size == _TRIED * (sampler.size or 0)
    ]
    with np.errstate(all="ignore"):
        for n in range(1, _TRIED_STEPS + 1):
            state = sampler.step(state, n, rng)
            shown = sampler.rescale(state, n, _TRIED)
            candidates = [index for index in candidates if _begins_with(state, index, shown)]
    return partial(_leaf, candidates[0]) if candidates else None


def _begins_with(state: Any, index: int, shown: Array) -> bool:
    leaves = leaves_of(state)
    if index >= len(leaves) or np.shape(leaves[index])[:1] != (_TRIED,):
        return False
    return np.array_equal(np.reshape(leaves[index], (_TRIED, -1))[:, : shown.shape[1]], shown)


def _leaf(index: int, state: Any) -> Any:
    return leaves_of(state)[index]


def _of_own_state(function: Callable[..., ArrayLike], state: _State) -> ArrayLike:
    return function(state.own)


def _sums(state: _State) -> Array:
    return np.column_stack([state.squared_jumps, state.moves])
