"""Draw the manual's pictures."""

import re
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

import compare
import discrete
import figures
import limitlab
import limits
from limitcore import Quadratic, Schedule

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def draw(name, *drawers):
    """Two columns of a paper, or three panels across 5.5 inches."""
    figure = Figure({2: (6.8, 2.6), 3: (5.5, 1.9)}[len(drawers)], layout="constrained")
    for drawer, ax in zip(drawers, figure.subplots(1, len(drawers)), strict=True):
        drawer(ax=ax)
    figure.savefig(IMAGES / f"{name}.png", dpi=1200 / figure.get_figwidth())


def results(study):
    with tempfile.TemporaryDirectory() as out:
        return list(limitlab.run(study, out, checkpoint_every=0).values())


well = results("rwm-double-well")[0].checks[0]
draw("headline", partial(figures.density, well), partial(figures.distances, well))

wrong = results("wrong-limit")[0].checks[0]
draw("wrong", partial(figures.qq, wrong), partial(figures.distances, wrong))

rng = np.random.default_rng(0)
waits = {n: np.maximum((rng.gamma(n, size=32_768) - n) / n**0.5, 0) for n in (4, 64, 1_024)}
atom = compare.judge(waits, np.maximum(rng.normal(size=2**18), 0), name="overshoot").checks[0]
draw("atom", *(partial(plot, atom) for plot in (figures.density, figures.cdf, figures.distances)))

skews = {}
for shape in (1 / 64, 1 / 8, 1):
    sums = {n: stats.gamma(n * shape) for n in (16, 64, 256)}
    draws = {
        n: (law.rvs(32_768, random_state=rng) - law.mean()) / law.std() for n, law in sums.items()
    }
    skews[f"skewness {2 / shape**0.5:.2g}"] = compare.judge(draws, stats.norm(), name="sum")
draw("several", partial(figures.density, skews), partial(figures.distances, skews, of="KS"))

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

features = ["logpopul", "TVnews", "selfLR", "ClinLR", "DoleLR", "PID", "age", "educ", "income"]
voters = limitlab.read_data("anes96")
votes = limitlab.Logistic.from_table(voters, label="vote", features=features, ridge=0.001)
plain = compare.tune(votes, rng=0)
shaped = partial(compare.tune, votes, cov=plain.target_cov, rng=0)
tuned = {"RWM": shaped(), "MALA": shaped(sampler="mala"), "HMC": shaped(sampler="hmc", length=2)}
draw("tuning", partial(figures.efficiency, plain), partial(figures.efficiency, tuned))

# Three examples of this page draw their own pictures.
page, names = (IMAGES.parent / "paths.md").read_text(encoding="utf-8"), {}
examples = re.findall(r"```python\n(.*?)```", page, re.S)
drawing = [code for code in examples if "draw(result)" in code]
for name, code in zip(("queue", "fixation", "heavy"), drawing, strict=True):
    exec(code, names)
    pyplot.savefig(IMAGES / f"{name}.png", dpi=100)
