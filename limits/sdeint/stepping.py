"""Step the functions of an sdeint call through its times."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from limitcore.errors import DivergenceError
from limitcore.expressions.graph import call
from limitcore.expressions.source import source
from limitcore.inputs import Array
from limitcore.tracing.array import Symbols, entries_in, symbols
from limits.sde.accuracy.stability import Moment, require_stable
from limits.sde.equations.callables import Time
from limits.sde.equations.equation import SDE
from limits.sde.equations.terms import Term
from limits.sde.integration import Integration
from limits.sde.schemes import areas
from limits.sde.schemes.classical import MIXED, SOLVERS, Solver
from limits.sde.schemes.field import Field
from limits.sdeint.functions import System
from limits.sdeint.sdeint_schemes import RNG

_MOST_FOR_FLOATS = 100
"""Of dim · noises². Beyond it, one path is stepped faster by NumPy than by Python's own floats."""
_WRITTEN: dict[object, CodeType] = {}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Direct(Field):
    """Calls f and G without the usual checks, which for one path would take longer than they do."""

    system: System

    def b(self, t: Time, x: Array, column: int | None = None) -> Array:
        if column is None or not self.system.by_columns:
            return super().b(t, x, column)
        return self._called(1 + column, t, x)

    def columns(self, t: Time, x: Array, moves: Array) -> Array:
        if len(x) > 1 or isinstance(x, Symbols):
            return super().columns(t, x, moves)
        return self.system.columns(float(self.held(t)), np.ascontiguousarray(x + moves[0].T))

    def value(self, term: Term, t: Time, x: Array, mark: Array | None = None) -> Array:
        if term is self.terms.drift or not self.system.by_columns:
            return self._called(int(term is not self.terms.drift), t, x)
        return np.stack([self.b(t, x, j) for j in range(self.system.noises)], axis=2)

    def _called(self, which: int, t: Time, x: Array) -> Array:
        """f, G, or one of G's columns. On symbols it is a line of code that calls them."""
        t = self.held(t)
        if not isinstance(x, Symbols):
            return self.system.called(which, t, x)
        form = f"functions[{which}]({{}}, [{', '.join(['{}'] * x.size)}])"
        whole = call(form, *entries_in(t, x))
        matrix = which and not self.system.by_columns
        shape = (*x.shape, self.system.noises) if matrix else x.shape
        parts = [call(f"{{}}[{i}]", whole) for i in range(math.prod(shape))]
        return x.like(parts).reshape(shape)


def paths(
    system: System,
    stratonovich: bool,
    times: Array,
    count: int,
    dw: Array | None,
    name: str | None,
    generator: RNG,
) -> Array:
    calculus = "stratonovich" if stratonovich else "ito"
    equation = SDE(drift=system.drift, diffusion=system.diffusion, interpretation=calculus)
    x = np.tile(system.start, (count, 1))
    # A few copies of the start show the kind of noise, even for one path.
    with system.one_by_one():
        integration = Integration.of(equation, x[[0] * 9], times[1:], name, times[0], traced=False)
    solver, kind, lengths = integration.solver, integration.noise, np.diff(times)
    costly = solver.name == "platen" and system.noises > 1  # It calls G twice for each noise.
    if name is None and (solver.orders[kind].strong < 1 or costly):
        solver = SOLVERS["milstein_heun"]
    field = _Direct(integration.terms, {}, solver._calculus(stratonovich, kind), system=system)
    terms = areas.series(system.noises, float(lengths.mean() / np.ptp(times)))
    draw = partial(_noise, solver, kind, terms, generator, system.noises)
    steps: Iterator[Array] | Iterator[tuple[float, ...]]
    if count == 1 and x.size * system.noises**2 <= _MOST_FOR_FLOATS:
        noise = draw(len(lengths), lengths[:, None], None if dw is None else dw[0])
        steps = _in_floats(solver, field, times, *noise)
    elif count == 1:
        w, more = draw(len(lengths), lengths[:, None], None if dw is None else dw[0])
        each = [None] * len(w) if more is None else more[:, None]
        steps = _in_arrays(solver, field, times, x, zip(w[:, None], each, strict=True))
    else:
        noises = (draw(count, h, None if dw is None else dw[:, k]) for k, h in enumerate(lengths))
        steps = _in_arrays(solver, field, times, x, noises)
    with np.errstate(all="ignore"):
        found = np.array(list(steps)).reshape(-1, *x.shape)
    if not np.isfinite(found[-1]).all():
        raise DivergenceError(
            f"A path became infinite or NaN at time {times[len(found) - 1]:.6g}. Use a finer "
            "tspan, or limits.solve, whose steps adapt. If the time stays the same, the equation "
            "itself explodes. If a coefficient is undefined there, clip its argument, as with "
            "numpy.maximum."
        )
    ends = [
        Moment(float(times[0]), float(lengths[0]), x[:1]),
        Moment(float(times[-1]), float(lengths[-1]), found[-1, :32]),
    ]
    with system.one_by_one():
        require_stable(integration.terms, solver, ends)
    return np.ascontiguousarray(found.transpose(1, 0, 2))


