"""An algorithm that is given by its update."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.one_replica import OneByOne
from limitcore.run import checked_names

Memory = dict[str, np.ndarray]
Direction = Callable[
    [Array, Memory, float, np.random.Generator], tuple[ArrayLike, Mapping[str, ArrayLike]]
]
_LARGEST_STATE = 2**16


@dataclass(frozen=True, eq=False, init=False, repr=False)
class UpdateRule:
    """The algorithm x ← x + η · direction(x, memory, η, rng).

    `discrete.iterate` runs it, and `limits.rule_limit` measures its limit from the same code. The
    memory is whatever changes at every step, and not at the rate η: a momentum, Adam's moments, or
    the state of a Markov chain. What does change at the rate η belongs in x.

    Parameters
    ----------
    direction : callable
        ``direction(x, memory, eta, rng)`` returns the direction and the new memory. It gets all
        replicas at once: x is (replicas, dim), and each array of the memory has the replicas
        first. It takes all its noise from `rng`, and keeps no state of its own.
    x0 : array_like
        One replica's start.
    memory : dict, optional
        One replica's memory at the start, by name. Without it, the function gets and returns {}.
    names : list of str, optional
        A name for each coordinate of x, for results and figures.
    vectorized : bool
        If false, `direction` is a function of one replica: x has the shape (dim,), the memory has
        the shapes of its start, and each draw is that replica's own.

    Attributes
    ----------
    direction : callable
        The function of all replicas at once, to build another rule on.
    x0 : ndarray
        The start.
    memory : dict
        The memory at the start.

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
    """

    direction: Direction
    x0: Array
    memory: Memory
    names: tuple[str, ...] | None
    _said: set[str]
    """The notes that were given as warnings already."""

    def __init__(
        self,
        direction: Direction,
        x0: ArrayLike,
        memory: Mapping[str, ArrayLike] | None = None,
        *,
        names: Sequence[str] | None = None,
        vectorized: bool = True,
    ) -> None:
        if not callable(direction):
            raise InputError(f"direction must be a function, but is {inputs.shown(direction)}.")
        inputs.takes("direction", direction, "x, memory, eta, rng")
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
        self.__dict__.update(direction=direction, x0=start, memory=kept, names=named, _said=set())

    @property
    def name(self) -> str:
        function = self.direction
        while hasattr(function, "func"):  # That of a partial, or of one replica.
            function = function.func
        return str(getattr(function, "__name__", type(function).__name__))

    def __repr__(self) -> str:
        memory = f", memory: {', '.join(map(str, self.memory))}" if self.memory else ""
        return f"UpdateRule({self.name}, x0={inputs.shown(self.x0)}{memory})"
