import re
from functools import cache

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import compare
import figures
import limitlab as ll
from limitcore import InputError, LeastSquares, Logistic, ProductTarget
from tests.compare.metropolis.tuning import oracles
from tests.compare.metropolis.tuning.oracles import best_of

slow = pytest.mark.slow


def gaussian(x):
    return -(x**2).sum(axis=1) / 2


def scaled(centre, deviations):
    return lambda x: gaussian((x - centre) / deviations)


def funnel(spread):
    def log_density(x):
        v, rest = x[:, 0], x[:, 1:]
        return -((v / spread) ** 2) / 2 - rest.shape[1] * v / 2 + np.exp(-v) * gaussian(rest)

    return log_density


def is_near(estimate, truth):
    """Within two radii of the 95% interval, which is four standard errors."""
    return abs(estimate.value - truth) <= estimate.high - estimate.low


def assert_finds(tuned, truth):
    for estimate, value in zip(
        (tuned.step, tuned.acceptance, tuned.efficiency), truth, strict=True
    ):
        assert is_near(estimate, value), (tuned, truth)


@cache
def on_a_gaussian(dim, sampler="rwm"):
    return compare.tune(gaussian, x0=np.zeros(dim), sampler=sampler, rng=0, compiled=False)


@slow
@pytest.mark.parametrize(
    ("dim", "step", "rate"),
    [
        (1, 2.426, 0.439),
        (2, 1.708, 0.351),
        (3, 1.390, 0.315),
        (5, 1.073, 0.284),
        (10, 0.756, 0.259),
    ],
)
def test_the_best_random_walk_on_a_gaussian_is_the_known_one(dim, step, rate):
    tuned, curve = on_a_gaussian(dim), oracles.gaussian_walk(dim)
    assert tuned.step.value == pytest.approx(step, rel=0.03)
    assert tuned.acceptance.value == pytest.approx(rate, abs=0.01)
    assert_finds(tuned, best := best_of(curve, 0.1, 5))
    # The wrong measure, h² times the acceptance rate, has its peak elsewhere.
    wrong = best_of(lambda h: (0, h * h * curve(h)[0]), 0.1, 5)[0]
    assert not is_near(tuned.step, wrong)
    rule_rate, rule_jump = curve(tuned.rule.step)
    assert rule_rate == pytest.approx(0.234, abs=0.008)
    assert tuned.rule.cost.value == pytest.approx(1 - rule_jump / best[2], abs=0.01)
    assert tuned.rule.holds == (dim == 10)
    assert list(tuned.rule.failures) == ["few dimensions"] * (dim < 10)


@slow
@pytest.mark.parametrize("dim", [1, 3, 10])
def test_mala_on_a_gaussian_has_the_peak_of_the_quadrature(dim):
    tuned = on_a_gaussian(dim, "mala")
    assert_finds(tuned, best_of(oracles.gaussian_leapfrog(dim), 0.5, 2.5))
    assert not is_near(tuned.step, 1.65 * dim ** (-1 / 6))  # That is the limit's step.


@slow
@pytest.mark.parametrize(("dim", "length"), [(3, 2.0), (10, 4.0), (40, 2.0)])
def test_hmc_on_a_gaussian_has_the_best_number_of_steps_for_each_gradient(dim, length):
    options = {"sampler": "hmc", "length": length, "rng": 0, "compiled": False}
    tuned = compare.tune(gaussian, x0=np.zeros(dim), **options)
    assert_finds(tuned, truth := oracles.best_hamiltonian(dim, length))
    assert tuned.leapfrog_steps == round(length / truth[0])
    # Without the count of gradients, a shorter step would win.
    assert not is_near(tuned.efficiency, truth[2] * tuned.leapfrog_steps)
    assert "few leapfrog steps" in tuned.rule.failures


@slow
def test_the_interval_holds_the_best_of_a_jagged_curve_that_was_not_tried_at_every_step():
    tuned = compare.tune(scaled(0.5, 1.0), x0=np.zeros(5), sampler="hmc", length=60, rng=0)
    counts = np.arange(28, 80)
    best = counts[np.argmax([oracles.gaussian_leapfrog(5, n)(60 / n)[1] for n in counts])]
    assert tuned.step.low <= 60 / best <= tuned.step.high
    assert len(tuned.curve) < len(counts)


@slow
def test_the_intervals_cover_the_truth():
    truth = np.array(best_of(oracles.gaussian_walk(5), 0.1, 5))[:, None]
    options = {"x0": np.zeros(5), "precision": 0.02}
    runs = [compare.tune(scaled(0.5, 1.0), rng=seed, **options) for seed in range(100)]
    values, lows, highs = np.array([(x.step, x.acceptance, x.efficiency) for x in runs]).T
    # Of 100 intervals of 95%, fewer than 87 cover with a probability of 0.0005.
    assert (np.sum((lows <= truth) & (truth <= highs), axis=1) >= 87).all()
    assert (np.sum(np.abs(values - truth) <= (highs - lows) / 4, axis=1) < 87).all()


