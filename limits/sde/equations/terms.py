"""An equation's coefficients, read and checked for a known dimension."""

import numbers
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.evaluation import evaluate, evaluate_all
from limitcore.expressions.graph import (
    CALL,
    VARIABLE,
    Expr,
    Expression,
    fold,
    remade,
    variable,
    variables_in,
)
from limitcore.expressions.precision import faithful
from limitcore.formulas.formula import Formula, coordinate_names
from limitcore.inputs import Array
from limits.sde.equations.callables import Function, Known, Time
from limits.sde.equations.domain import Domain
from limits.sde.equations.marks import Marks

MOST_OPERATIONS = 1500
"""In all the formulas together. Beyond it, compiling would take longer than most runs."""
NOISE_TERMS = ("diffusion", "stable.scale")
_WIDEST_BY_ROWS = 7
_WIDEST_SPARSE_NOISE = 16
"""Up to this dimension, diagonal noise with zeros becomes a matrix that draws fewer normals."""


@dataclass(frozen=True)
class Formulas:
    """A coefficient as an array of expressions in t, x[i], mark[i] and the names in `known`."""

    name: str
    shape: tuple[int, ...]
    exprs: tuple[Expression, ...]
    function: Function | None = field(default=None, compare=False)
    """The callable that the expressions were read from, if any. On numbers it is the faster."""
    collective = False

    @property
    def vanishes(self) -> bool:
        return all(expr == 0 for expr in self.exprs)

    @cached_property
    def _numbers(self) -> Array | None:
        is_constant = not any(isinstance(expr, Expr) for expr in self.exprs)
        return np.array(self.exprs, float).reshape(1, *self.shape) if is_constant else None

    def __call__(self, t: Time, x: Array, known: Known, mark: Array | None = None) -> Array:
        """With a first axis of the replicas, or of length 1 if all share the value."""
        if self.function and isinstance(x, np.ndarray):
            return self.function(t, x, known, mark)
        if self._numbers is not None and isinstance(x, np.ndarray):
            return self._numbers.copy()
        values = {**known, "t": np.float64(t) if isinstance(t, float | int) else t[:, 0]}
        # Each formula reads whole columns, which are slow to reach within long rows.
        is_wide = isinstance(x, np.ndarray) and x.shape[1] > _WIDEST_BY_ROWS
        values |= {f"x[{i}]": column for i, column in enumerate(x.T.copy() if is_wide else x.T)}
        if mark is not None:
            values |= {f"mark[{i}]": column for i, column in enumerate(mark.T)}
        columns = evaluate_all(self.exprs, values)
        count = max((getattr(column, "size", 1) for column in columns), default=1)
        result = np.empty_like(x, shape=(count, len(columns)), order="F" if is_wide else "C")
        for i, column in enumerate(columns):
            result[:, i] = column
        return (
            result.copy().reshape(count, *self.shape)
            if is_wide
            else result.reshape(count, *self.shape)
        )


Term = Formulas | Function


@dataclass(frozen=True, eq=False)
class Channel:
    rate: Term
    size: Term
    marks: Marks


@dataclass(frozen=True, eq=False)
class StableTerm:
    alpha: float
    beta: float
    scale: Term


