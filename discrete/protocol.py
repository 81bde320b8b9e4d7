"""What a user's own algorithm provides, and the checks that it does."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from discrete.saves import Counts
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
    """The four methods that `simulate` needs from your own algorithm.

    Any object that has them will do, so there is no need to inherit from this class. A state holds
    many replicas at once, in any form: an array, a tuple of arrays, or an object of your own.

    Methods
    -------
    start
        The state before the first step.
    step
        The state after one more step.
    clock
        The limit's time after n steps.
    rescale
        The function of the state that should tend to the limit.

    Examples
    --------
    SGD on x²/2 with a constant step h. As h falls, x/√h tends to an Ornstein–Uhlenbeck process.

    >>> import numpy as np
    >>> import discrete
    >>> class SGD:
    ...     def start(self, h, replicas, rng):
    ...         return np.zeros(replicas)
    ...     def step(self, x, n, h, rng):
    ...         return x - h * (x + rng.normal(size=x.shape))
    ...     def clock(self, n, h):
    ...         return n * h
    ...     def rescale(self, x, n, h):
    ...         return x / h**0.5
    >>> runs = discrete.simulate(SGD(), over="step size", sizes=[0.01, 0.1], replicas=64, rng=0)
    >>> [run.size for run in runs]
    [0.1, 0.01]
    """

    def start(self, size: Size, replicas: int, rng: np.random.Generator) -> State:
        """The state before the first step.

        Parameters
        ----------
        size
            The dimension, step size or horizon of this run. It is None on a ladder over steps.
        replicas
            How many replicas the state must hold. A run may call this once for each group of them.
        rng
            The generator from which all randomness must come.

        Returns
        -------
        object
            The state, in any form.

        Examples
        --------
        >>> import numpy as np
        >>> def start(self, size, replicas, rng):
        ...     return rng.normal(size=(replicas, size))
        >>> start(None, 10, 4, np.random.default_rng(0)).shape
        (4, 10)
        """

    def step(self, state: State, n: int, size: Size, rng: np.random.Generator) -> State:
        """Take one step for all the replicas in a state.

        Parameters
        ----------
        state
            The state before the step. It may be changed in place.
        n
            The number of this step: 1, 2, and so on.
        size
            The dimension, step size or horizon of this run. It is None on a ladder over steps.
        rng
            The generator from which all randomness must come. Each replica needs draws of its own.

        Returns
        -------
        object
            The state after the step.

        Examples
        --------
        >>> import numpy as np
        >>> def step(self, x, n, size, rng):
        ...     return x - size * (x + rng.normal(size=x.shape))
        >>> step(None, np.zeros(4), 1, 0.1, np.random.default_rng(0)).shape
        (4,)
        """

    def clock(self, n: int, size: Size) -> float:
        """The limit's time after n steps. It must increase with n.

        Parameters
        ----------
        n
            A number of steps, 0 or more.
        size
            The dimension, step size or horizon of this run. It is None on a ladder over steps.

        Returns
        -------
        float
            The time.

        Examples
        --------
        With steps of size h, step n is time nh.

        >>> def clock(self, n, size):
        ...     return n * size
        >>> clock(None, 8, 0.25)
        2.0
        """

    def rescale(self, state: State, n: int, size: Size) -> ArrayLike:
        """The function of the state that should tend to the limit.

        Parameters
        ----------
        state
            The state after n steps.
        n
            The number of steps taken.
        size
            The dimension, step size or horizon of this run. It is None on a ladder over steps.

        Returns
        -------
        array_like
            Of shape (replicas,) or (replicas, dim), with the same dim at every size.

        Examples
        --------
        The error around a minimum at 1, divided by the root of the step size:

        >>> import numpy as np
        >>> def rescale(self, x, n, size):
        ...     return (x - 1) / size**0.5
        >>> rescale(None, np.array([0.5, 2.0]), 100, 0.25)
        array([-1.,  2.])
        """


@dataclass(frozen=True)
class SizedAlgorithm:
    """A user's algorithm at one size. Its methods check what the user's methods return."""

    algorithm: Algorithm
    size: float | None
    log_ratio: Callable[..., ArrayLike] | None = None
    """For a sampler: from a state to its last log acceptance ratios."""
    sums: Callable[..., Array] | None = None
    """For a sampler: from a state to its squared jumps and its moves so far, as (replicas, 2)."""

    @property
    def reports(self) -> int:
        """The numbers that a sampler reports beside its state."""
        return (self.log_ratio is not None) + 2 * (self.sums is not None)

    def __post_init__(self) -> None:
        if isinstance(self.algorithm, type):
            name = self.algorithm.__name__
            raise InputError(f"algorithm is the class {name}. Pass an instance: {name}().")
        for name, arguments in _METHODS.items():
            if not callable(method := getattr(self.algorithm, name, None)):
                raise InputError(f"algorithm needs a method {name}({arguments}). Add it.")
            inputs.takes(f"algorithm's {name}", method, arguments)
        if self.log_ratio is not None:
            inputs.instance("log_ratio", self.log_ratio, Callable, "a function of the state")
            inputs.takes("log_ratio", self.log_ratio, "state")

    def start(self, replicas: int, rng: np.random.Generator) -> object:
        return _returned("start", self.algorithm.start(self.size, replicas, rng))

    def step(self, state: object, n: int, rng: np.random.Generator) -> object:
        return _returned("step", self.algorithm.step(state, n, self.size, rng))

    def clock(self, n: int) -> float:
        time = self.algorithm.clock(n, self.size)
        if isinstance(time, float) and math.isfinite(time):  # A search asks this many times.
            return time
        return inputs.number(f"clock({n:,}, {self.size})", time)

    def time_between(self, first: Counts, last: Counts) -> Array:
        """Give the time on the clock from each step of `first` to its partner in `last`."""
        pairs = zip(first.tolist(), last.tolist(), strict=True)
        return np.array([self.clock(n) - self.clock(k) for k, n in pairs])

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

    def trial(self, steps: int) -> tuple[int, int, int]:
        """Give the rescaled dimension, the replicas to step together, and a state's numbers."""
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
                return dim, 32, _numbers_in(state) // replicas
        if 0 < words[1] < 2 * words[0]:
            raise InputError(
                "step gives all replicas the same noise, so they would not be independent. It gets "
                "them all at once: draw with size=x.shape."
            )
        each = max(_numbers_in(state) // _MANY, 1)
        return dim, min(_GROUP_NUMBERS // each, 8192), each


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
