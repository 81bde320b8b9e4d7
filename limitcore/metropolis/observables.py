"""What a sampler records besides the state's first coordinates."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.inputs import Array

Quantity = Callable[[Array], Array]
"""A function of states x, from (replicas, dim) to (replicas,)."""
MOST_OBSERVABLES = 16


@dataclass(frozen=True)
class Observables:
    """Points t at which to record a path, and named functions of the state."""

    points: tuple[float, ...] = ()
    functionals: tuple[tuple[str, StateFunction], ...] = ()

    @classmethod
    def of(cls, points: ArrayLike | None, functionals: object) -> "Observables":
        functionals = {} if functionals is None else functionals
        if not isinstance(functionals, Mapping) or not all(
            isinstance(name, str) and (isinstance(f, str) or callable(f))
            for name, f in functionals.items()
        ):
            raise InputError(
                "functionals must map names to formulas or callables, but is "
                f"{inputs.shown(functionals)}."
            )
        for name in functionals:
            if not name.strip() or re.match(r"mode \d|path x[(\[]|mean of S$", name):
                raise InputError(
                    f"A functional's name must not be empty or that of another check, but one is "
                    f"{inputs.shown(name)}. Rename it."
                )
        listed = () if points is None or not np.size(points) else inputs.vector("points", points)
        if not all(0 < point < 1 for point in listed):
            raise InputError(
                f"points must lie strictly between 0 and 1, but is {inputs.shown(points)}."
            )
        if max(len(listed), len(functionals)) > MOST_OBSERVABLES:
            raise InputError(f"Give at most {MOST_OBSERVABLES} points, and as many functionals.")
        return cls(tuple(dict.fromkeys(map(float, listed))), tuple(functionals.items()))
