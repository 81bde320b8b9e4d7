"""Try a rule's function on a few replicas, and refuse one that breaks its contract."""

import pickle
import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.rule import Direction, Memory, Prox, UpdateRule
from limitcore.tracing.captured import captured

_TRIAL_ETA = 1e-3
FEW_REPLICAS, _STEPS = 31, 4
"""A prime number of replicas, which no other axis is likely to match."""
_CONTRACT = "It gets all replicas at once, along the first axis of x and of the memory."


@dataclass(frozen=True, eq=False)
class Layout:
    """One replica's state as a row of numbers: x, the memory, and a running sum as long as x."""

    x0: Array
    memory: Memory
    """At the start, in the types that the function returns."""
    by_coordinate: bool = False
    """Whether each coordinate has a step size of its own."""

    @property
    def trial_eta(self) -> Any:
        return np.full(self.dim, _TRIAL_ETA) if self.by_coordinate else _TRIAL_ETA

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

    def starts(self, replicas: int) -> tuple[Array, Memory]:
        return self.split(np.tile(self.row(self.x0), (replicas, 1)))

    def split(self, rows: Array) -> tuple[Array, Memory]:
        """Give x and the memory, as copies."""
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


def checked_layout(rule: UpdateRule, *, by_coordinate: bool = False) -> Layout:
    """Give the layout, with whole numbers in the memory only where the function keeps them."""
    layout = Layout(rule.x0, rule.memory, by_coordinate)
    try:
        layout = _with_returned_types(rule.direction, layout)
    except InputError as error:
        if not isinstance(error.__cause__, TypeError):
            raise
        # As when a start of zeros was typed without decimal points, and is updated in place.
        floats = {name: each.astype(float) for name, each in rule.memory.items()}
        layout = _with_returned_types(rule.direction, replace(layout, memory=floats))
    _refuse_foreign_noise(rule.direction, layout)
    if rule.prox:
        _check_prox(rule.prox, layout)
    return layout


def mapped(prox: Prox, y: Array, eta: Any) -> Array:
    """The map's result, whose form is checked."""
    with inputs.users_code("prox", y, "It gets all replicas at once, along the first axis of y."):
        try:
            x = np.asarray(prox(y.copy(), eta))
        except (ArithmeticError, AttributeError, ImportError, NameError, OSError) as error:
            raise InputError(f"prox failed: {error!r}. Correct it.") from error
    if x.shape != y.shape or x.dtype.kind not in "iuf":
        raise InputError(
            f"prox returned {x.dtype} of shape {x.shape}, but it must return the new x alone, in "
            f"the shape {y.shape} of y."
        )
    if x.dtype.kind == "f" and x.dtype.itemsize < 8:
        raise InputError(
            f"prox rounds x to {x.dtype}, which loses small steps. Keep it in float64."
        )
    return x.astype(float)


def scattered(layout: Layout, replicas: int) -> Array:
    """Give points at many distances from x0, to try a function on."""
    distances = np.geomspace(0.01, 1000, replicas)[:, None] * (1 + np.abs(layout.x0))
    return layout.x0 + distances * np.random.default_rng(0).normal(size=(replicas, layout.dim))


def _check_prox(prox: Prox, layout: Layout) -> None:
    y = scattered(layout, FEW_REPLICAS)
    x = mapped(prox, y, layout.trial_eta)
    if not np.array_equal(x, mapped(prox, y, layout.trial_eta), equal_nan=True):
        raise InputError(
            "prox gave two results for one y, so it has noise or a state of its own. Move those "
            "into direction and its memory."
        )
    for rows in (slice(0, 7), slice(-7, None)):
        alone = mapped(prox, y[rows], layout.trial_eta)
        if not np.allclose(alone, x[rows], 0, 1e-9 * np.abs(y[rows]).max(), equal_nan=True):
            raise InputError(
                "prox makes one replica's x depend on the others'. Give each sum, norm and sort "
                "its axis, as in np.linalg.norm(y, axis=1, keepdims=True)."
            )


class Trial(NamedTuple):
    """A few steps with x held still."""

    total: Array
    """The sum of their directions."""
    memory: Memory
    has_drawn: bool


def trial(direction: Direction, layout: Layout, seed: int, starts: Array | None = None) -> Trial:
    x, memory = layout.starts(FEW_REPLICAS if starts is None else len(starts))
    x = x if starts is None else starts
    rng = np.random.default_rng(seed)
    untouched = rng.bit_generator.state
    total = np.zeros(x.shape)
    for _ in range(_STEPS):
        step, memory = called(direction, x, memory, layout.trial_eta, rng)
        with np.errstate(all="ignore"):
            total += step
    return Trial(total, memory, rng.bit_generator.state != untouched)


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
        in_its_type = start.astype(returned[name].dtype)
        is_kept = in_its_type.dtype.kind != "f" and np.array_equal(in_its_type, start)
        memory[name] = in_its_type if is_kept else start.astype(float)
    return replace(layout, memory=memory)


def _refuse_foreign_noise(direction: Direction, layout: Layout) -> None:
    def shared_generators() -> bytes:
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    before = shared_generators()
    first, _, has_drawn = trial(direction, layout, 0)
    held = captured(direction)
    repeats = np.array_equal(first, trial(direction, layout, 0).total, equal_nan=True)
    differ = not (has_drawn or np.allclose(first, first[0], 1e-9, 1e-12 * np.abs(first).max()))
    if before != shared_generators() or not repeats or differ:
        raise InputError(
            "direction takes noise from outside rng, or keeps a state of its own, so its runs "
            "could not be repeated and its limit could not be measured. Draw from its argument "
            "rng, not from np.random or another generator, and keep any state in the memory."
        )
    # Scratch space and caches are the same after the same calls. A count or a log is not.
    if held != captured(direction):
        raise InputError(
            "direction keeps a state of its own, such as a count or a log of its calls. It is "
            "called for many groups of replicas, for trials, and once only if it is compiled, so "
            "its calls are not the steps. Keep any state in the memory, as in memory={'n': 0}."
        )