@dataclass(frozen=True, eq=False)
class Terms:
    dim: int
    drift: Term
    diffusion: Term
    channels: tuple[Channel, ...]
    parameters: dict[str, float]
    means: dict[str, Expression]
    """What to average over the replicas for each name. A later one may use the earlier ones."""
    domain: Domain
    stratonovich: bool
    stable: StableTerm | None = None

    def __iter__(self) -> Iterator[Term]:
        yield from (self.drift, self.diffusion)
        for channel in self.channels:
            yield from (channel.rate, channel.size)
        if self.stable:
            yield self.stable.scale

    def mapped(self, change: Callable[[Term], Term]) -> "Terms":
        return replace(
            self,
            drift=change(self.drift),
            diffusion=change(self.diffusion),
            channels=tuple(Channel(change(c.rate), change(c.size), c.marks) for c in self.channels),
            stable=self.stable and replace(self.stable, scale=change(self.stable.scale)),
        )

    def faithful(self) -> "Terms":
        """Mark what must be computed to the last bit. A rate may compare what a jump has made."""
        sizes = [channel.size.exprs for channel in self.channels if channel.size.exprs]
        feeds = {variable(f"x[{i}]"): [size[i] for size in sizes] for i in range(self.dim)}
        marked = iter(faithful([expr for term in self for expr in term.exprs], feeds=feeds))
        exprs = {id(term): tuple(next(marked) for _ in term.exprs) for term in self}
        return self.mapped(
            lambda term: (
                replace(term, exprs=exprs[id(term)]) if isinstance(term, Formulas) else term
            )
        )

    @property
    def random(self) -> bool:
        return bool(self.noises or self.channels or self.stable)

    @property
    def noises(self) -> int:
        return self.diffusion.shape[-1]

    @cached_property
    def _sides(self) -> list[bool]:
        return [bool(np.isfinite(side).any()) for side in self.domain.ends]

    @property
    def bounded(self) -> bool:
        return any(self._sides)

    @cached_property
    def formulas(self) -> bool:
        return all(isinstance(term, Formulas) for term in self)

    @cached_property
    def timed(self) -> bool:
        return self.uses("t", *self, means=False)

    @property
    def rates(self) -> list[Term]:
        return [channel.rate for channel in self.channels]

    @property
    def needs_all(self) -> bool:
        """Whether a callable must be given all the replicas at once."""
        return any(term.collective for term in self)

    @property
    def collective(self) -> bool:
        """Whether the replicas act on one another."""
        return bool(self.means) or self.needs_all

    def uses(self, variable: str, *terms: Term, means: bool = True) -> bool:
        """Whether any of these terms may depend on t, or on x. Means change with both."""
        return any(
            (isinstance(term, Function) and (variable != "t" or term.reads_time))
            or any(
                name.partition("[")[0] == variable or (means and name in self.means)
                for name in variables_in(*term.exprs)
            )
            for term in terms
        )

    def known(self, t: float = 0.0, x: Array | None = None) -> Known:
        """The parameters, and if the replicas' states are given the means too."""
        values: dict[str, float] = {k: np.float64(v) for k, v in self.parameters.items()}
        if x is not None and self.means:
            inside = self.inside(x)
            for name, expr in self.means.items():
                values[name] = Formulas(name, (), (expr,))(t, inside, values).mean()
        return values

    def inside(self, x: Array) -> Array:
        lower, upper = self.domain.ends
        has_lower, has_upper = self._sides
        x = np.maximum(x, lower) if has_lower else x
        return np.minimum(x, upper) if has_upper else x


def is_zero(given: object) -> bool:
    return isinstance(given, str | numbers.Real) and given in (0, "0")


def is_common(given: object) -> bool:
    """Whether it is one number, or one formula free of x, which any coordinate can take."""
    is_free = isinstance(given, str) and not re.search(r"\bx\b", given)
    return is_free or isinstance(given, numbers.Real)


def length_of(name: str, given: object) -> int | None:
    """How many coordinates a term is for. A callable does not tell, and a plain 0 suits any."""
    return None if callable(given) or is_zero(given) else len(_entries(name, given))


def _entries(name: str, given: object) -> NDArray[np.object_]:
    try:
        entries = np.atleast_1d(np.array(given, dtype=object))
    except ValueError:
        entries = np.array([None])
    usable = all(isinstance(entry, str | numbers.Real) for entry in entries.flat)
    if not (usable and entries.size and entries.ndim <= 1 + (name in NOISE_TERMS)):
        matrix = "rows of equal length for a matrix, " if name in NOISE_TERMS else ""
        raise InputError(
            f"{name} must be a formula, a list of one for each coordinate, {matrix}or a callable "
            f"f(t, x), but is {inputs.shown(given)}."
        )
    return entries


