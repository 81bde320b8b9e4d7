"""At a paper's sizes, no words overlap or are clipped."""

from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import compare
import discrete
import figures
import limits
from limitcore import ProductTarget, UpdateRule
from tests.figures.layout import faults
from tests.figures.test_masses import WAITS
from tests.reference import QUADRATIC, SHORT, lpsa_case, schedule

SHAPES = pytest.mark.parametrize(("size", "across"), [((3.3, 2.5), 1), ((5.5, 1.9), 3)])
NAME = "the $share$ of infected people in the largest town, a week after the start"


@pytest.fixture(scope="module")
def awkward():
    """A long name, long numbers, and many sizes that lie close together."""
    rng, law = np.random.default_rng(0), stats.norm(123_456e-9, 2e-9)
    sizes = (1_000, 1_500, 2_000, 123_456, 250_000, 12_345_678)
    samples = {n: law.rvs(500, random_state=rng) for n in sizes}
    return compare.judge(samples, law, name=NAME, parameter="population")


def laid_out(plots, size, across, layout="constrained"):
    for first in range(0, len(plots), across):
        figure = Figure(size, dpi=200, layout=layout)
        for plot, ax in zip(
            plots[first:], figure.subplots(1, across, squeeze=False)[0], strict=False
        ):
            plot(ax=ax)
        yield figure


@SHAPES
def test_awkward_words_fit_and_stay_legible(awkward, size, across):
    plots = [partial(plot, awkward) for plot in (figures.density, figures.qq, figures.distances)]
    for figure in laid_out(plots, size, across):
        assert faults(figure) == []
        for ax in figure.axes:
            words = [ax.title, ax.xaxis.label, *ax.get_yticklabels(), *ax.get_legend().get_texts()]
            assert min(each.get_fontsize() for each in words) >= 6
            assert min(len(ax.get_xticks()), len(ax.get_yticks())) >= 1
            assert min(ax.bbox.size) > 0.5 * figure.dpi


@pytest.mark.slow
@SHAPES
@pytest.mark.parametrize("layout", ["constrained", "tight"])
def test_every_kind_of_figure_fits(every_kind, size, across, layout):
    assert {plot.func.__name__ for plot in every_kind} == set(figures.__all__)
    assert [f for each in laid_out(every_kind, size, across, layout) for f in faults(each)] == []


@pytest.mark.slow
def test_two_results_share_every_kind_of_panel_that_has_room(every_kind):
    for plot in every_kind:
        if plot.func in (figures.phases, figures.verdict_map, figures.mean_path):
            continue
        ax = Figure((3.3, 2.6), layout="constrained").add_subplot()
        plot(ax=ax, label="SGD")
        plot(ax=ax, label="Adam")
        legend = ax.get_legend()
        handles = dict(zip(map(Text.get_text, legend.texts), legend.legend_handles, strict=True))
        first, second = (each for text, each in handles.items() if text.startswith(("SGD", "Adam")))
        assert len(handles) == len(legend.texts)
        assert first.get_color() != second.get_color()
        assert first.get_marker() != second.get_marker()
        assert faults(ax.figure) == []


@pytest.fixture(scope="module")
def every_kind():
    run, limit = lpsa_case(plan := schedule(0.8, 0.7, 0.5), 0, ladder=SHORT)
    lpsa, target = compare.check(run, limit), ProductTarget("x**2/2")
    start = {"ell": 1, "x0": 2.0}
    runs = [
        discrete.rwm(target, dim=n, save_at=[1], replicas=500, rng=0, **start) for n in (4, 16, 64)
    ]
    chain = compare.check(runs, limits.rwm_limit(target, **start))
    tuned = limits.rwm_plan(target, dim=64, x0=0.0, distance=0.1)
    equation = limits.JumpDiffusion(drift="-x", diffusion="x")
    orders = compare.convergence(equation, x0=1.0, until=1, solver="euler", replicas=4096)
    grid = {(beta, gamma): lpsa for beta in (0, 0.1, 0.4, 0.7) for gamma in (0.5, 2)}
    claim = limits.Expectation(limit="exp(-t)", term="-eta * t * exp(-t) / 2")
    descent = UpdateRule(lambda x, memory, eta, rng: (-x, memory), x0=[1.0])
    steps = discrete.iterate(descent, step_sizes=[0.1, 0.02, 0.004], times=[1], replicas=2, rng=0)
    means = compare.check(steps, claim)
    return [
        *(partial(plot, means) for plot in (figures.mean, figures.ratio, figures.mean_path)),
        *(partial(plot, WAITS) for plot in (figures.density, figures.cdf, figures.qq)),
        *(partial(plot, lpsa) for plot in (figures.distances, figures.forecast, figures.rate)),
        *(partial(plot, tuned) for plot in (figures.efficiency, figures.schedule, figures.burn_in)),
        partial(figures.paths, compare.sample_paths(run, limit)),
        partial(figures.course, chain),
        partial(figures.convergence, orders),
        partial(figures.phases, QUADRATIC, marks={"the plan": plan}),
        partial(figures.verdict_map, grid, parameters=["beta", "gamma"]),
        partial(figures.density, lpsa),
    ]


def test_a_title_that_is_set_later_clears_the_legend():
    (figure,) = laid_out([partial(figures.density, WAITS)], (3.3, 2.5), 1)
    figure.axes[0].set_title("(a) Waits", loc="left")
    assert faults(figure) == []


def test_the_measurement_sees_each_fault():
    ax = Figure((1.5, 1)).add_subplot(xlabel="cut off", xticks=[0.5, 0.51])
    ax.plot(0.5, 0.5, label="line")
    ax.legend()
    expected = {"'0.50' overlaps '0.51'", "'cut off' is clipped", "a legend lies over a plot"}
    assert expected <= set(faults(ax.figure))


def test_axes_take_the_users_names():
    x = np.random.default_rng(0).normal(size=100)
    result = compare.judge({10: x, 20: x}, stats.norm(), name="infected", parameter="population")
    density, cdf, qq, distances = (
        plot(result, Figure().add_subplot())
        for plot in (figures.density, figures.cdf, figures.qq, figures.distances)
    )
    assert density.get_xlabel() == cdf.get_xlabel() == distances.get_title() == "infected"
    assert (qq.get_ylabel(), distances.get_xlabel()) == ("quantile of infected", "population")
