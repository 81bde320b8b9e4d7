"""How a solver's errors fall with its step, from runs that share one Brownian path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from compare import rates
from compare.results import Estimate
from limitcore import InputError, inputs, text
from limitcore.engine.streams import Source
from limitcore.formula import Formula, coordinate_names, evaluate
from limitcore.inputs import Array, Seed
from limits import SOLVERS
from limits.initial import Equation, for_all, initial, require_equation
from limits.sde.integration import Integration

_REFERENCE_HALVINGS = 4
"""The reference's own error then adds at most about 0.03 to an order."""
_CLEAR = 4.0
"""Standard errors by which an error must differ from 0 to enter the fit."""
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Order:
    """One kind of error at each step, and the power of the step at which it falls."""

    name: str
    errors: tuple[Estimate, ...]
    declared: float
    measured: Estimate | None
    """None unless three errors stand clear of their noise. The interval is of sampling error."""
    fitted: int
    """How many of the errors, from the longest step on, entered the fit."""
    remark: str = ""

    def __str__(self) -> str:
        found = "not measured" if self.measured is None else self.measured
        return f"{self.name}: order {found}, declared {self.declared:g}. {self.remark}".strip()


@dataclass(frozen=True)
class Convergence:
    solver: str
    steps: tuple[float, ...]
    strong: Order
    weak: Order

    def __repr__(self) -> str:
        rows: list[tuple[str, ...]] = [("dt", "strong error", "weak error")]
        for dt, *errors in zip(self.steps, self.strong.errors, self.weak.errors, strict=True):
            rows.append((f"{dt:.4g}", *(f"{e.value:.3g} ± {e.high - e.value:.2g}" for e in errors)))
        return f"The {self.solver} solver\n{text.table(rows)}\n{self.strong}\n{self.weak}"


def convergence(
    equation: Equation,
    *,
    x0: Any,
    until: float,
    dt: float | None = None,
    levels: int = 5,
    solver: str | None = None,
    functional: str | Callable[[Array], Any] | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = 0,
    threads: int | None = None,
) -> Convergence:
    """The strong error E‖X − X*‖ and the weak error |E f(X) − E f(X*)| at the time `until`.

    The steps are dt, by default until/16, and its halves down to `levels` of them. X* takes steps
    16 times shorter than the last, on the same Brownian path and with the same jump draws.
    f is the `functional`, a formula in x or a callable on (replicas, dim). By default it is the
    coordinate or squared coordinate whose error at the longest step is the clearest.
    """
    require_equation(equation)
    inputs.one_of("solver", solver, (None, *SOLVERS))
    until, seed = inputs.positive("until", until), inputs.seed(rng)
    dt = until / 16 if dt is None else inputs.positive("dt", dt)
    levels, replicas = inputs.count("levels", levels, most=12), inputs.count("replicas", replicas)
    if levels < 3 or replicas < 100:
        raise InputError("An order needs at least 3 levels and 100 replicas. Raise them.")
    start = for_all(initial(equation, x0, replicas, Source(seed, "convergence start")), replicas)
    functionals = _functionals(functional, start)
    integration = Integration.of(equation.as_sde(), start, np.array([until]), solver)
    finest = levels - 1 + _REFERENCE_HALVINGS
    grids = {level: integration.grid(dt, 2**level) for level in (*range(levels), finest)}
    source = Source(seed, "convergence")
    *ends, best = (
        integration.paths(grid, source, cells=2 ** (finest - level), threads=threads)[:, 0]
        for level, grid in grids.items()
    )
    steps, declared = np.array([grid.longest for grid in grids.values()][:-1]), integration.orders
    distances = [np.linalg.norm(end - best, axis=1) for end in ends]
    strong = _order("strong error E‖X − X*‖", steps, distances, np.abs(best), declared.strong)
    gaps = {name: f(ends[0]) - f(best) for name, f in functionals.items()}
    name = max(gaps, key=lambda key: abs(gaps[key].mean()) / max(gaps[key].std(), 1e-300))
    truth = functionals[name](best)
    changes = [functionals[name](end) - truth for end in ends]
    weak = _order(f"weak error in E {name}", steps, changes, np.abs(truth), declared.weak)
    if integration.terms.collective and weak.measured:
        weak = replace(weak, remark="The replicas interact, so the intervals are too narrow.")
    return Convergence(integration.solver.name, tuple(steps.tolist()), strong, weak)


def _functionals(given: Any, start: Array) -> dict[str, Callable[[Array], Array]]:
    dim = start.shape[1]
    if callable(given):
        return {"f(x)": lambda x: _finite(inputs.called("functional", given, (len(x),), x))}
    inputs.instance("functional", given, str | None, "a formula in x, or a callable")
    own = ["x"] if dim == 1 else list(coordinate_names(dim))

    def parsed(formula: str) -> Callable[[Array], Array]:
        names = coordinate_names(dim)
        tree = Formula(formula, tuple(names), "functional").tree
        return lambda x: _finite(
            evaluate(tree, {k: x[:, i] for k, i in names.items()}) + 0 * x[:, 0]
        )

    return {each: parsed(each) for each in ([given] if given else own + [f"{x}**2" for x in own])}


def _finite(values: Array) -> Array:
    return inputs.array("The functional", values)


def _order(name: str, steps: Array, changes: list[Array], sizes: Array, declared: float) -> Order:
    means = np.array([change.mean() for change in changes])
    noises = np.array([change.std(ddof=1) / np.sqrt(len(change)) for change in changes])
    errors = tuple(
        Estimate(size, max(size - 1.96 * noise, 0.0), size + 1.96 * noise)
        for size, noise in zip(np.abs(means).tolist(), noises.tolist(), strict=True)
    )
    rounding, sign = _ROUNDING * sizes.mean(), np.sign(means[0])
    count = int(np.cumprod(sign * means > np.maximum(_CLEAR * noises, rounding)).sum())
    if count >= 3:
        fit = rates.fit(-np.log(steps[:count]), [sign * change for change in changes[:count]])
        return Order(name, errors, declared, fit.interval(), count)
    remark = "The errors are lost in their noise. Use a longer dt, or more replicas."
    if np.abs(changes[-1]).mean() <= rounding:
        remark = "The errors are down to rounding: the solver is exact here, or dt is very short."
    return Order(name, errors, declared, None, 0, remark)
