"""Draw the manual's pictures."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from matplotlib.figure import Figure

import compare
import discrete
import figures
import limitlab
import limits
from limitcore import Quadratic, Schedule

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def draw(name, *drawers):
    figure = Figure((10, 3.8), layout="constrained")
    for drawer, ax in zip(drawers, figure.subplots(1, 2), strict=True):
        drawer(ax=ax)
    figure.savefig(IMAGES / f"{name}.png", dpi=100)


def results(study):
    with tempfile.TemporaryDirectory() as out:
        return list(limitlab.run(study, out, checkpoint_every=0).values())


well = results("rwm-double-well")[0].checks[0]
draw("headline", partial(figures.density, well), partial(figures.distances, well))

wrong = results("wrong-limit")[0]
draw("wrong", partial(figures.qq, wrong), partial(figures.distances, wrong))

problem = Quadratic([[2, 0.5], [0.5, 1]], [1, -2], constraints=[[1, 1]], noise_cov=1)
schedule = Schedule(eta0=3, alpha=1, beta=0.6, gamma=2)
run = discrete.lpsa(problem, schedule, save_at=[100, 1_000, 10_000], rng=0)
limit = limits.lpsa_limit(problem, schedule)
paths, slow = compare.sample_paths(run, limit), compare.check(run, limit)
draw("jump", partial(figures.paths, paths), partial(figures.forecast, slow))

grid = dict(zip(product([0, 0.1, 0.4, 0.7], [0.5, 2]), results("quadratic-sweep"), strict=True))
sde = limits.JumpDiffusion(drift="sin(x) - x", diffusion="x/2")
orders = compare.convergence(sde, x0=1.0, until=1, solver="srk")
draw(
    "sweep",
    partial(figures.verdict_map, grid, parameters=["beta", "gamma"]),
    partial(figures.convergence, orders),
)
