"""A log density and its gradient, for NumPy and, where it can be traced, for a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from limitcore import inputs
from limitcore.expressions.evaluation import evaluate_all
from limitcore.expressions.graph import (
    CALL,
    Expression,
    apply,
    nodes_of,
    real,
    substituted,
    variable,
)
from limitcore.expressions.precision import faithful
from limitcore.expressions.source import Body
from limitcore.formulas.calculus import reverse_gradient
from limitcore.formulas.formula import Formula, coordinate_names, state_function
from limitcore.inputs import Array
from limitcore.posterior import Posterior
from limitcore.tracing.array import symbols
from limitcore.tracing.branches import through_branches, tracing
from limitcore.tracing.replicas import TRACED, checked_owners, owners_of
from limitcore.tracing.trace import MOST_OPERATIONS, TooLarge, Trace, Untraceable

Function = Callable[[Array], Array]

TILE = 4
"""The rows of data that a regression's kernel takes at once."""
SHORTEST_DIFFERENCE = 1e-4
"""The step of a central difference where rounding is slight, in units of the target's spread."""
_GRADIENT_NOISE = 0.004
"""The norm of the rounding error in a gradient that is harmless, in the same units."""
_NOT_COMPILED = "compiled=False was given."


@dataclass(frozen=True, eq=False)
class Program:
    """The source of a kernel's `evaluate`, and the numbers that it reads."""

    definitions: str
    data: Array


@dataclass(frozen=True, eq=False)
class Density:
    """Both functions take points as (count, dim). Outside the support `log` is not finite."""

    dim: int
    log: Function
    gradient: Function | None
    gradient_from: str
    """One of "exact", "given" and "differences". Differences need the target's spread first."""
    program: Program | None = None
    in_numpy: str = ""
    """Why there is no program."""

    def with_differences(self, factor: Array, noise: float) -> "Density":
        """Supply a missing gradient, by differences along the columns of a triangular factor."""
        if self.gradient is not None:
            return self
        step = difference_step(noise, self.dim)
        return replace(self, gradient=partial(differences, self.log, factor, step=step))


def difference_step(noise: float, dim: int) -> float:
    """Choose the step δ for values whose rounding errors have the standard deviation `noise`.

    Rounding moves each slope by noise/(√2 δ). The step is the shortest that makes this harmless,
    since a long one blurs kinks. It stops where the truncation error δ²/6 would outweigh the gain.
    """
    harmless = noise * (dim / 2) ** 0.5 / _GRADIENT_NOISE
    balanced = (3 * noise) ** (1 / 3)
    return max(min(harmless, balanced, 1.0), SHORTEST_DIFFERENCE)


def differences(log: Function, factor: Array, x: Array, step: float = SHORTEST_DIFFERENCE) -> Array:
    """Approximate the gradient by central differences along the columns of `factor`.

    Within a step of the support's edge, the difference is one-sided.
    """
    with np.errstate(all="ignore"):
        ahead = np.array([log(x + shift) for shift in step * factor.T])
        behind = np.array([log(x - shift) for shift in step * factor.T])
        slopes = (ahead - behind) / (2 * step)
        if not np.isfinite(slopes).all():
            here = log(x)
            one_sided = np.where(np.isfinite(ahead), ahead - here, here - behind) / step
            slopes = np.where(np.isfinite(slopes), slopes, one_sided)
    return solve_triangular(factor, slopes, trans="T", lower=True, check_finite=False).T


def of_posterior(posterior: Posterior, *, compiled: bool) -> Density:
    """Make the density of a regression, whose kernel loops over the rows of its data."""
    density = Density(
        dim=posterior.dim,
        log=lambda w: posterior.evaluate(w)[0],
        gradient=lambda w: posterior.evaluate(w)[1],
        gradient_from="exact",
    )
    if not compiled:
        return replace(density, in_numpy=_NOT_COMPILED)
    count, features = posterior.rows.shape
    table = np.pad(
        np.column_stack([posterior.rows, posterior.targets]), [(0, -count % TILE), (0, 0)]
    )
    # A row of zeros has the same loss at all weights, which the kernel takes away again.
    padding = replace(posterior, rows=table[count:, :-1], targets=table[count:, -1])
    offset = -padding.evaluate(np.zeros((1, posterior.dim)))[0][0]
    head = [len(table), features, posterior.outputs, posterior.precision, offset]
    tiles = table.reshape(-1, TILE, features + 1).swapaxes(1, 2)
    module = "discrete.metropolis.densities.posterior_kernel"
    definitions = f"from {module} import {posterior.loss}_posterior as evaluate\n"
    return replace(density, program=Program(definitions, np.concatenate([head, tiles.ravel()])))


