"""One sequence of step sizes ηₙ for an update rule: a power law, or any function of n.

The limit depends on the sequence only through κ, the limit of 1/ηₙ₊₁ − 1/ηₙ. It is 0 for steps that
fall more slowly than 1/n, and 1/η₀ for η₀/n. A function shows its κ at very large n.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.schedule import Schedule, clock_between

FAR = np.array([1e40, 1e80])
"""Step numbers at which any offset is forgotten, and a factor log n doubles."""
SAME, APART = 1e-3, 0.1
"""A quantity has settled if it changes by less than the first share between the `FAR` steps. Beyond
the second it tends to 0 or to infinity."""
_SUMMED_TERMS = 2**14
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(256)
_TRIED = np.unique(np.geomspace(1, inputs.MOST_STEPS, 97).round())
_UNEVEN = 0.05
"""The most by which the power of a smooth fall may vary over two decades."""


class Tail(NamedTuple):
    """How a sequence falls in the end."""

    alpha: float
    """The power of n."""
    kappa: float


class StepSequence(ABC):
    @abstractmethod
    def __call__(self, n: ArrayLike) -> Array:
        """Give ηₙ, in the shape of n."""

    @abstractmethod
    def between(self, first: ArrayLike, last: ArrayLike) -> Array:
        """Give the sum of ηₙ over first < n ≤ last."""

    @property
    @abstractmethod
    def tail(self) -> Tail:
        """Refuse steps under which no rule has a limit."""

    @property
    def falls(self) -> bool:
        return True

    @property
    @abstractmethod
    def offset(self) -> float:
        """The n from which the steps fall at half their final power or more."""


@dataclass(frozen=True)
class PowerLaw(StepSequence):
    schedule: Schedule

    def __post_init__(self) -> None:
        own = self.schedule
        if (own.beta, own.gamma, own.variant, own.interval) != (0, 1, "plain", None):
            raise InputError(
                "An update rule has no projections at random, so its schedule takes only eta0, "
                "alpha and offset. Leave the rest out."
            )

    def __call__(self, n: ArrayLike) -> Array:
        return self.schedule.step_size(n)

    def between(self, first: ArrayLike, last: ArrayLike) -> Array:
        return clock_between(self.schedule, first, last)

    @property
    def tail(self) -> Tail:
        alpha = self.schedule.alpha
        return Tail(alpha, kappa=1 / self.schedule.eta0 if alpha == 1 else 0.0)

    @property
    def falls(self) -> bool:
        return self.schedule.alpha > 0

    @property
    def offset(self) -> float:
        return self.schedule.offset

    def __str__(self) -> str:
        own = self.schedule
        n = f"(n + {own.offset:.10g})" if own.offset else "n"
        falling = {0.0: "", 1.0: f"/{n}"}.get(own.alpha, f"/{n}^{own.alpha:.4g}")
        return f"{own.eta0:.4g}{falling}"


@dataclass(frozen=True)
class FunctionOfN(StepSequence):
    function: Callable[[Any], ArrayLike]

    def __post_init__(self) -> None:
        inputs.takes("schedule", self.function, "n")
        self(1)

    @cached_property
    def _takes_arrays(self) -> bool:
        """One that is written with `math` or with `if` is called for each n in turn."""
        try:
            with np.errstate(all="ignore"):
                together = np.asarray(self.function(_TRIED.copy()), float)
            apart = self._one_by_one(_TRIED)
        except (TypeError, ValueError, IndexError):
            return False
        return together.shape == apart.shape and np.allclose(together, apart, 1e-12, 0.0)

    def _one_by_one(self, n: Array) -> Array:
        sizes = np.empty(n.size)
        for i, each in enumerate(n.ravel().tolist()):
            try:
                sizes[i] = self.function(each)
            except Exception as error:
                raise InputError(
                    f"The schedule {self} failed at n = {each:g}: {error!r}. It must give one step "
                    "size for any n of 1 or more, which it gets as a float."
                ) from error
        return sizes.reshape(n.shape)

    def _unchecked(self, n: Array) -> Array:
        with np.errstate(all="ignore"):
            if self._takes_arrays:
                return np.reshape(np.asarray(self.function(n.flatten()), float), n.shape)
            return self._one_by_one(n)

    def __call__(self, n: ArrayLike) -> Array:
        steps = np.asarray(n, float)
        sizes = self._unchecked(steps)
        if (bad := ~(np.isfinite(sizes) & (sizes >= 0))).any():
            raise InputError(
                f"The schedule {self} gives {sizes[bad][0]:g} at n = {steps[bad][0]:g}. A step "
                "size must be finite and not negative. The first step is n = 1."
            )
        return sizes

    @cached_property
    def _first_sums(self) -> Array:
        return np.append(0.0, np.cumsum(self(np.arange(1, _SUMMED_TERMS + 1))))

    def between(self, first: ArrayLike, last: ArrayLike) -> Array:
        """The first terms are summed. The others are integrated in log n, about their midpoints."""
        ends = np.broadcast_arrays(np.asarray(first, float), np.asarray(last, float))
        before, head = (self._first_sums[np.minimum(n, _SUMMED_TERMS).astype(int)] for n in ends)
        low, high = (np.maximum(n, _SUMMED_TERMS)[..., None] + 0.5 for n in ends)
        span = np.log1p((high - low) / low)
        n = low * np.exp(span * (_NODES + 1) / 2)
        return head - before + (span * n * self(n)) @ _WEIGHTS / 2

    @cached_property
    def tail(self) -> Tail:
        late = np.geomspace(inputs.MOST_STEPS, 100 * inputs.MOST_STEPS, 201)
        sizes = self(late)
        if not (sizes.all() and self(FAR).all()):
            raise self._no_limit("they reach 0, and x then stops wherever it is")
        powers = -np.diff(np.log(sizes)) / np.diff(np.log(late))
        if np.ptp(powers) > _UNEVEN:
            raise self._no_limit(
                "they keep changing in jumps or waves, so 1/ηₙ₊₁ − 1/ηₙ does not settle"
            )
        near, far = self(FAR)
        if far > (1 - APART) * near:
            raise self._no_limit(
                f"they do not tend to 0, and are still {far:.3g} at n = {FAR[1]:g}",
                "For constant steps, give no schedule.",
            )
        kappas = (1 / self(1.001 * FAR) - 1 / self(FAR)) / (0.001 * FAR)
        alpha = round(float(np.log(near / far) / np.log(FAR[1] / FAR[0])), 9)
        if abs(kappas[1] - kappas[0]) < SAME * kappas[0]:
            return Tail(1.0, float(f"{kappas[1]:.9g}"))
        if kappas[1] <= (1 - APART) * kappas[0]:
            return Tail(alpha, 0.0)
        if kappas[1] > (1 + APART) * kappas[0]:
            raise self._no_limit(
                "they fall faster than 1/n, so the start is forgotten more slowly than √η falls, "
                "or never"
            )
        raise self._no_limit(f"1/ηₙ₊₁ − 1/ηₙ is still changing at n = {FAR[1]:g}")

    @cached_property
    def offset(self) -> float:
        with np.errstate(all="ignore"):
            powers = -np.diff(np.log(self(_TRIED))) / np.diff(np.log(_TRIED))
        is_slow = ~(powers >= min(self.tail.alpha, powers[-1]) / 2)
        return float(_TRIED[1:][is_slow].max(initial=0.0))

    def _no_limit(self, cause: str, remedy: str = "") -> InputError:
        remedy = remedy or "Let them end as η₀/n^α does, with α at most 1."
        return InputError(f"With the steps {self}, (x − x*)/√η has no limit: {cause}. {remedy}")

    def __str__(self) -> str:
        if type(self.function).__str__ is not object.__str__:
            return str(self.function)
        name = getattr(self.function, "__name__", "")
        return f"{name if name.isidentifier() else 'f'}(n)"


def sequence_of(given: object) -> StepSequence:
    if isinstance(given, Schedule):
        return PowerLaw(given)
    if callable(given):
        return FunctionOfN(given)
    raise InputError(
        "schedule must be a Schedule(eta0=…, alpha=…), a function of n, or a list with one of "
        f"these for each coordinate, but has {inputs.shown(given)}."
    )
