"""Random starts whose coordinates are independent."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from limitcore import inputs
from limitcore.curves import midpoints
from limitcore.description import Description, formula, words
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.formulas.formula import ALL_NAMES, Formula
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated, describe_law, scalar_law
from limitcore.quadrature import Quadrature

REACH = 8.0  # Beyond it the normal distribution function rounds to 1.
_CELLS = 2**14
_PROFILE_POINTS = 2**18


class StartLaw:
    """A scalar law, drawn from the replicas' own streams through its quantiles."""

    def __init__(self, law: object, description: Description | None = None) -> None:
        self.law = scalar_law(law)
        self.description = description or words("the ", describe_law(self.law))

    @classmethod
    def of_profile(cls, profile: object) -> "StartLaw":
        """The law of a function of t at a uniform point of (0, 1)."""
        t = midpoints(_PROFILE_POINTS)
        law = Simulated(function_values(profile, "t", t))
        name = formula(profile) if isinstance(profile, str) else "your function"
        return cls(law, words(name, " at uniform points ", formula("t")))

    @cached_property
    def _table(self) -> tuple[Array, Array, NDArray[np.bool_]]:
        """Quantiles at evenly spaced normal scores, their differences, and the cells that bend."""
        fine = np.asarray(self.law.ppf(ndtr(np.linspace(-REACH, REACH, 2 * _CELLS + 1))), float)
        ends, middles = fine[::2], fine[1::2]
        width = np.ptp(self.law.ppf([0.1, 0.9]))
        return ends, np.diff(ends), ~(np.abs(ends[1:] + ends[:-1] - 2 * middles) <= 1e-6 * width)

    def draw(self, streams: Streams, width: int) -> Array:
        """Searching for each quantile would take longer than a short run, so most are read off."""
        ends, rises, bent = self._table
        scores = np.clip(streams.normals(width), -REACH, REACH - 1e-9)
        place = (scores + REACH) * (_CELLS / (2 * REACH))
        cell = place.astype(np.intp)
        values = ends[cell] + (place - cell) * rises[cell]
        if (exact := bent[cell]).any():
            values[exact] = self.law.ppf(ndtr(scores[exact]))
        return values

    @property
    def quantiles(self) -> Array:
        """All but about 10⁻¹⁵ of the mass lies between the first and the last."""
        return self._table[0]

    @cached_property
    def quadrature(self) -> Quadrature:
        return Quadrature(self.law)

    def has_moment(self, size: Callable[[Array], Array]) -> bool:
        """Tell whether the mean of a function that is never negative is finite."""
        if not isinstance(self.law, Simulated):
            return self.quadrature.mean(size) < np.inf
        # Draws show no more of a tail than their largest, so no one of them may carry the mean.
        with np.errstate(all="ignore"):
            terms = size(self.law.draws)
        return bool(terms.max() <= 0.02 * terms.sum() < np.inf)

    @property
    def mean_square(self) -> float:
        """E X², which may be infinite. The law's own value is used, unless it lacks a tail."""
        summed = self.quadrature.mean(np.square)
        stated = float(self.law.var() + self.law.mean() ** 2) if summed < np.inf else np.inf
        return stated if 0.999 * summed < stated < np.inf else summed

    def __repr__(self) -> str:
        return str(self.description)


StartLike = ArrayLike | str | Distribution | StartLaw | Callable[[Array], ArrayLike]
"""A sampler's start as a user gives it."""


def function_values(
    function: object, variable: str, points: Array, name: str = "The start x0"
) -> Array:
    """A number, a formula in one variable or a callable, at each of the points."""
    if isinstance(function, str):
        function = Formula(function, (variable,), name)
    elif not callable(function):
        return np.full(len(points), inputs.number(name, function))
    with inputs.users_code(name, points, f"It must return a value for each {variable} in it."):
        values = np.broadcast_to(function(points.copy()), points.shape)
    return inputs.array(name, values)


def calls_a_law(text: str) -> bool:
    """Whether it begins with a call of something that no formula has."""
    name, bracket, _ = (part.strip().lower() for part in text.partition("("))
    return bool(bracket) and name.isidentifier() and name not in ALL_NAMES


def refuse_word(x0: object, words: tuple[str, ...], others: str) -> None:
    """A single word that is no formula was meant as one of the named starts."""
    if isinstance(x0, str) and calls_a_law(x0):
        raise InputError(
            f"The start x0 = {inputs.shown(x0)} is no formula. In Python, give a law as an object, "
            "such as scipy.stats.norm(0, 2)."
        )
    if isinstance(x0, str) and x0.replace("-", "").isalpha() and len(x0) > 2:
        named = ", ".join(f'"{word}"' for word in words)
        raise InputError(f"The start x0 must be {named}, {others}, but is {inputs.shown(x0)}.")
