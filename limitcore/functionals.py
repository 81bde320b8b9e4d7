"""Functionals of a path: numbers that depend on where it has been, and not only on where it is."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.graph import Expression, substituted, variable
from limitcore.formulas.formula import Formula, coordinate_names
from limitcore.inputs import Array

NOT_YET = 1e99
"""Stands for a passage that has not come, wherever an infinity would be taken for an overflow."""
Time = float | Array


class Functional:
    """A number that sums up the path of one quantity. A `Record` keeps it from step to step."""

    of: str | int

    def __post_init__(self) -> None:
        whole = isinstance(self.of, numbers.Integral) and not isinstance(self.of, bool)
        if not (whole or isinstance(self.of, str)):
            raise InputError(
                f'of must be a formula such as "x[0] + x[1]", or the index of a coordinate, but '
                f"is {inputs.shown(self.of)}."
            )

    @property
    def _text(self) -> str:
        return self.of if isinstance(self.of, str) else f"x[{self.of}]"

    def _expr(self, name: str, dim: int) -> Expression:
        if self.of == "x" and dim > 1:
            raise InputError(
                f"The functional {name} must say which of the {dim} coordinates it watches. Give "
                'of=0, or a formula such as of="x[0] + x[1]".'
            )
        found = Formula(self._text, ("t", *coordinate_names(dim)), f"The functional {name}")
        return substituted(found.expr, {"x": variable("x[0]")})

    def _censored(self, values: Array, t: Time) -> Array:
        """What is known of it at time t, as finite numbers."""
        return values


@dataclass(frozen=True)
class Maximum(Functional):
    """The greatest value that a quantity has taken since the start.

    Give it in `functionals=` to `limits.solve`, `discrete.simulate` or `discrete.iterate`. The
    run's `quantities` then hold it at each save, and `compare.check` compares it with the limit's.

    Parameters
    ----------
    of
        A formula in t and x, or the index of a coordinate. In one dimension it may be left out.

    Attributes
    ----------
    of
        As given.

    Examples
    --------
    Brownian motion reaches 1 by time 1 with probability 0.317, however long the steps are.

    >>> import limits
    >>> from limitcore import Maximum
    >>> motion, watched = limits.JumpDiffusion(diffusion=1), {"top": Maximum()}
    >>> run = limits.solve(motion, x0=0, save_at=[1], dt=0.25, functionals=watched, rng=0)
    >>> print(f"{(run.quantities['top'] >= 1).mean():.1f}")
    0.3
    """

    of: str | int = "x"

    def __str__(self) -> str:
        return f"the maximum of {self._text}"


@dataclass(frozen=True)
class Minimum(Functional):
    """The least value that a quantity has taken since the start. It is used as `Maximum` is.

    Parameters
    ----------
    of
        A formula in t and x, or the index of a coordinate. In one dimension it may be left out.

    Attributes
    ----------
    of
        As given.

    Examples
    --------
    >>> from limitcore import Minimum
    >>> print(Minimum("x[0] - x[1]"))
    the minimum of x[0] - x[1]
    """

    of: str | int = "x"

    def __str__(self) -> str:
        return f"the minimum of {self._text}"


@dataclass(frozen=True)
class FirstPassage(Functional):
    """The first time at which a quantity reaches a level, or jumps past it.

    The level may lie above the start or below it. A passage that has not come yet is `inf`. A check
    at time t compares the passages that have come, and the share that has not. It is used as
    `Maximum` is.

    Parameters
    ----------
    level
        The value to reach. For a level that moves, subtract it in the formula: of="x - t".
    of
        A formula in t and x, or the index of a coordinate. In one dimension it may be left out.

    Attributes
    ----------
    level, of
        As given.

    Examples
    --------
    >>> from limitcore import FirstPassage
    >>> print(FirstPassage(1.5, of=1))
    the first passage of x[1] at 1.5
    """

    level: float
    of: str | int = "x"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "level", inputs.number("level", self.level))

    def _censored(self, values: Array, t: Time) -> Array:
        return np.minimum(values, t)

    def __str__(self) -> str:
        return f"the first passage of {self._text} at {self.level:g}"


@dataclass(frozen=True)
class TimeAverage(Functional):
    """The average of a quantity over the time since the start. It is used as `Maximum` is.

    Parameters
    ----------
    of
        A formula in t and x, or the index of a coordinate. In one dimension it may be left out.
        The share of the time above 0 is the average of "(1 + sign(x))/2".

    Attributes
    ----------
    of
        As given.

    Examples
    --------
    >>> from limitcore import TimeAverage
    >>> print(TimeAverage("x**2"))
    the time average of x**2
    """

    of: str | int = "x"

    def __str__(self) -> str:
        return f"the time average of {self._text}"


Functionals = Mapping[str, Functional]


def checked(given: object) -> dict[str, Functional]:
    named = {} if given is None else given
    if not isinstance(named, Mapping) or not all(
        isinstance(name, str) and name.strip() and isinstance(each, Functional)
        for name, each in named.items()
    ):
        raise InputError(
            "functionals must give a name to each Maximum, Minimum, FirstPassage or TimeAverage, "
            f'as in {{"top": limitcore.Maximum()}}, but is {inputs.shown(given)}.'
        )
    return dict(named)


def by_name(functionals: Functionals, values: Array) -> dict[str, Array] | None:
    """A run's `quantities`, from an array of shape (replicas, saves, functionals)."""
    shown = np.where(values >= NOT_YET, np.inf, values)
    return {name: shown[:, :, i] for i, name in enumerate(functionals)} or None
