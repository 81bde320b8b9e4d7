"""ℓ, which scales a sampler's proposals: one number, or a schedule in the limit's time."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, formula, words
from limitcore.errors import InputError
from limitcore.formulas.formula import Formula
from limitcore.inputs import Array

_LONGEST_STRIDE = 0.05
_LARGEST = 1e50  # The log acceptance ratio of MALA has ℓ⁶.
Values = TypeVar("Values", float, Array)


class StepSchedule:
    """ℓ(t): a formula in t, a callable, or rows (t, ℓ), linear between them and level outside."""

    def __init__(self, given: object) -> None:
        self.rows: Array | None = None
        self.is_formula = isinstance(given, str)
        self._function: Callable[[Array], Array]
        if isinstance(given, str):
            self._function, self._text = Formula(given, ("t",), "ell"), given
        elif callable(given):
            self._function, self._text = np.vectorize(given, otypes=[float]), "your function of t"
        else:
            self.rows = rows = inputs.frozen(inputs.array("ell", given))
            if rows.ndim != 2 or rows.shape[1] != 2 or not rows.size:
                raise InputError(
                    "ell must be a number, a function of t, or rows of a time and a value, such "
                    f"as [[0, 3], [2, 1.7]], but is {inputs.shown(given)}."
                )
            times = inputs.increasing("The times in ell", rows[:, 0])
            self._function = lambda t: np.interp(t, times, rows[:, 1])
            self._text = f"a schedule from {rows[0, 1]:.4g} to {rows[-1, 1]:.4g}"
        self(0.0 if self.rows is None else self.rows[:, 0])

    def __call__(self, t: ArrayLike) -> Any:
        times = np.asarray(t, float)
        values = self._function(times) + 0 * times
        if not (valid := (values > 0) & (values < _LARGEST)).all():
            first = np.argmin(valid)
            raise InputError(
                f"ell must be above 0 and finite at all times, but is {values.flat[first]:g} at "
                f"t = {times.flat[first]:g}. Correct the schedule."
            )
        return values

    def __repr__(self) -> str:
        return self._text


Step = float | StepSchedule
StepLike = Step | str | Callable[[float], float] | ArrayLike
"""ℓ as a user gives it."""


def scaled_step(
    ell: object, proposal_sd: float | None, dim: int | None, power: float = 1.0
) -> Step:
    """ℓ, given as itself or as the proposal's standard deviation √(2ℓ²/N^power)."""
    if (ell is None) == (proposal_sd is None):
        variance = f"2 ell² / dim{exponent(power)}"
        raise InputError(f"Give exactly one of ell and proposal_sd, which is √({variance}).")
    if isinstance(ell, StepSchedule):
        return ell
    if callable(ell) or isinstance(ell, str | list | tuple) or np.asarray(ell).ndim:
        return StepSchedule(ell)
    if ell is None:
        if dim is None:
            raise InputError("proposal_sd gives ell only for a known dimension. Pass dim too.")
        sd = inputs.positive("proposal_sd", proposal_sd)
        ell = sd / deviation(1.0, inputs.count("dim", dim), power)
    if (value := inputs.positive("ell", ell)) >= _LARGEST:
        raise InputError(f"ell must be below {_LARGEST:g}, but is {value:g}. Rescale the target.")
    return value


def exponent(power: float) -> str:
    return "" if power == 1 else f"^({Fraction(power).limit_denominator(12)})"


def deviation(ell: Values, dim: float, power: float = 1.0) -> Values:
    """The standard deviation of a proposal in each coordinate."""
    return ell * float(np.sqrt(2 / dim**power))


def ell_at(ell: Step, t: Values) -> Values:
    return ell(t) if isinstance(ell, StepSchedule) else ell + 0 * t


def longest_stride(ell: Step, t: float = 0.0) -> float:
    """How far an adaptive solver may go from t without overlooking a change of ℓ."""
    if not isinstance(ell, StepSchedule):
        return np.inf
    if ell.rows is None:
        return _LONGEST_STRIDE * max(1.0, t / 5)
    ahead = ell.rows[ell.rows[:, 0] > t + 1e-9, 0]
    return float(ahead[0] - t) if ahead.size else np.inf


def shown(ell: Step) -> str:
    return str(ell) if isinstance(ell, StepSchedule) else f"{ell:.4g}"


def describe(ell: Step) -> Description:
    """Say what ℓ is, for a sentence."""
    if isinstance(ell, StepSchedule) and not ell.is_formula:
        return words(formula("ℓ ="), f" {ell}")
    return formula(f"ℓ = {shown(ell)}")
