"""A rule's steps and its prox, as a study file states them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.formulas.formula import Formula
from limitcore.inputs import Array
from limitcore.rules import prox
from limitcore.rules.rule import Prox

MAPS = {name.replace("_", "-"): getattr(prox, name) for name in prox.__all__}


@dataclass(frozen=True)
class StepFormula:
    formula: Formula

    @classmethod
    def of(cls, text: str) -> "StepFormula":
        return cls(Formula(text, ("n",), "schedule"))

    def __call__(self, n: ArrayLike) -> Array:
        return self.formula(n)

    def __str__(self) -> str:
        return " ".join(self.formula.text.split())


def parse_prox(table: Mapping[str, object]) -> Prox:
    """Make the ready-made map that a table such as { kind = "box", lower = 0 } names."""
    inputs.one_of("kind in prox", kind := table.get("kind"), list(MAPS))
    options = {key: value for key, value in table.items() if key != "kind"}
    for key, value in options.items():
        if any(isinstance(each, bool) for each in np.array(value, object).flat):
            raise InputError(f"{key} in prox takes no true or false. Write a number there.")
    make = MAPS[str(kind)]
    try:
        inspect.signature(make).bind(**options)
    except TypeError as error:
        keys = ", ".join(inspect.signature(make).parameters)
        raise InputError(f"The prox {kind} cannot be made: {error}. It takes: {keys}.") from None
    return make(**options)
