"""A law written as text, such as `norm(0, 1)`."""

import ast
from typing import TypeVar

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.formulas.formula import LONGEST, Formula
from limitcore.laws import Distribution, scalar_law
from limitcore.starts import calls_a_law

Given = TypeVar("Given")
NAMES = [
    "bernoulli",
    "beta",
    "binom",
    "cauchy",
    "chi",
    "chi2",
    "expon",
    "f",
    "gamma",
    "geom",
    "gumbel_l",
    "gumbel_r",
    "halfnorm",
    "invgamma",
    "laplace",
    "logistic",
    "lognorm",
    "norm",
    "pareto",
    "poisson",
    "rayleigh",
    "t",
    "triang",
    "truncnorm",
    "uniform",
    "weibull_min",
]
"""SciPy's laws whose quantiles are quick to evaluate."""


def start_of(given: Given) -> Given | Distribution:
    """A sampler's start. Text is a law if it calls one, and otherwise a word or a formula."""
    return parse_law(given) if isinstance(given, str) and calls_a_law(given) else given


def parse_law(text: str) -> Distribution:
    """A frozen SciPy law. Its arguments are SciPy's, and may be arithmetic such as `sqrt(2)`."""
    from scipy import stats

    try:
        call = ast.parse(text.strip(), mode="eval").body if len(text) <= LONGEST else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise InputError(f'law must read like "norm(0, 1)", but is {inputs.shown(text)}.')
    name = call.func.id
    if name not in NAMES:
        raise InputError(f"There is no law {name!r}. {inputs.suggestion(name, NAMES)}")

    def value(node: ast.expr) -> float:
        return float(
            Formula(ast.get_source_segment(text.strip(), node) or "", (), "law's argument")()
        )

    family, arguments = getattr(stats, name), list(map(value, call.args))
    keywords = {str(keyword.arg): value(keyword.value) for keyword in call.keywords}
    try:
        with np.errstate(all="ignore"):
            return scalar_law(family(*arguments, **keywords))
    except (TypeError, InputError):
        wanted = [family.shapes, "loc", None if hasattr(family, "pmf") else "scale"]
        raise InputError(
            f"law = {text!r} has missing or invalid arguments. Write "
            f"{name}({', '.join(filter(None, wanted))}), as in scipy.stats."
        ) from None
