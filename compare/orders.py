"""How a solver's errors fall with its step, from runs that share one Brownian path.

`convergence` starts from the step `dt=` and halves it, for `levels=` step sizes in all (6 by
default). They share one Brownian path and the same jumps. The strong error is measured against
steps 32 times shorter than the shortest. The weak error, of a `functional=`, is extrapolated from
each halving. An order is fitted to the three shortest steps whose errors stand clear of their
noise, and its interval is of sampling error alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from compare.markup import html_table
from compare.measures import Estimate
from compare.verdicts import rates
from limitcore import inputs, text
from limitcore.engine.streams import Source
from limitcore.errors import DivergenceError, InputError
from limitcore.formulas.formula import StateFunction, coordinate_names, state_function
from limitcore.functionals import Functional
from limitcore.inputs import Array, Seed
from limitcore.starts import StartLike
from limits.processes.initial import Equation, for_all, initial, require_equation
from limits.sde.accuracy.twins import longest_step
from limits.sde.integration import Integration
from limits.sde.schemes.classical import SOLVERS

_REFERENCE_HALVINGS = 5
"""The reference's own error then adds at most about 0.02 to a strong order."""
_STRONG_REPLICAS = 4096
_FIRST_GAP = 0.05
"""How far halving the longest step may move the law. Longer steps show no order yet."""
_CLEAR, _PRECISE = 4.0, 30.0
"""Standard errors by which an error must differ from 0: to be fitted, and to be preferred."""
_ROUNDING, _KEPT = 1e-11, 0.9
_TOO_LONG = (
    "The fit uses long steps, where a higher power of dt can still show, because the errors of "
    "the shorter ones are not known to 3%. More replicas would reach shorter steps."
)


@dataclass(frozen=True)
class Order:
    """A solver's strong or weak error at each time step, and the order q in error ∝ dt^q.

    Attributes
    ----------
    errors
        The error at each time step, with its 95% interval.
    declared
        The order that the solver should have on this equation.
    measured
        The fitted order, with an interval for its sampling error alone. None unless three errors
        in a row stand clear of their noise.
    fitted
        The three time steps of the fit: if possible, the shortest whose errors are known to 3%.
    remark
        Why the order is missing or doubtful. Empty if it is neither.

    Examples
    --------
    >>> import compare, limits
    >>> equation = limits.JumpDiffusion(drift="-x", diffusion="x")
    >>> study = compare.convergence(
    ...     equation, x0=1.0, until=1, dt=1 / 16, levels=3, solver="euler", replicas=4096
    ... )
    >>> study.strong.declared, round(study.strong.measured.value * 2) / 2
    (0.5, 0.5)
    """

    name: str
    errors: tuple[Estimate, ...]
    declared: float
    measured: Estimate | None
    fitted: tuple[float, ...]
    remark: str = ""

    def __str__(self) -> str:
        found = "not measured"
        if self.measured is not None:
            found = f"{self.measured} from dt = {self.fitted[0]:.3g} to {self.fitted[-1]:.3g}"
        return f"{self.name}: order {found}, declared {self.declared:g}. {self.remark}".strip()


@dataclass(frozen=True)
class Convergence:
    """How a solver's errors fall with its time step, as `convergence` measures them.

    Attributes
    ----------
    solver
        The solver's name.
    steps
        The time steps, from the longest down.
    strong
        The error of the paths, and its order.
    weak
        The error of an expectation, and its order.

    Examples
    --------
    >>> import compare, limits
    >>> equation = limits.JumpDiffusion(drift="-x", diffusion="x")
    >>> study = compare.convergence(
    ...     equation, x0=1.0, until=1, dt=1 / 16, levels=3, solver="euler", replicas=4096
    ... )
    >>> study.solver, study.steps
    ('euler', (0.0625, 0.03125, 0.015625))
    """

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
        words = f"The {self.solver} solver", str(self.strong), str(self.weak)
        return html_table(self._rows(), *words)


