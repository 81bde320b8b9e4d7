"""Try a rule's function on a few replicas, and refuse one that breaks its contract."""

import pickle
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.rule import Direction, Memory, UpdateRule

TRIAL_ETA = 1e-3
REPLICAS, _SEEDS, _STEPS = 251, 16, 4
"""A prime number of replicas, which no other axis is likely to match."""
_SHARED = 8
"""The ratio of variances that shows shared noise. It is near 1 without."""
_SEED = 10**6
"""A larger whole number is taken for the seed of another generator, which may be drawn once."""
_CONTRACT = "It gets all replicas at once, along the first axis of x and of the memory."


@dataclass(frozen=True, eq=False)
class Layout:
    """One replica's state as a row of numbers: x, the memory, and a running sum as long as x."""

    x0: Array
    memory: Memory
    """At the start, in the types that the function returns."""

    @property
    def dim(self) -> int:
        return len(self.x0)

    @property
    def width(self) -> int:
        return 2 * self.dim + sum(each.size for each in self.memory.values())

    @property
    def remembered(self) -> slice:
        return slice(self.dim, self.width - self.dim)

    def row(self, x: Array) -> Array:
        return np.concatenate([x, *(each.ravel() for each in self.memory.values()), 0 * x])

    def split(self, rows: Any) -> tuple[Any, dict[str, Any]]:
        """x and the memory, as copies."""
        ends = accumulate((each.size for each in self.memory.values()), initial=self.dim)
        return rows[:, : self.dim].copy(), {
            name: rows[:, first : first + each.size].reshape(-1, *each.shape).astype(each.dtype)
            for (name, each), first in zip(self.memory.items(), ends, strict=False)
        }

    def flat(self, memory: Mapping[str, Any], replicas: int) -> list[Any]:
        return [np.reshape(memory[name], (replicas, -1)) for name in self.memory]


def called(
    direction: Direction, x: Array, memory: Memory, eta: float, rng: Any
) -> tuple[Array, Memory]:
    """The function's result, whose form is checked."""
    with inputs.users_code("direction", x, _CONTRACT):
        try:
            result = direction(x.copy(), {k: v.copy() for k, v in memory.items()}, eta, rng)
        except KeyError as error:
            raise InputError(
                f"direction asks for {error}, but the memory has {inputs.shown([*memory])}. Give "
                "each entry a start in memory=."
            ) from error
        except (ArithmeticError, AttributeError, ImportError, NameError, OSError) as error:
            raise InputError(f"direction failed: {error!r}. Correct it.") from error
    if not (
        isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping)
    ):
        raise InputError(
            "direction must return the direction and the new memory, which is a dict. With no "
            "memory, end it with: return direction, {}"
        )
    if set(result[1]) != set(memory):
        raise InputError(
            f"direction returned a memory with {inputs.shown([*result[1]])}, but got one with "
            f"{inputs.shown([*memory])}. Return every entry, and give each a start in memory=."
        )
    new = {name: _shaped(f"memory[{name!r}]", result[1][name], memory[name]) for name in memory}
    return _shaped("the direction", result[0], x).astype(float), new


def _shaped(name: str, value: object, given: np.ndarray) -> Any:
    found = np.asarray(value)
    if found.shape != given.shape or found.dtype.kind not in "biuf":
        raise InputError(
            f"direction returned {name} as {found.dtype} of shape {found.shape}, but it must be "
            f"real numbers of shape {given.shape}: {len(given)} replicas, each with the shape of "
            "its start. Correct the function or that start."
        )
    return found


def checked_layout(rule: UpdateRule) -> Layout:
    """With whole numbers in the memory only where the function keeps them whole."""
    layout = Layout(rule.x0, rule.memory)
    try:
        layout = _with_returned_types(rule.direction, layout)
    except InputError as error:
        if not isinstance(error.__cause__, TypeError):
            raise
        # As when a start of zeros was typed without decimal points, and is updated in place.
        floats = {name: each.astype(float) for name, each in rule.memory.items()}
        layout = _with_returned_types(rule.direction, Layout(rule.x0, floats))
    _refuse_foreign_noise(rule.direction, layout)
    _refuse_shared_draws(rule.direction, layout)
    _refuse_dependent_replicas(rule.direction, layout)
    return layout


