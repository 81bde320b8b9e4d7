"""Functionals of a path as a study file writes them, such as "maximum(x)"."""

import re
from collections.abc import Callable, Mapping

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.formulas.formula import Formula
from limitcore.functionals import FirstPassage, Functional, Maximum, Minimum, TimeAverage


def _passage(arguments: str) -> FirstPassage:
    level, _, of = arguments.partition(",")
    return FirstPassage(float(Formula(level, (), "The level")()), of.strip() or "x")


_KINDS: dict[str, Callable[[str], Functional]] = {
    "maximum": Maximum,
    "minimum": Minimum,
    "time_average": TimeAverage,
    "first_passage": _passage,
}


def parse_functionals(texts: Mapping[str, str]) -> dict[str, Functional]:
    found = {}
    for name, text in texts.items():
        call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text, re.DOTALL)
        if not call or call[1] not in _KINDS:
            raise InputError(
                f"The functional {name} is {inputs.shown(text)}. Write maximum(x), minimum(x), "
                "time_average(x) or first_passage(level, x), with any formula in place of x."
            )
        found[name] = _KINDS[call[1]](call[2].strip() or "x")
    return found
