"""A rule's ODE from its start, and the Gaussian fluctuations about it.

The ODE is x′ = h(x), and (x − the ODE)/√η has a covariance V with V′ = JV + VJᵀ + Σ. The path must
be known far better than √η. So it is first found roughly, and then corrected: with h measured well
at points along it, the true path solves the linear equation y′ = h(x̃) + J(x̃)(y − x̃).

h, J and Σ are measured at 25 points, and the correction is made twice. The points are doubled, up
to 385, while half of them would give another answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.equilibrium import checked_at, field_and_noise
from limitcore.rules.measuring.errors import copies, standard_error, without_dust
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.measuring.settling import settled
from limitcore.rules.measuring.slopes import Slopes, matrices
from limits.processes.fluctuations import Curve, Fluctuations

_POINTS, _MOST_POINTS = 25, 385
_ROUGH_DRAWS, _MOST_EVALUATIONS = 2**15, 4000
_COPIES = 8


@dataclass(frozen=True, eq=False)
class Flow:
    end: float
    path: Curve
    fluctuations: Fluctuations
    variants: list[Fluctuations]
    """With J and Σ moved by their standard errors."""
    bias: Curve
    """The mean of (x − the ODE)/η that Euler's steps and the memory's own start leave."""
    draws: float
    """The steps of single replicas behind the path. Its error has the covariance V·end/draws."""
    solver_error: Array
    """For each coordinate of the path."""
    window: int


def measure_flow(pinned: Pinned, end: float, draws: float) -> Flow:
    pinned.program.require_unchanged()
    pinned = checked_at(pinned, pinned.start)
    times, points = _rough_path(pinned, end)
    pinned = max(pinned, settled(pinned, points[-1]), key=lambda each: each.window)
    scales = np.max([pinned.scales_at(x) for x in points], axis=0)
    rough = CubicSpline(times, _jacobians(pinned, points, scales, 0).mean(axis=1))
    path = _corrected(times, points, _fields(pinned, times, points, draws / 16)[0], rough)
    # J along the rough path would be off by the path's error, which no interval counts.
    jacobians = _jacobians(pinned, path(times), scales, draws)
    jacobian = CubicSpline(times, jacobians.mean(axis=1))
    nodes = times
    while True:
        points = path(nodes)
        fields, covs = _fields(pinned, nodes, points, draws)
        path = _corrected(nodes, points, fields, jacobian)
        # Half the points would leave at least four times the error, even at a kink of h.
        coarse = _corrected(nodes[::2], points[::2], fields[::2], jacobian)
        error = np.abs(coarse(nodes) - path(nodes)).max(axis=0) / 3
        chance = end * standard_error(fields.swapaxes(0, 1)).max(axis=0) / len(nodes) ** 0.5
        if (error <= chance + 1e-7 * scales).all() or len(nodes) >= _MOST_POINTS:
            break
        nodes = np.union1d(nodes, (nodes[1:] + nodes[:-1]) / 2)
    noises = np.array(list(map(without_dust, covs)))
    moved = (
        np.array(list(map(copies, groups, centres))).swapaxes(0, 1)[:_COPIES]
        for groups, centres in ((jacobians, jacobians.mean(axis=1)), (covs, noises))
    )
    variants = [
        Fluctuations(CubicSpline(times, j), CubicSpline(nodes, c))
        for j, c in zip(*moved, strict=True)
    ]
    speed = CubicSpline(nodes, fields.mean(axis=1))
    bias = _solved(lambda t, b: jacobian(t) @ (b - speed(t) / 2), end, _first_steps(pinned), scales)
    found = Fluctuations(jacobian, CubicSpline(nodes, noises))
    return Flow(end, path, found, variants, bias, draws, error, pinned.window)


def _rough_path(pinned: Pinned, end: float) -> tuple[Array, Array]:
    """At times that lie closest where the solver needed short steps."""
    start, calls = pinned.program.layout.x0, count(1)

    def slope(t: float, x: Array) -> Array:
        if next(calls) > _MOST_EVALUATIONS or np.abs(x).max() > 1e50:
            raise InputError(
                f"The rule's ODE cannot be followed beyond the time {t:.3g}, at x = "
                f"{text.numbers(x)}. It blows up, jumps, or is very stiff there. Save sooner."
            )
        return pinned.field(x, _ROUGH_DRAWS, "flow").mean(axis=0)

    groups = pinned.field(start, _ROUGH_DRAWS, "flow")
    size = standard_error(groups) + 1e-4 * np.abs(groups.mean(axis=0))
    tolerance = 0.2 * min(end, 1.0) * (size + 1e-3 * size.max()) + 1e-12
    found = solve_ivp(slope, (0, end), start, rtol=1e-6, atol=tolerance, dense_output=True)
    if not found.success:
        slope(found.t[-1], np.full_like(start, np.inf))
    # The solver's first steps are only cautious, so even spacing has an equal say.
    shares = np.linspace(0, 1, len(found.t)) + found.t / end
    times = np.interp(np.linspace(0, 2, _POINTS), shares, found.t)
    return times, found.sol(times).T


def _jacobians(pinned: Pinned, points: Array, scales: Array, draws: float) -> Array:
    """As (points, groups, dim, dim)."""
    each_run = np.clip(draws / (8 * points.size), _ROUGH_DRAWS, 2**21)
    found, spacings = [], None
    for k, x in enumerate(points):
        slopes = Slopes(pinned, x, scales, f"flow slopes {k}")
        columns = slopes.columns(each_run, 0.03, spacings, least=1e-4 * scales)
        found.append(matrices(columns))
        spacings = None if k % 4 == 3 else np.array([each.spacing for each in columns])
    return np.array(found)


def _fields(pinned: Pinned, times: Array, points: Array, draws: float) -> tuple[Array, Array]:
    """Each point's h and Σ by groups, from draws in proportion to the time that it stands for."""
    shares = np.gradient(times) / times[-1]
    found = [
        field_and_noise(pinned, x, max(share * draws, _ROUGH_DRAWS), f"flow {draws:.0f} {k}")
        for k, (x, share) in enumerate(zip(points, shares, strict=True))
    ]
    return np.array([h for h, _ in found]), np.array([cov for _, cov in found])


def _corrected(times: Array, points: Array, fields: Array, jacobian: Curve) -> Curve:
    rough, speed = CubicSpline(times, points), CubicSpline(times, fields.mean(axis=1))
    sizes = np.ptp(points, axis=0) + 1e-3 * np.abs(points).max() + 1e-30
    return _solved(
        lambda t, y: speed(t) + jacobian(t) @ (y - rough(t)), times[-1], points[0], sizes
    )


def _solved(
    slope: Callable[[float, Array], Array], end: float, start: Array, sizes: Array
) -> Curve:
    options = {"rtol": 1e-10, "atol": 1e-9 * sizes, "dense_output": True}
    solution = solve_ivp(slope, (0, end), start, **options).sol
    return lambda t: solution(t).T


def _first_steps(pinned: Pinned) -> Array:
    """By how much the directions' sum differs from the mean field's while the memory settles."""
    if not (steps := 2 * pinned.window):
        return np.zeros(pinned.dim)
    layout, replicas = pinned.program.layout, 2**14 if steps < 1024 else 2**10
    sums = slice(-pinned.dim, None)
    first, both = pinned.states(
        layout.row(layout.x0), [steps, 2 * steps], replicas, "start", sums
    ).mean(0)
    return 2 * first - both
