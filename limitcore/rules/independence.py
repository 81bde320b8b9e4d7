"""Refuse a rule in NumPy whose replicas share their noise, or act on one another.

A compiled rule needs none of this, since its trace is a proof.

A rule in NumPy is tried at the size of a real group: at its start, far from it, and at steps 128,
256 and so on to the last.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.contract import Layout, called, trial
from limitcore.rules.rule import Direction, Memory

_SEEDS, _STEPS = 16, 4
_SHARED = 8
"""The ratio of variances that shows shared noise. It is near 1 without."""
_SEED = 10**6
"""A larger whole number is taken for the seed of another generator, which may be drawn once."""
_WATCHED = 5
"""The first replicas, whose steps must not change with the others'."""
_DISTANCES = (0.01, 1.0, 100.0, 1e6)
"""By which the others are moved, as multiples of their size. A clip may be idle at the smaller."""


class _Intercepted(np.random.Generator):
    """It passes each call's name and result through a function."""

    def __init__(self, seed: int, intercept: Callable[[str, Any], Any]) -> None:
        super().__init__(np.random.PCG64(0))
        self._inner = np.random.default_rng(seed)
        self._intercept = intercept

    def __getattribute__(self, name: str) -> Any:
        method = super().__getattribute__(name)
        if name.startswith("_") or name == "shuffle" or not callable(method):
            return method
        inner = getattr(self._inner, name)
        return lambda *given, **options: self._intercept(name, inner(*given, **options))


def require_independent(direction: Direction, layout: Layout, replicas: int, group: int) -> None:
    """Try it at the start, on so many replicas, and on a group of the size that a run has."""
    if trial(direction, layout, 0).has_drawn:
        _refuse_shared_draws(direction, layout, replicas)
        _refuse_shared_noise(direction, layout, replicas)
    refuse_interaction(direction, *layout.starts(group), layout.trial_eta, _DISTANCES)


def refuse_interaction(
    direction: Direction, x: Array, memory: Memory, eta: float, distances: Sequence[float] = (0.1,)
) -> None:
    """Give the other replicas other states and other noise, and look for a change in the first."""
    if len(x) <= _WATCHED:
        return
    calls: list[tuple[str, Any]] = []

    def noted(name: str, drawn: Any) -> Any:
        calls.append((name, np.copy(drawn)))
        return drawn

    usual = _two_steps(direction, x, memory, eta, rng := _Intercepted(0, noted))
    if any(name == "spawn" or _is_a_seed(name, drawn) for name, drawn in calls):
        calls.clear()  # Then no draw can be kept for the first replicas while the others' change.
    sizes = np.nan_to_num(np.abs(usual), posinf=0.0).mean(axis=0)
    offsets = (1 + np.abs(x)) * np.random.default_rng(0).normal(size=x.shape)
    offsets[:_WATCHED] = 0
    for distance in distances:
        kept = _KeptDraws(calls, len(x))
        with suppress(InputError):  # It need not be defined so far out.
            moved = _two_steps(direction, x + distance * offsets, memory, eta, kept.rng)
            if not (kept.is_aligned and kept.rng.bit_generator.state == rng.bit_generator.state):
                continue
            with np.errstate(all="ignore"):
                changes = np.abs(moved - usual)[:_WATCHED]
            if (np.nan_to_num(changes, posinf=0.0) > 1e-6 * sizes + 1e-300).any():
                break
    else:
        return
    raise InputError(
        "One replica's direction depends on the x of others, or on their noise, so they would not "
        "be independent. Give each sum, mean and norm its axis, as in "
        "np.linalg.norm(g, axis=1, keepdims=True)."
    )


class _KeptDraws:
    """A generator that repeats earlier draws for the first replicas, and no others."""

    def __init__(self, calls: list[tuple[str, Any]], replicas: int) -> None:
        self._waiting = calls[::-1]
        self._replicas = replicas
        self._has_strayed = False
        self.rng = _Intercepted(1, self._kept)

    @property
    def is_aligned(self) -> bool:
        """Whether the calls were the same ones. With a sampler that rejects, they may not be."""
        return not (self._has_strayed or self._waiting)

    def _kept(self, name: str, drawn: Any) -> Any:
        earlier_name, earlier = self._waiting.pop() if self._waiting else ("", np.empty(0))
        if (name, np.shape(drawn)) != (earlier_name, np.shape(earlier)):
            self._has_strayed = True
            return drawn
        if not isinstance(drawn, np.ndarray):
            return type(drawn)(earlier)
        # Unless the replicas surely lie along the first axis, all of the draw is repeated.
        is_first = drawn.shape[:1] == (self._replicas,) and self._replicas not in drawn.shape[1:]
        repeated = slice(_WATCHED) if is_first else Ellipsis
        drawn[repeated] = earlier[repeated]
        return drawn


def _two_steps(direction: Direction, x: Array, memory: Memory, eta: float, rng: Any) -> Array:
    """Give the directions of two steps with x held still. The second reads the first's memory."""
    first, memory = called(direction, x, memory, eta, rng)
    second, _ = called(direction, x, memory, eta, rng)
    return np.hstack([first, second])


def _is_a_seed(name: str, drawn: Any) -> bool:
    return name == "integers" and np.size(drawn) < _WATCHED and np.max(drawn, initial=0) > _SEED


def _refuse_shared_draws(direction: Direction, layout: Layout, replicas: int) -> None:
    """Such a draw is as small for more replicas. It may decide a branch that is seldom taken."""
    calls: Counter[tuple[str, int]] = Counter()

    def noted(name: str, drawn: Any) -> Any:
        if not (name == "spawn" or _is_a_seed(name, drawn)):
            calls[name, np.size(drawn)] += 1
        return drawn

    steps = []
    for count in (replicas, 2 * replicas):
        x, memory = layout.starts(count)
        rng = _Intercepted(0, noted)
        for _ in range(_STEPS):
            calls.clear()
            memory = called(direction, x, memory, layout.trial_eta, rng)[1]
            steps.append({call for call, times in calls.items() if 0 < call[1] * times < replicas})
    if shared := set.intersection(*steps):
        raise InputError(
            f"direction calls rng.{min(shared)[0]} once for all replicas, so they get the same "
            "noise and are not independent. Draw with size=x.shape or size=len(x), and use "
            "np.where in place of if. For a function of one replica, give vectorized=False."
        )


def _refuse_shared_noise(direction: Direction, layout: Layout, replicas: int) -> None:
    x, _ = layout.starts(replicas)
    totals = np.array([trial(direction, layout, seed, x).total for seed in range(_SEEDS)])
    size = np.abs(totals).max(axis=(0, 1))
    signs = np.sign(((totals - np.median(totals, axis=(0, 1))) / np.maximum(size, 1e-300)).round(9))
    between = replicas * signs.mean(axis=1).var(axis=0, ddof=1)
    if (between > _SHARED * signs.var(axis=(0, 1)) + 1e-9).any():
        raise InputError(
            "direction gives all replicas the same noise, so they would not be independent. It "
            "gets them all at once: draw with size=x.shape, or size=len(x)."
        )