class Reader:
    """Reads the terms of one equation, and collects the means that they use."""

    def __init__(self, dim: int, parameters: Mapping[str, float]) -> None:
        self.dim, self.parameters = dim, parameters
        self.means: dict[str, Expression] = {}

    def vector(self, name: str, given: object, marks: int = 0) -> Term:
        if callable(given):
            return Function(name, given, "noise" if name in NOISE_TERMS else "vector", marks)
        entries = _entries(name, [0.0] if is_zero(given) else given)
        entries = entries.repeat(self.dim) if is_common(given) else entries
        exprs = tuple(self._expr(name, entry, marks) for entry in entries.flat)
        return Formulas(name, entries.shape, exprs)

    def noise(self, name: str, given: object) -> Term:
        """Without the noises that act on nothing."""
        term = self.vector(name, given)
        if isinstance(term, Function) or 0 not in term.exprs:
            return term
        if term.vanishes:
            return Formulas(term.name, (self.dim, 0), ())
        if len(term.shape) == 1 and self.dim > _WIDEST_SPARSE_NOISE:
            return term
        columns = [column for column in columns_of(term) if any(expr != 0 for expr in column)]
        exprs = tuple(expr for row in zip(*columns, strict=True) for expr in row)
        return Formulas(term.name, (self.dim, len(columns)), exprs)

    def rate(self, name: str, given: object) -> Term:
        if callable(given):
            return Function(name, given, "rate", 0)
        expr = self._expr(name, given, 0)
        constant = variables_in(expr) <= set(self.parameters)
        if constant and not inputs.nonnegative(name, evaluate(expr, self.parameters)):
            expr = 0.0
        return Formulas(name, (), (expr,))

    def _expr(self, name: str, entry: object, marks: int) -> Expression:
        if not isinstance(entry, str):
            return inputs.number(name, entry)
        own = [f"mark[{i}]" for i in range(marks)] + (["mark"] if marks == 1 else [])
        names = ("t", *self.parameters, *own, *coordinate_names(self.dim))
        return self._plain(name, Formula(entry, names, name, of_an_equation=True).expr)

    def _plain(self, name: str, expr: Expression) -> Expression:
        """With one name for each variable, a name for each mean, and numbers as exponents."""

        def plain(node: Expr, *operands: Expression) -> Expression:
            if node.op == VARIABLE:
                return variable(f"{node.label}[0]") if node.label in ("x", "mark") else node
            if node.op == CALL:
                return self._mean(name, *operands)
            if node.op == "power" and variables_in(operands[1]) <= set(self.parameters):
                return remade(node, operands[0], float(evaluate(operands[1], self.parameters)))
            return remade(node, *operands)

        return fold([expr], plain)[0]

    def _mean(self, name: str, averaged: Expression) -> Expr:
        if any(each.startswith("mark[") for each in variables_in(averaged)):
            raise InputError(f"{name} takes the mean of a mark. Write that as a number.")
        found = next((k for k, v in self.means.items() if v == averaged), f"mean {len(self.means)}")
        self.means[found] = averaged
        return variable(found)


def as_matrix(b: Array) -> Array:
    """A noise's coefficient as (replicas, dim, noises), even if it is diagonal."""
    return b if b.ndim == 3 else b[:, :, None] * np.eye(b.shape[1])


def variances(b: Array) -> Array:
    """Give each coordinate's variance in a unit of time, from a noise's coefficient."""
    return b * b if b.ndim == 2 else (b * b).sum(axis=2)


def columns_of(diffusion: Formulas) -> list[list[Expression]]:
    """For each noise, its coefficient in each coordinate."""
    exprs, (dim, *noises) = diffusion.exprs, diffusion.shape
    if noises:
        return [list(exprs[j :: noises[0]]) for j in range(noises[0])]
    return [[expr if i == j else 0.0 for i in range(dim)] for j, expr in enumerate(exprs)]