def trial(
    direction: Direction, layout: Layout, seed: int, starts: Array | None = None
) -> tuple[Array, Memory, object]:
    """With x held still: the sum of a few directions, the memory, and the generator's state."""
    x, memory = layout.split(np.tile(layout.row(layout.x0), (REPLICAS, 1)))
    x, rng, total = x if starts is None else starts, np.random.default_rng(seed), 0 * x
    for _ in range(_STEPS):
        step, memory = called(direction, x, memory, TRIAL_ETA, rng)
        with np.errstate(all="ignore"):
            total += step
    return total, memory, rng.bit_generator.state


def _with_returned_types(direction: Direction, layout: Layout) -> Layout:
    total, returned, _ = trial(direction, layout, 0)
    if not np.isfinite(total).all():
        raise InputError(
            f"direction is infinite or NaN within {_STEPS} steps of x0 = "
            f"{inputs.shown(layout.x0)}. Look for a division by a memory that starts at 0, or "
            "start elsewhere."
        )
    memory = {}
    for name, start in layout.memory.items():
        kind = np.result_type(start, returned[name]).kind
        memory[name] = start.astype({"b": bool, "f": float}.get(kind, int))
    return Layout(layout.x0, memory)


def _refuse_foreign_noise(direction: Direction, layout: Layout) -> None:
    def shared_generators() -> bytes:
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    before, (first, _, end) = shared_generators(), trial(direction, layout, 0)
    repeats = np.array_equal(first, trial(direction, layout, 0)[0], equal_nan=True)
    unused = end == np.random.default_rng(0).bit_generator.state
    differ = unused and not np.allclose(first, first[0], 1e-9, 1e-12 * np.abs(first).max())
    if before != shared_generators() or not repeats or differ:
        raise InputError(
            "direction takes noise from outside rng, or keeps a state of its own, so its runs "
            "could not be repeated and its limit could not be measured. Draw from its argument "
            "rng, not from np.random or another generator, and keep any state in the memory."
        )


class _Watched(np.random.Generator):
    """It notes how many numbers each call draws."""

    calls: Counter[tuple[str, int]]

    def __getattribute__(self, name: str) -> Any:
        method = super().__getattribute__(name)
        if name.startswith("_") or name in ("calls", "spawn", "shuffle") or not callable(method):
            return method

        def noted(*given: Any, **options: Any) -> Any:
            found = method(*given, **options)
            if not (name == "integers" and np.max(found, initial=0) > _SEED):
                self.calls[name, np.size(found)] += 1
            return found

        return noted


def _refuse_shared_draws(direction: Direction, layout: Layout) -> None:
    """Such a draw is as small for more replicas. It may decide a branch that is seldom taken."""
    steps = []
    for replicas in (REPLICAS, 2 * REPLICAS):
        x, memory = layout.split(np.tile(layout.row(layout.x0), (replicas, 1)))
        rng = _Watched(np.random.PCG64(0))
        for _ in range(_STEPS):
            rng.calls = Counter()
            memory = called(direction, x, memory, TRIAL_ETA, rng)[1]
            steps.append(
                {call for call, count in rng.calls.items() if 0 < call[1] * count < REPLICAS}
            )
    if shared := set.intersection(*steps):
        raise InputError(
            f"direction calls rng.{min(shared)[0]} once for all replicas, so they get the same "
            "noise and are not independent. Draw with size=x.shape or size=len(x), and use "
            "np.where in place of if."
        )


def _refuse_dependent_replicas(direction: Direction, layout: Layout) -> None:
    trials = [trial(direction, layout, seed) for seed in range(_SEEDS)]
    totals = np.array([total for total, *_ in trials])
    size = np.abs(totals).max(axis=(0, 1))
    signs = np.sign(((totals - np.median(totals, axis=(0, 1))) / np.maximum(size, 1e-300)).round(9))
    between = REPLICAS * signs.mean(axis=1).var(axis=0, ddof=1)
    if (between > _SHARED * signs.var(axis=(0, 1)) + 1e-9).any():
        raise InputError(
            "direction gives all replicas the same noise, so they would not be independent. It "
            "gets them all at once: draw with size=x.shape, or size=len(x)."
        )
    starts = np.tile(layout.x0, (REPLICAS, 1))
    starts[1:] += (1 + np.abs(layout.x0)) / 100
    moved, _, end = trial(direction, layout, 0, starts)
    # A sampler that rejects can hand the first replica other numbers, which is no interaction.
    if end == trials[0][2] and (np.abs(moved[0] - totals[0, 0]) > 1e-9 * size).any():
        raise InputError(
            "One replica's direction depends on the x of others, so they would not be independent. "
            "Give each sum, mean and norm its axis, as in np.linalg.norm(g, axis=1, keepdims=True)."
        )
