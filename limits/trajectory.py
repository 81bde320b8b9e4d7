"""A limit with no noise, given by its solution in place of its ODE."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, formula, words
from limitcore.errors import InputError
from limitcore.formulas.formula import Formula
from limitcore.inputs import Array


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """The claim that the paths concentrate on a curve x(t), which you know in closed form.

    It is checked as an ODE is: the whole law must shrink onto the curve. To claim only that the
    mean follows a curve, give that curve to an `Expectation` as its limit.

    Parameters
    ----------
    x : str, list of str or callable
        A formula in t for each coordinate, or a function from one time to the state.

    Attributes
    ----------
    x
        As given.

    Examples
    --------
    >>> import limits
    >>> limits.Trajectory(["cos(t)", "sin(t)"])
    Trajectory: the curve x(t) = [cos(t), sin(t)]
    """

    x: str | Sequence[str] | Callable[[float], ArrayLike]

    def __post_init__(self) -> None:
        if callable(self.x):
            inputs.takes("x", self.x, "t")
        else:
            self._formulas()

    def _formulas(self) -> list[Formula]:
        texts = [self.x] if isinstance(self.x, str) else self.x
        if not (isinstance(texts, Sequence) and texts and all(isinstance(t, str) for t in texts)):
            raise InputError(
                f"x must be a formula in t, a list of them or a function, but is "
                f'{inputs.shown(self.x)}. Write it as in "exp(-t)".'
            )
        return [Formula(each, ("t",), "x") for each in texts]

    def _at(self, t: float) -> Array:
        with np.errstate(all="ignore"):
            x = self.x(t) if callable(self.x) else [each(t) for each in self._formulas()]
        return inputs.vector(f"The curve at t = {t:g}", np.atleast_1d(x))

    @property
    def _description(self) -> Description:
        if callable(self.x):
            return words("curve ", formula("x(t)"), " that you gave as a function")
        shown = self.x if isinstance(self.x, str) else f"[{', '.join(self.x)}]"
        return words("curve ", formula(f"x(t) = {shown}"))

    def __repr__(self) -> str:
        return f"Trajectory: the {self._description}"
