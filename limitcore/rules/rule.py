"""An algorithm that is given by its update."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.one_replica import OneByOne, RowByRow
from limitcore.run import checked_names

Memory = dict[str, np.ndarray]
Direction = Callable[
    [Array, Memory, float, np.random.Generator], tuple[ArrayLike, Mapping[str, ArrayLike]]
]
Prox = Callable[[Array, float], ArrayLike]
_LARGEST_STATE = 2**16


@dataclass(frozen=True, eq=False, init=False, repr=False)
class UpdateRule:
    """The algorithm x ← x + η · direction(x, memory, η, rng), or x ← prox(that, η).

    `discrete.iterate` runs it, and `limits.rule_limit` measures its limit from the same code. The
    memory is whatever changes at every step, and not at the rate η: a momentum, Adam's moments, or
    the state of a Markov chain. What does change at the rate η belongs in x.

    Parameters
    ----------
    direction : callable
        ``direction(x, memory, eta, rng)`` returns the direction and the new memory. It gets all
        replicas at once: x is (replicas, dim), and each array of the memory has the replicas
        first. It takes all its noise from `rng`, and keeps no state of its own. Under a list of
        schedules, `eta` has the shape (dim,).
    x0 : array_like
        One replica's start.
    memory : dict, optional
        One replica's memory at the start, by name. Without it, the function gets and returns {}.
    prox : callable, optional
        ``prox(y, eta)`` ends each step: a projection onto the constraints, or the proximal map of η
        times a penalty. It gets y as (replicas, dim). `limitcore.prox` has ready-made ones.
    names : list of str, optional
        A name for each coordinate of x, for results and figures.
    vectorized : bool
        If false, `direction` is a function of one replica: x has the shape (dim,), the memory has
        the shapes of its start, and each draw is that replica's own. So is `prox`.

    Attributes
    ----------
    direction : callable
        The function of all replicas at once, to build another rule on.
    x0 : ndarray
        The start.
    memory : dict
        The memory at the start.
    prox : callable or None
        The map, of all replicas at once.

    Examples
    --------
    >>> from limitcore import UpdateRule
    >>> def heavy_ball(x, memory, eta, rng):
    ...     velocity = 0.9 * memory["velocity"] + 0.1 * (x + rng.standard_normal(x.shape))
    ...     return -velocity, {"velocity": velocity}
    >>> UpdateRule(heavy_ball, x0=[1.0], memory={"velocity": [0.0]})
    UpdateRule(heavy_ball, x0=[1.0], memory: velocity)
    >>> def sgd(x, memory, eta, rng):
    ...     return -(x + rng.standard_normal(2)), memory
    >>> UpdateRule(sgd, x0=[0.0, 0.0], vectorized=False)
    UpdateRule(sgd, x0=[0.0, 0.0])
    >>> UpdateRule(sgd, x0=[0.0, 0.0], prox=lambda y, eta: y.clip(0), vectorized=False)
    UpdateRule(sgd, x0=[0.0, 0.0], with prox)
    """

    direction: Direction
    x0: Array
    memory: Memory
    prox: Prox | None
    names: tuple[str, ...] | None
    _said: set[str]
    """The notes that were given as warnings already."""

    def __init__(
        self,
        direction: Direction,
        x0: ArrayLike,
        memory: Mapping[str, ArrayLike] | None = None,
        *,
        prox: Prox | None = None,
        names: Sequence[str] | None = None,
        vectorized: bool = True,
    ) -> None:
        if not callable(direction):
            raise InputError(f"direction must be a function, but is {inputs.shown(direction)}.")
        inputs.takes("direction", direction, "x, memory, eta, rng")
        if prox is not None:
            inputs.instance("prox", prox, Callable, "a function of y and eta, such as prox.box(0)")
            inputs.takes("prox", prox, "y, eta")
        given = {} if memory is None else memory
        inputs.instance("memory", given, Mapping, 'a dict, such as {"velocity": [0.0, 0.0]}')
        start, kept = inputs.vector("x0", x0), {}
        for name, value in given.items():
            inputs.array(f"memory[{name!r}]", value)
            kept[name] = inputs.frozen(np.asarray(value))
        if (size := start.size + sum(each.size for each in kept.values())) > _LARGEST_STATE:
            raise InputError(
                f"x0 and the memory hold {size:,} numbers, and the limit is {_LARGEST_STATE:,}. "
                "Give one replica's start, with no axis for the replicas."
            )
        named = checked_names(names, start.size)
        if not vectorized:
            direction = OneByOne(direction)
            prox = prox and RowByRow(prox)
        self.__dict__.update(
            direction=direction, x0=start, memory=kept, prox=prox, names=named, _said=set()
        )

    @property
    def name(self) -> str:
        function = self.direction
        while hasattr(function, "func"):  # That of a partial, or of one replica.
            function = function.func
        return str(getattr(function, "__name__", type(function).__name__))

    def starting_at(self, x0: Array) -> "UpdateRule":
        return UpdateRule(self.direction, x0, self.memory, prox=self.prox, names=self.names)

    def __repr__(self) -> str:
        memory = f", memory: {', '.join(map(str, self.memory))}" if self.memory else ""
        prox = ", with prox" if self.prox else ""
        return f"UpdateRule({self.name}, x0={inputs.shown(self.x0)}{memory}{prox})"


def moved(x: Any, step: Any, eta: Any, prox: Prox | None) -> Any:
    """Give x after a step in this direction, on numbers or on symbols."""
    y = x + eta * np.add(step, -0.0)
    return np.add(prox(y, eta), -0.0) if prox else y
