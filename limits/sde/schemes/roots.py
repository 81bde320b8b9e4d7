"""The bounds that roots in the noise imply for a run, given its start and its drift.

`Domain.implied_by` reads what the formulas alone imply. A root may also be real on several
intervals, have other factors, or be guarded as in sqrt(max(x, 0)). The process then still stays on
its start's side of a point where the noise vanishes and the drift points back.
"""

from dataclasses import replace

import numpy as np

from limitcore.expressions.graph import Expr, Expression, variables_in
from limitcore.formulas.formula import coordinate_of
from limitcore.inputs import Array
from limits.sde.equations.domain import interval_around, radicands_of
from limits.sde.equations.terms import Terms
from limits.sde.schemes.trials import Trials

_TRIED = 3


def with_implied_bounds(trials: Trials, x0: Array) -> Terms:
    terms = trials.terms
    if terms.domain.stated or terms.channels or terms.stable or terms.means:
        return terms
    radicands: dict[int, list[Expression]] = {}
    for expr in map(_unguarded, radicands_of(terms.diffusion.exprs)):
        for name in variables_in(expr):
            if name[:2] == "x[" and np.isinf(terms.domain.ends[:, coordinate_of(name)]).all():
                radicands.setdefault(coordinate_of(name), []).append(expr)
    ends = terms.domain.ends.copy()
    for i, exprs in radicands.items():
        for side, end in enumerate(_interval(trials, i, exprs, x0[:, i])):
            if np.isfinite(end) and _turns_back(trials, i, side, end):
                ends[side, i] = end
    if (ends == terms.domain.ends).all():
        return terms
    return replace(terms, domain=replace(terms.domain, ends=ends))


def _unguarded(expr: Expression) -> Expression:
    match expr:
        case Expr("absolute", (inner,)) | Expr("maximum", (inner, 0.0) | (0.0, inner)):
            return inner
    return expr


def _interval(trials: Trials, i: int, exprs: list[Expression], starts: Array) -> Array:
    """Give the ends around the starts that neither the time nor the other coordinates move."""
    times = np.resize(trials.times[::13], _TRIED)
    found = []
    for t, x in zip(times, trials.states, strict=False):
        others = {f"x[{j}]": value for j, value in enumerate(x)}
        known = {**trials.terms.parameters, **others, "t": t}
        found.append(interval_around(f"x[{i}]", exprs, known, starts.min(), starts.max()))
    return np.where(np.all(np.equal(found, found[0]), axis=0), found[0], [-np.inf, np.inf])


def _turns_back(trials: Trials, i: int, side: int, end: float) -> bool:
    drift, variance = trials.along(np.array([i]), np.array([[end, trials.states[0, i]]]))
    is_quiet = variance[0, 0].max() <= 1e-12 * variance[0, 1].max()
    return bool(is_quiet and ((1 - 2 * side) * drift[0, 0] >= 0).all())