def _noise(
    solver: Solver,
    kind: str,
    terms: tuple[int, float],
    generator: RNG,
    noises: int,
    rows: int,
    h: Time,
    given: Array | None,
) -> tuple[Array, Array | None]:
    """The increments, and what else the scheme takes."""

    def normals(width: int) -> Array:
        return generator.standard_normal((rows, width))

    w = normals(noises) * np.sqrt(h) if given is None else given
    if solver._area:
        return w, normals(noises) * np.sqrt(h / 12)
    if not (solver._iterated and kind in MIXED):
        return w, None
    return w, areas.drawn(w, h, terms, normals) if kind == "general" else w[:, :0]


def _in_arrays(
    solver: Solver,
    field: Field,
    times: Array,
    x: Array,
    noises: Iterator[tuple[Array, Array | None]],
) -> Iterator[Array]:
    """The states from the start on, up to the first that is not finite."""
    yield x
    for t, h, noise in zip(times.tolist(), np.diff(times).tolist(), noises, strict=False):
        yield (x := solver._step(field.during(t, h), t, h, x, *noise))
        if not math.isfinite(x.sum()):
            return


def _in_floats(
    solver: Solver, field: _Direct, times: Array, w: Array, more: Array | None
) -> Iterator[tuple[float, ...]]:
    """The same for one path, with the scheme written out for Python's own floats."""
    system, terms = field.system, field.terms
    noise, extra = (w, None) if more is None else (np.hstack([w, more]), more.shape[1])
    key = solver.name, terms.dim, system.noises, system.by_columns, terms.stratonovich, extra
    if key not in _WRITTEN:
        _WRITTEN[key] = compile(_written_out(solver, field, extra), "<scheme>", "exec")
    names: dict[str, Any] = {"sqrt": math.sqrt, "fabs": abs, "maximum": max, "minimum": min}
    names |= {"at_least": max, "at_most": min}
    names |= {"inline": lambda function: function, "functions": system.of_floats}
    exec(_WRITTEN[key], names)
    step, x = names["step"], tuple(system.start.tolist())
    spans = np.column_stack([times[:-1], np.diff(times)]).tolist()
    yield x
    for when, own in zip(spans, noise.tolist(), strict=True):
        yield (x := step(when, x, own))
        if not math.isfinite(sum(x)):
            return


def _written_out(solver: Solver, field: _Direct, extra: int | None) -> str:
    """By running the scheme on symbols, as for a kernel."""

    def row(name: str, count: int) -> Any:
        return symbols([[f"{name}[{i}]" for i in range(count)]])

    (t, h), noises = np.split(row("when", 2), 2, axis=1), field.system.noises
    w, rest = np.split(row("noise", noises + (extra or 0)), [noises], axis=1)
    x = row("x", field.terms.dim)
    after = solver._step(field.during(t, h), t, h, x, w, None if extra is None else rest)
    return source("step(when, x, noise)", entries_in(after)).replace("spread", "")
