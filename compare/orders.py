"""How a solver's errors fall with its step, from runs that share one Brownian path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from compare.markup import html_table
from compare.results import Estimate
from compare.verdicts import rates
from limitcore import inputs, text
from limitcore.engine.streams import Source
from limitcore.errors import DivergenceError, InputError
from limitcore.formulas.formula import StateFunction, coordinate_names, state_function
from limitcore.inputs import Array, Seed
from limits.processes.initial import Equation, for_all, initial, require_equation
from limits.sde.accuracy import longest_step
from limits.sde.integration import Integration
from limits.sde.schemes import SOLVERS

_REFERENCE_HALVINGS = 5
"""The reference's own error then adds at most about 0.02 to a strong order."""
_STRONG_REPLICAS = 4096
_FIRST_GAP = 0.05
"""How far halving the longest step may move the law. Longer steps show no order yet."""
_CLEAR, _PRECISE = 4.0, 30.0
"""Standard errors by which an error must differ from 0: to be fitted, and to be preferred."""
_ROUNDING = 1e-11
_TOO_LONG = (
    "The shorter steps' errors are not known to 3%, and at these the next power of dt can still "
    "show. More replicas would reach shorter ones."
)


@dataclass(frozen=True)
class Order:
    """One kind of error at each step, and the power of the step at which it falls."""

    name: str
    errors: tuple[Estimate, ...]
    declared: float
    measured: Estimate | None
    """None unless three errors stand clear of their noise. The interval is of sampling error."""
    fitted: tuple[float, ...]
    """The three steps of the fit: the shortest whose errors are known to about 3%."""
    remark: str = ""

    def __str__(self) -> str:
        found = "not measured"
        if self.measured is not None:
            found = f"{self.measured} from dt = {self.fitted[0]:.3g} to {self.fitted[-1]:.3g}"
        return f"{self.name}: order {found}, declared {self.declared:g}. {self.remark}".strip()


@dataclass(frozen=True)
class Convergence:
    solver: str
    steps: tuple[float, ...]
    strong: Order
    weak: Order

    def _rows(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("dt", "strong error", "weak error")]
        for dt, *errors in zip(self.steps, self.strong.errors, self.weak.errors, strict=True):
            rows.append((f"{dt:.4g}", *(f"{e.value:.3g} ± {e.high - e.value:.2g}" for e in errors)))
        return rows

    def __repr__(self) -> str:
        return f"The {self.solver} solver\n{text.table(self._rows())}\n{self.strong}\n{self.weak}"

    def _repr_html_(self) -> str:
        return html_table(
            self._rows(), f"The {self.solver} solver", str(self.strong), str(self.weak)
        )