def of_function(given: object, gradient: Function | None, dim: int) -> Density:
    """Make the density of a formula or a callable as it stands, with nothing traced."""
    log = state_function("log_density", given, dim)
    if gradient is None:
        return Density(dim, log, None, "differences")
    inputs.instance("gradient", gradient, Callable, "a callable from (replicas, dim) to the same")
    return Density(dim, log, lambda x: inputs.called("gradient", gradient, x.shape, x), "given")


def traced(density: Density, given: object, *, compiled: bool) -> Density:
    """Add the exact gradient and a program, as far as the density can be read as an expression."""
    names = [f"x[{i}]" for i in range(density.dim)]
    try:
        expr = _expression(given, names)
    except Untraceable as error:
        return replace(density, in_numpy=error.reason)
    slopes = reverse_gradient(expr, names)

    def gradient(x: Array) -> Array:
        with np.errstate(all="ignore"):
            columns = evaluate_all(slopes, dict(zip(names, x.T.copy(), strict=True)))
        return np.column_stack([np.broadcast_to(column, len(x)) for column in columns])

    exact = replace(density, gradient=gradient, gradient_from="exact")
    if not compiled:
        return replace(exact, in_numpy=_NOT_COMPILED)
    try:
        return replace(exact, program=_program(expr, names))
    except TooLarge as error:
        # A gradient that was given is far quicker than so long an expression in NumPy.
        return replace(density if density.gradient else exact, in_numpy=error.reason)


def _expression(given: object, names: list[str]) -> Expression:
    """Parse a formula, or run a callable on symbols for two replicas."""
    if isinstance(given, str):
        expr = Formula(given, tuple(coordinate_names(len(names))), "log_density").expr
        return substituted(expr, {"x": variable(names[0])})
    assert callable(given)
    trace = Trace()
    x = symbols([names, [f"other {name}" for name in names]], trace)
    with tracing(trace):
        (values,) = through_branches(trace, lambda: [x.wrapped(given(x.like(x.entries.copy())))])
    if values.shape != (TRACED,):
        raise Untraceable("a result whose shape depends on the number of replicas", "")
    first, second = map(real, values.entries)
    owners = checked_owners([first], [second], dict(zip(*x.entries, strict=True)))
    whose = owners_of(list(trace.guards), owners)
    guards = [guard for guard, owner in zip(trace.guards, whose, strict=True) if owner != 1]
    expr = first
    for guard in guards:
        expr = apply("where", guard, expr, np.nan)
    if any(node.op == CALL for node in nodes_of([expr])):
        raise Untraceable("a look-up in a table", "")
    return expr


def _program(expr: Expression, names: list[str]) -> Program:
    """Write the kernel's function. Its constants are data, so other values need no new kernel."""
    places: dict[str, int] = {}

    def constant(number: float) -> str:
        return f"data[{places.setdefault(number.hex(), len(places))}]"

    (value,) = faithful([expr])
    body = Body([value, *map(real, reverse_gradient(value, names))], constant=constant)
    if len(body.lines) > MOST_OPERATIONS:
        raise TooLarge
    result, *slopes = body.results
    # LLVM moves what only the gradient needs into its branch.
    stores = "; ".join(f"slopes[{i}] = {code}" for i, code in enumerate(slopes))
    head = "evaluate(x, slopes, scores, data, with_slopes)"
    definitions = body.function(head, f"if with_slopes: {stores}", f"return spread({result})")
    return Program(definitions, np.array([*map(float.fromhex, places), 0.0]))
