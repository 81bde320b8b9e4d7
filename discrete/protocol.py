"""What a user's own algorithm provides, and the checks that it does."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_METHODS = {
    "start": "size, replicas, rng",
    "step": "state, n, size, rng",
    "clock": "n, size",
    "rescale": "state, n, size",
}
_TRIAL_STEPS = 3
_FEW, _MANY = 8, 256
_GROUP_NUMBERS = 2**20
State = TypeVar("State")
Size = TypeVar("Size", contravariant=True)


class Algorithm(Protocol[State, Size]):
    """Any object with these methods. A state holds many replicas, in any form.

    `size` is the rung's dimension, step size or horizon, and None on a ladder over steps.
    """

    def start(self, size: Size, replicas: int, rng: np.random.Generator) -> State:
        """The state before the first step."""

    def step(self, state: State, n: int, size: Size, rng: np.random.Generator) -> State:
        """The state after step n = 1, 2, …. All its noise must come from `rng`."""

    def clock(self, n: int, size: Size) -> float:
        """The limit's time after n steps. It must increase."""

    def rescale(self, state: State, n: int, size: Size) -> ArrayLike:
        """What should tend to the limit, as (replicas,) or (replicas, dim)."""


@dataclass(frozen=True)
class SizedAlgorithm:
    """A user's algorithm at one size. Its methods check what the user's methods return."""

    algorithm: Algorithm
    size: float | None

    def __post_init__(self) -> None:
        if isinstance(self.algorithm, type):
            name = self.algorithm.__name__
            raise InputError(f"algorithm is the class {name}. Pass an instance: {name}().")
        for name, arguments in _METHODS.items():
            if not callable(method := getattr(self.algorithm, name, None)):
                raise InputError(f"algorithm needs a method {name}({arguments}). Add it.")
            inputs.takes(f"algorithm's {name}", method, arguments)

    def start(self, replicas: int, rng: np.random.Generator) -> object:
        return _returned("start", self.algorithm.start(self.size, replicas, rng))

    def step(self, state: object, n: int, rng: np.random.Generator) -> object:
        return _returned("step", self.algorithm.step(state, n, self.size, rng))

    def clock(self, n: int) -> float:
        return inputs.number(f"clock({n:,}, {self.size})", self.algorithm.clock(n, self.size))

    def rescale(self, state: object, n: int, replicas: int) -> Array:
        values = np.array(self.algorithm.rescale(state, n, self.size))
        if values.dtype.kind not in "biuf" or values.shape[:1] != (replicas,) or values.ndim > 2:
            raise InputError(
                f"rescale must return real numbers of shape ({replicas},) or ({replicas}, dim) for "
                f"{replicas} replicas, but returned {values.dtype} of shape {values.shape}. Put "
                "the replicas first, in start and step too."
            )
        return values.reshape(replicas, -1).astype(float)

    def step_at(self, time: float, first: int, last: int = inputs.MOST_STEPS) -> int:
        """The step from `first` to `last` whose time is nearest."""
        low = high = first
        while self.clock(high) < time and high < last:
            low, high = high, min(2 * high + 1, last)
            if self.clock(high) < self.clock(low):
                raise InputError(f"clock must increase, but falls from step {low:,} to {high:,}.")
        if self.clock(high) < time and last == inputs.MOST_STEPS:
            raise InputError(
                f"clock does not reach {time:g} within {last:.0e} steps. Check it, or stop sooner."
            )
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.clock(middle) < time else (low, middle)
        return min((low, high), key=lambda n: abs(self.clock(n) - time))

    def trial(self, steps: int) -> tuple[int, int]:
        """The dimension of the rescaled state, and how many replicas to step together."""
        words = []
        for replicas in (_FEW, _MANY):
            bits = np.random.SFC64(0)
            rng = np.random.Generator(bits)
            state, before = self.start(replicas, rng), int(bits.state["state"]["state"][3])
            with np.errstate(all="ignore"):
                for n in range(1, min(steps, _TRIAL_STEPS) + 1):
                    state = self.step(state, n, rng)
                dim = self.rescale(state, min(steps, _TRIAL_STEPS), replicas).shape[1]
            words.append(int(bits.state["state"]["state"][3]) - before)
            if _numbers_in(state) > _GROUP_NUMBERS // _MANY * replicas:
                return dim, 32
        if 0 < words[1] < 2 * words[0]:
            raise InputError(
                "step gives all replicas the same noise, so they would not be independent. It gets "
                "them all at once: draw with size=x.shape."
            )
        each = max(_numbers_in(state) // _MANY, 1)
        return dim, min(_GROUP_NUMBERS // each, 8192)


def _returned(name: str, state: object) -> object:
    if state is None:
        raise InputError(f"{name} returned None. It must return the state.")
    return state


def _numbers_in(state: object, depth: int = 3) -> int:
    if isinstance(state, np.ndarray):
        return state.size
    if not depth:
        return 1
    parts = getattr(state, "__dict__", state)
    parts = list(parts.values()) if isinstance(parts, dict) else parts
    return sum(_numbers_in(p, depth - 1) for p in parts) if isinstance(parts, list | tuple) else 1