def convergence(
    equation: Equation,
    *,
    x0: Any,
    until: float,
    dt: float | None = None,
    levels: int = 6,
    solver: str | None = None,
    functional: StateFunction | None = None,
    replicas: int = 2**18,
    rng: Seed = 0,
    threads: int | None = None,
) -> Convergence:
    """The strong error E‖X − X*‖ and the weak error |E f(X) − E f(X*)| at the time `until`.

    The steps are dt and its halves, `levels` in all. By default dt is the longest that gives
    roughly the right law. Every step follows the same Brownian path and the same jump draws.
    f is the `functional`, a formula in x or a callable on (replicas, dim). By default it is the
    coordinate or squared coordinate whose error is the clearest.
    """
    require_equation(equation)
    inputs.one_of("solver", solver, (None, *SOLVERS))
    until, seed = inputs.positive("until", until), inputs.seed(rng)
    levels, replicas = inputs.count("levels", levels, most=12), inputs.count("replicas", replicas)
    if levels < 3 or replicas < 100:
        raise InputError("An order needs at least 3 levels and 100 replicas. Raise them.")
    start = for_all(initial(equation, x0, replicas, Source(seed, "convergence start")), replicas)
    functionals = _functionals(functional, start.shape[1])
    integration = Integration.of(equation.as_sde(), start, np.array([until]), solver)
    source, declared = Source(seed, "convergence"), integration.orders
    few = integration.first(_STRONG_REPLICAS)
    longest = longest_step(few, _FIRST_GAP, source) if dt is None else inputs.positive("dt", dt)
    steps = integration.grid(longest).longest / 2.0 ** np.arange(levels)

    def ends(run: Integration, level: int, cells: int, *, swapped: bool = False) -> Array:
        grid = integration.grid(longest, 2**level)
        return run.paths(grid, source, cells=cells, swapped=swapped, threads=threads)[:, 0]

    finest = levels - 1 + _REFERENCE_HALVINGS
    best = ends(few, finest, 1)
    gaps = (ends(few, level, 2 ** (finest - level)) - best for level in range(levels))
    distances = [np.hypot.reduce(np.abs(gap), axis=1) for gap in gaps]
    strong = _order("strong error E‖X − X*‖", steps, distances, np.abs(best), declared.strong)

    def halved(level: int) -> tuple[Array, Array, Array]:
        """Exchanging each two half steps cancels most of the noise (Giles and Szpruch, 2014)."""
        coarse, fine = ends(integration, level, 2), ends(integration, level + 1, 1)
        if integration.solver._area:  # The exchange would alter the whole step's area.
            return coarse, fine, fine
        return coarse, fine, ends(integration, level + 1, 1, swapped=True)

    def change(name: str, coarse: Array, *fine: Array) -> Array:
        """A weak error needs too many replicas for so fine a reference, so it is extrapolated."""
        f = functionals[name]
        return (f(coarse) - (f(fine[0]) + f(fine[1])) / 2) / (1 - 2.0**-declared.weak)

    second = halved(1)
    name = max(functionals, key=lambda name: _clarity(change(name, *second)))
    changes = [change(name, *(second if level == 1 else halved(level))) for level in range(levels)]
    sizes = np.abs(functionals[name](best))
    weak = _order(f"weak error in E {name}", steps, changes, sizes, declared.weak)
    if integration.terms.collective and weak.measured:
        weak = replace(weak, remark=f"The replicas interact, so it is rough. {weak.remark}")
    return Convergence(integration.solver.name, tuple(steps.tolist()), strong, weak)


def _functionals(given: StateFunction | None, dim: int) -> dict[str, Callable[[Array], Array]]:
    own = ["x"] if dim == 1 else list(coordinate_names(dim))
    wanted = [*own, *(f"{x}**2" for x in own)] if given is None or given == "" else [given]

    def finite(f: Callable[[Array], Array]) -> Callable[[Array], Array]:
        return lambda x: inputs.array("The functional", f(x))

    return {
        each if isinstance(each, str) else "f(x)": finite(state_function("functional", each, dim))
        for each in wanted
    }


def _clarity(change: Array) -> float:
    return float(abs(change.mean()) / max(change.std(), 1e-300))


def _order(name: str, steps: Array, changes: list[Array], sizes: Array, declared: float) -> Order:
    if max(np.abs(change).max() for change in changes) > 1e100:
        raise DivergenceError(
            f"Paths blow up at the longest step, {steps[0]:.3g}. Use a smaller dt."
        )
    means = np.array([change.mean() for change in changes])
    noises = np.array([change.std(ddof=1) / np.sqrt(len(change)) for change in changes])
    errors = tuple(
        Estimate(size, max(size - 1.96 * noise, 0.0), size + 1.96 * noise)
        for size, noise in zip(np.abs(means).tolist(), noises.tolist(), strict=True)
    )
    rounding = _ROUNDING * sizes.mean()
    for least in (_PRECISE, _CLEAR):
        known = np.abs(means) > np.maximum(least * noises, rounding)
        windows = [
            slice(i, i + 3)
            for i in range(len(steps) - 2)
            if known[i : i + 3].all() and abs(np.sign(means[i : i + 3]).sum()) == 3
        ]
        if windows:
            window = windows[-1 if least == _PRECISE else 0]
            signed = [np.sign(change.mean()) * change for change in changes[window]]
            order = rates.fit(-np.log(steps[window]), signed).interval()
            remark = _TOO_LONG * (window.stop < len(steps) and window.start < 2)
            return Order(name, errors, declared, order, tuple(steps[window].tolist()), remark)
    remark = "The errors are lost in their noise. Use a longer dt, or more replicas."
    if np.abs(changes[-1]).mean() <= rounding:
        remark = "The errors are down to rounding: the solver is exact here, or dt is very short."
    return Order(name, errors, declared, None, (), remark)