@slow
@pytest.mark.parametrize(
    ("centre", "deviation", "x0"), [(1, 1e-6, 0), (1, 1e6, 0), (1e6, 3, 0), (2, 3, -1e9)]
)
def test_any_scale_and_a_far_start_give_the_same_step(centre, deviation, x0):
    tuned = compare.tune(scaled(centre, deviation), x0=np.full(5, x0), rng=0)
    step, rate, jump = best_of(oracles.gaussian_walk(5), 0.1, 5)
    assert_finds(tuned, (step * deviation, rate, jump * deviation**2))
    assert not tuned.in_numpy


@slow
def test_a_regression_with_its_own_covariance_is_a_standard_gaussian():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, 3)) @ [[1, 30, 0], [0, 1, 0], [0, 0, 1e-3]]
    model = LeastSquares(rows, rng.normal(size=50), ridge=1e-4)
    cov = np.linalg.inv(rows.T @ rows + 50 * 1e-4 * np.eye(3))
    assert_finds(compare.tune(model, cov=cov, rng=0), best_of(oracles.gaussian_walk(3), 0.1, 5))
    tuned = compare.tune(model, sampler="mala", cov=cov, rng=0)
    assert_finds(tuned, best_of(oracles.gaussian_leapfrog(3), 0.5, 2.5))
    estimated = compare.tune(model, cov="target", rng=0)
    assert np.linalg.eigvals(np.linalg.solve(cov, estimated.cov)) == pytest.approx(1, abs=0.1)
    with pytest.raises(InputError, match=r"no clear peak.*cov="):
        compare.tune(model, rng=0)


@slow
@pytest.mark.parametrize(
    ("density", "reach"),
    [
        (lambda x: 4 * np.log(x[:, 0]) - x[:, 0], 50),
        (lambda x: np.logaddexp(gaussian(x - 4), gaussian(x + 4)), 15),
    ],
)
def test_a_half_line_and_modes_that_can_be_crossed_have_the_peak_of_the_quadrature(density, reach):
    tuned = compare.tune(density, x0=[4], rng=0)
    assert_finds(tuned, best_of(oracles.line_walk(density, reach), 1, 30))
    assert not is_near(tuned.step, 2.426)  # That is the best step within one mode.


@slow
@pytest.mark.parametrize("gradient", [None, np.negative])
def test_a_density_that_cannot_be_traced_has_the_same_answer(gradient):
    def density(x):
        return stats.norm.logpdf(x).sum(axis=1)

    tuned = ll.tune(density, x0=np.zeros(3), sampler="mala", gradient=gradient, rng=0)
    assert_finds(tuned, best_of(oracles.gaussian_leapfrog(3), 0.5, 2.5))
    assert "cannot be compiled" in tuned.in_numpy
    assert tuned.gradient == ("given" if gradient else "differences")
    with pytest.raises(InputError, match="not of its negative"):
        ll.tune(density, x0=np.zeros(3), sampler="mala", gradient=np.positive, rng=0)


@slow
def test_a_function_that_is_another_on_symbols_runs_in_numpy():
    def density(x):
        return scaled(0.5, 3.0 if isinstance(x, np.ndarray) else 2.0)(x)

    tuned = compare.tune(density, x0=np.zeros(5), rng=0)
    assert is_near(tuned.step, 3 * 1.073)
    assert "otherwise on symbols" in tuned.in_numpy


@slow
@pytest.mark.parametrize(
    ("density", "dim", "words"),
    [
        (lambda x: np.logaddexp(gaussian(x), gaussian(x - 100)), 5, "separate modes"),
        (lambda x: np.logaddexp(gaussian(x), gaussian((x - 60) / 10) - 11.5), 5, "separate modes"),
        (funnel(3), 10, "funnel"),
        (funnel(3), 2, "funnel"),
        ("-x[0]**2", 2, "no finite integral"),
        ("-(x[0] - x[1])**2", 2, "no finite integral"),
        ("-log(1 + abs(x))", 1, "no finite integral"),
        (Logistic([[1.0], [-1.0]], [1, 0], ridge=0), 1, "no finite integral"),
        (lambda x: np.where(x[:, 0] == 0, gaussian(x), -np.inf), 2, "surface"),
    ],
)
def test_chains_that_do_not_mix_get_no_answer(density, dim, words):
    with pytest.raises(compare.MixingError, match=words):
        compare.tune(density, x0=np.zeros(dim), rng=0, max_steps=10_000, compiled=False)


@slow
def test_a_mode_that_no_scout_finds_is_seen_only_from_a_start_in_it():
    def density(x):
        return np.logaddexp(gaussian(x), gaussian((x - 50) / 1e-3) + 5 * np.log(1e3))

    options = {"rng": 0, "max_steps": 5000, "compiled": False}
    assert is_near(compare.tune(density, x0=np.zeros(5), **options).step, 1.073)
    with pytest.raises(compare.MixingError):
        compare.tune(density, x0=[np.zeros(5), np.full(5, 50)], **options)