def convergence(
    equation: Equation,
    *,
    x0: StartLike,
    until: float,
    dt: float | None = None,
    levels: int = 6,
    solver: str | None = None,
    functional: StateFunction | Functional | None = None,
    replicas: int = 2**18,
    rng: Seed = 0,
    threads: int | None = None,
) -> Convergence:
    """Measure a solver's strong and weak orders of convergence on an equation.

    The strong error is E‖X − X*‖, and the weak error |E f(X) − E f(X*)|, where X is the solver's
    state at the time `until` and X* the true one. All time steps follow the same Brownian path and
    the same jump draws. For the strong error, a step 32 times shorter than the shortest stands in
    for X*. The weak error is extrapolated from the change that each halving of the step makes.

    Parameters
    ----------
    equation
        A `limits.JumpDiffusion`, or a process such as `limits.OrnsteinUhlenbeck`.
    x0
        The start: a point, a law, or "stationary".
    until
        The time at which the errors are measured.
    dt
        The longest time step. By default it is the longest that gives roughly the right law.
    levels
        The number of time steps, from 3 to 12. Each is half the one before.
    solver
        A name in `limits.SOLVERS`. By default it is chosen to suit the equation.
    functional
        f, as a formula in x or a callable on (replicas, dim). By default it is the coordinate or
        squared coordinate whose error stands clearest of its noise. With stable noise, which has no
        variance, it is a coordinate's arctangent or cosine. Give a `limitcore.Maximum`, `Minimum`,
        `FirstPassage` or `TimeAverage` for both errors of that functional of the path.
    replicas
        The number of paths, at least 100. The strong error uses at most 4,096 of them.
    rng
        A seed or a generator.
    threads
        How many threads to use. By default it is one for each core.

    Returns
    -------
    Convergence
        Both errors at each time step, and their orders. `figures.convergence` draws it.

    Examples
    --------
    With multiplicative noise, Euler's scheme has strong order ½.

    >>> import compare, limits
    >>> equation = limits.JumpDiffusion(drift="-x", diffusion="x")
    >>> study = compare.convergence(
    ...     equation, x0=1.0, until=1, dt=1 / 16, levels=3, solver="euler", replicas=4096
    ... )
    >>> 0.4 < study.strong.measured.value < 0.7
    True
    """
    require_equation(equation)
    inputs.one_of("solver", solver, (None, *SOLVERS))
    until, seed = inputs.positive("until", until), inputs.seed(rng)
    levels, replicas = inputs.count("levels", levels, most=12), inputs.count("replicas", replicas)
    if levels < 3 or replicas < 100:
        raise InputError("An order needs at least 3 levels and 100 replicas. Raise them.")
    start = for_all(initial(equation, x0, replicas, Source(seed, "convergence start")), replicas)
    watched = {"given": functional} if isinstance(functional, Functional) else {}
    integration = Integration.of(equation.as_sde(), start, np.array([until]), solver, 0.0, watched)
    heavy, dim = integration.terms.stable is not None, start.shape[1]
    if isinstance(functional, Functional):
        bounded = np.arctan if heavy else np.positive
        words = f"{'atan' if heavy else ''}({functional})"
        functionals: dict[str, Callable[[Array], Array]] = {words: lambda x: bounded(x[:, 0])}
    else:
        functionals = _functionals(functional, dim, heavy)
    source, declared = Source(seed, "convergence"), integration.orders
    few = integration.first(_STRONG_REPLICAS)
    longest = longest_step(few, _FIRST_GAP, source) if dt is None else inputs.positive("dt", dt)
    steps = integration.steps(longest).grid.longest / 2.0 ** np.arange(levels)

    def ends(run: Integration, level: int, cells: int, *, swapped: bool = False) -> Array:
        stepper = integration.steps(longest).finer(2**level)
        paths = run.paths(stepper, source, cells=cells, swapped=swapped, threads=threads)
        return run.censored(paths)[:, 0, dim if watched else 0 :]

    finest = levels - 1 + _REFERENCE_HALVINGS
    best = ends(few, finest, 1)
    gaps = (ends(few, level, 2 ** (finest - level)) - best for level in range(levels))
    distances = [np.hypot.reduce(np.abs(gap), axis=1) for gap in gaps]
    name = f"strong error in {functional}" if watched else "strong error E‖X − X*‖"
    if heavy:  # The mean of the errors themselves would be left to a few paths, or not exist.
        distances = [np.minimum(each, np.quantile(each, _KEPT)) for each in distances]
        name, best = f"{name}, capped at its {_KEPT:.0%} quantile", np.median(best, axis=0)
    strong = _order(name, steps, distances, np.abs(best), declared.strong)

    def halved(level: int) -> tuple[Array, Array, Array]:
        """Exchanging each two half steps cancels most of the noise (Giles and Szpruch, 2014)."""
        coarse, fine = ends(integration, level, 2), ends(integration, level + 1, 1)
        if not integration.may_swap:
            return coarse, fine, fine
        return coarse, fine, ends(integration, level + 1, 1, swapped=True)

    def change(name: str, coarse: Array, *fine: Array) -> Array:
        """A weak error needs too many replicas for so fine a reference, so it is extrapolated."""
        f = functionals[name]
        return (f(coarse) - (f(fine[0]) + f(fine[1])) / 2) / (1 - 2.0**-declared.weak)

    second = halved(1)
    name = max(functionals, key=lambda name: _signal_to_noise(change(name, *second)))
    changes = [change(name, *(second if level == 1 else halved(level))) for level in range(levels)]
    sizes = np.abs(functionals[name](best))
    weak = _order(f"weak error in E {name}", steps, changes, sizes, declared.weak)
    if integration.terms.collective and weak.measured:
        weak = replace(weak, remark=f"The replicas interact, so it is rough. {weak.remark}")
    return Convergence(integration.solver.name, tuple(steps.tolist()), strong, weak)


def _functionals(
    given: StateFunction | None, dim: int, heavy: bool
) -> dict[str, Callable[[Array], Array]]:
    own = ["x"] if dim == 1 else list(coordinate_names(dim))
    forms = ("atan({})", "cos({})") if heavy else ("{}", "{}**2")
    usual = [form.format(x) for form in forms for x in own]
    wanted: Sequence[StateFunction] = usual if given is None or given == "" else [given]

    def finite(f: Callable[[Array], Array]) -> Callable[[Array], Array]:
        return lambda x: inputs.array("The functional", f(x))

    return {
        each if isinstance(each, str) else "f(x)": finite(state_function("functional", each, dim))
        for each in wanted
    }


def _signal_to_noise(change: Array) -> float:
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
            remark = _TOO_LONG if window.stop < len(steps) and window.start < 2 else ""
            return Order(name, errors, declared, order, tuple(steps[window].tolist()), remark)
    remark = "The errors are lost in their noise. Use a longer dt, or more replicas."
    if np.abs(changes[-1]).mean() <= rounding:
        remark = "The errors are down to rounding: the solver is exact here, or dt is very short."
    return Order(name, errors, declared, None, (), remark)
