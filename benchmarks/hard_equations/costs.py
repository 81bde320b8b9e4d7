"""What adapting costs on mild equations, and how the cost grows with stiffness and dimension.

uv run python -m benchmarks.hard_equations.costs

Every figure is a ratio of two runs on one thread. Exits with 1 if one is above its ceiling.
"""

import tracemalloc
from functools import partial

import numpy as np
from scipy import stats

from benchmarks.timing import in_turns
from limitcore import text
from limitcore.engine.streams import Source
from limits import JumpDiffusion, solve
from limits.sde.integration import Integration
from limits.sde.stepping.steepness import SHARE

WELL = {"drift": "x - x**3", "diffusion": 0.5}
JUMPS = {"jump_rate": 1, "jump_size": "mark - x/2", "jump_marks": stats.norm(0, 0.3)}
LORENZ = ["x[1] - x[0]", "x[0]*(2 - x[2]) - x[1]", "x[0]*x[1] - x[2]"]
MILD = {
    "A double well": (WELL, 0, 1.45),
    "The same with a wall": (WELL | {"reflect": (0, None)}, 0, 1.3),
    "The same with jumps": (WELL | JUMPS, 0, 1.5),
    "Logistic growth": ({"drift": "x*(1 - x)", "diffusion": "0.3*x"}, 0.5, 1.35),
    "A drift with exp": ({"drift": "1 - exp(x)", "diffusion": 0.5}, 0, 1.35),
    "A drift with a bounded slope": ({"drift": "sin(x) - x", "diffusion": 1}, 0, 1.25),
    "Lorenz's equations": ({"drift": LORENZ, "diffusion": 0.5}, [0, 0, 0], 1.35),
    "A callable that is not traced": (
        {"drift": lambda t, x: np.asarray(x, float) * (1 - x * x), "diffusion": 0.5},
        0,
        3.0,
    ),
}
"""The terms, the start and the ceiling."""
WIDE = {
    "A callable": lambda dim: {"drift": lambda t, x: -x, "diffusion": 1},
    "With reflect": lambda dim: {"drift": lambda t, x: -x, "diffusion": 1, "reflect": (0, None)},
    "With absorb": lambda dim: {"drift": lambda t, x: -x, "diffusion": 1, "absorb": (0, None)},
    "Stiff": lambda dim: {"drift": lambda t, x: np.sin(x) - 1000 * x, "diffusion": 1},
    "Exact CIR": lambda dim: square_roots(dim, "1 - x[{i}]"),
    "Square-root noise in steps": lambda dim: square_roots(dim, "0.1 - tanh(x[{i}])"),
}
MOST_FOR_TEN_TIMES_THE_DIMENSION = 25
MOST_FOR_STIFFNESS = 2.5


def square_roots(dim, drift):
    return {
        "drift": [drift.format(i=i) for i in range(dim)],
        "diffusion": [f"sqrt(x[{i}])" for i in range(dim)],
    }


def ratio(first, second):
    """Give the first's time over the second's, after a call of each that compiles it."""
    first()
    second()
    seconds = in_turns(first, second).min(axis=0)
    return seconds[0] / seconds[1]


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def adapting():
    """The equal steps leave out the check of stability that a named solver would add."""

    def run(equation, x0, share):
        starts = np.broadcast_to(np.array(x0, float), (2**15, np.size(x0)))
        integration = Integration.of(equation, starts, np.array([4.0]))
        return integration.paths(integration.steps(1 / 128, share), Source(0, ""), threads=1)

    for name, (terms, x0, ceiling) in MILD.items():
        adapted, equal = (partial(run, JumpDiffusion(**terms), x0, each) for each in (SHARE, None))
        yield f"Adapting: {name}", ratio(adapted, equal), ceiling


def stiffness():
    def run(k):
        drift = ["x[1]**2 - x[0]", "-k*x[1]"]
        pair = JumpDiffusion(drift=drift, diffusion=[0, "sqrt(k)"], parameters={"k": k})
        return partial(solve, pair, x0=[0, 0], save_at=[1], dt=0.01, threads=1)

    yield "Stiffness 10⁸ over 10³", ratio(run(1e8), run(1e3)), MOST_FOR_STIFFNESS


def dimension():
    options = {"save_at": [0.5], "dt": 0.05, "replicas": 2048, "threads": 1, "compiled": False}
    for name, terms in WIDE.items():
        wide, narrow = (
            partial(solve, JumpDiffusion(**terms(dim)), x0=np.ones(dim), **options)
            for dim in (200, 20)
        )
        most = MOST_FOR_TEN_TIMES_THE_DIMENSION
        yield f"Time, 200 over 20 dimensions: {name}", ratio(wide, narrow), most
        yield f"Memory, 200 over 20: {name}", peak_bytes(wide) / peak_bytes(narrow), most


def main():
    results = [*adapting(), *stiffness(), *dimension()]
    rows = [(name, f"{value:.2f}", f"{ceiling:g}") for name, value, ceiling in results]
    print(text.table([("", "ratio", "most allowed"), *rows]))
    raise SystemExit(any(value > ceiling for _, value, ceiling in results))


if __name__ == "__main__":
    main()