@slow
def test_a_mode_with_no_mass_does_not_stop_the_answer():
    def density(x):
        return np.logaddexp(gaussian(x), gaussian(x - 20) - 100)

    assert is_near(compare.tune(density, x0=np.zeros(5), rng=0, compiled=False).step, 1.073)


@slow
def test_a_cauchy_target_has_no_best_step():
    with pytest.raises(InputError, match=r"no clear peak|did not mix"):
        compare.tune("-log(1 + x**2)", x0=[0], rng=0)


@slow
@pytest.mark.parametrize(
    ("density", "sampler", "failure"),
    [
        (scaled(0.0, np.r_[0.05, np.ones(11)]), "rwm", "one direction dominates"),
        (scaled(0.0, np.r_[0.3, np.ones(11)]), "mala", "one direction dominates"),
        (lambda x: -9 * np.log(1 + (x**2).sum(axis=1) / 6), "mala", "the curvature varies"),
        (funnel(0.8), "rwm", "the gradient's norm varies"),
        (
            lambda x: np.where((x * x < 1).all(axis=1), 0.0, np.nan),
            "rwm",
            "the support has an edge",
        ),
    ],
)
def test_the_condition_that_fails_is_named(density, sampler, failure):
    tuned = compare.tune(density, x0=np.zeros(12), sampler=sampler, rng=0)
    assert failure in tuned.rule.failures
    assert "few dimensions" not in tuned.rule.failures
    assert not on_a_gaussian(12, sampler).rule.failures
    assert (failure.capitalize() in tuned.summary) == (not tuned.rule.holds)


@slow
def test_a_length_far_from_the_targets_scale_is_pointed_out():
    options = {"x0": np.zeros(5), "sampler": "hmc", "rng": 0}
    with pytest.raises(InputError, match="Give a length of their size"):
        compare.tune(scaled(1, 1e-6), **options)
    assert "is short for a target" in compare.tune(scaled(1, 1e6), **options).summary


def test_a_run_can_be_repeated_shown_and_drawn():
    shares = []
    options = {"x0": np.zeros(2), "sampler": "mala", "precision": 0.05, "compiled": False}
    tuned = ll.tune(gaussian, rng=np.random.default_rng(0), progress=shares.append, **options)
    assert ll.tune(gaussian, rng=tuned.seed, **options).step == tuned.step
    assert (shares == sorted(shares), shares[-1]) == (True, 1)
    assert all(f"{tuned.step.value:.3g}" in each for each in (repr(tuned), tuned._repr_html_()))
    drawn = figures.efficiency(tuned).lines[0].get_xydata()
    assert drawn == pytest.approx(tuned.curve[:, 1:3] / [1, tuned.efficiency.value])
    assert len(figures.efficiency({"a": tuned, "b": tuned}).get_legend().get_texts()) == 2
    pyplot.close("all")


MODEL = Logistic([[1.0], [2.0]], [1, 0], ridge=1)


@pytest.mark.parametrize(
    ("density", "options", "words"),
    [
        (gaussian, {"x0": None}, "Give x0"),
        (gaussian, {"x0": np.zeros(513)}, "up to 512"),
        (gaussian, {"x0": np.zeros((2, 2, 2))}, "several as rows"),
        (gaussian, {"sampler": "nuts"}, "rwm, mala, hmc"),
        (gaussian, {"length": 2}, 'length is for sampler="hmc"'),
        (gaussian, {"cov": np.ones((2, 2))}, "singular"),
        (gaussian, {"cov": np.eye(3)}, "2 × 2"),
        (gaussian, {"cov": [1, -1]}, "indefinite"),
        (gaussian, {"cov": "posterior"}, "target"),
        (gaussian, {"replicas": 8}, "at least 64"),
        (gaussian, {"precision": 1e-6}, "from 0.002"),
        (gaussian, {"max_steps": 10}, "at least 1,000"),
        (gaussian, {"gradient": "-x"}, "callable"),
        ("log(x[0])", {}, "outside the target's support"),
        ("-x[2]**2", {}, "the last is x[1]"),
        (lambda x: -np.sum(x**2), {}, "must return shape"),
        (lambda x: gaussian(x - x.mean(axis=0)), {}, "each row on its own"),
        (lambda x: gaussian(x) + np.random.default_rng().random(len(x)), {}, "no noise"),
        (ProductTarget("x**2/2"), {}, "limits.rwm_plan"),
        (MODEL, {}, "the regression has 1"),
        (MODEL, {"gradient": np.negative}, "its own gradient"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(density, options, words):
    with pytest.raises(InputError, match=re.escape(words)):
        compare.tune(density, **({"x0": [0, 0]} | options))
