"""The best step is that of the mean squared jump, whoever ran the chains."""

from functools import cache

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import ndtr

import compare
import discrete
import figures
import limits
from discrete import walk
from limitcore import HilbertTarget, InputError, Run
from tests.reference import GAUSSIAN

FACTORS = (0.5, 0.7, 1.0, 1.4, 2.0)


@cache
def best(dim):
    """Give RWM's best step on N(0, I) and its rate. A move of length r has the rate 2Φ(−r/2)."""
    lengths = stats.chi(dim).ppf((np.arange(20_000) + 0.5) / 20_000)

    def jump(step):
        return np.mean((step * lengths) ** 2 * 2 * ndtr(-step * lengths / 2))

    step = optimize.minimize_scalar(lambda step: -jump(step), bounds=(0.01, 4)).x
    return step, np.mean(2 * ndtr(-step * lengths / 2))


def assert_is_best(curve, dim, within=0.03):
    step, rate = best(dim)
    assert curve.dim == dim
    assert curve.step.value == pytest.approx(step, rel=within)
    assert curve.acceptance.value == pytest.approx(rate, abs=within / 2)


def around(dim):
    return [1.1 * factor * best(dim)[0] for factor in FACTORS]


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
@pytest.mark.slow
def test_the_best_step_in_a_low_dimension_is_that_of_the_jump(dim, step, rate):
    assert best(dim) == pytest.approx((step, rate), abs=0.002)
    options = {"dim": dim, "x0": "stationary", "save_at": [256 / dim], "replicas": 4096, "rng": 0}
    runs = [discrete.rwm(GAUSSIAN, proposal_sd=h, **options) for h in around(dim)]
    (curve,) = compare.efficiency(runs).curves
    assert_is_best(curve, dim)
    planned = limits.rwm_plan(GAUSSIAN, dim=dim).at_dim
    assert planned.proposal_sd == pytest.approx(step, rel=0.03)
    steps, rates, _, shares = curve.rows.T
    if dim <= 3:
        assert (steps**2 * rates).argmax() > shares.argmax()


def one_step(dim, step, rng, replicas=4096):
    """Take one step of RWM from stationarity. Give both states, and Q."""
    x = rng.normal(size=(replicas, dim))
    y = x + step * rng.normal(size=x.shape)
    q = np.sum(x * x - y * y, axis=1, keepdims=True) / 2
    return x, np.where(np.log(rng.random(q.shape)) < q, y, x), q


def own_run(dim, step, rng, replicas=4096):
    x, after, q = one_step(dim, step, rng, replicas)
    jump = np.sum((after - x) ** 2, axis=1, keepdims=True)
    return Run(after[:, :1], [1], size=dim, step_size=step, log_ratio=q, squared_jump=jump)


@pytest.mark.slow
@pytest.mark.parametrize("shares_noise", [True, False])
def test_the_intervals_cover_the_true_optimum(shares_noise):
    """95% intervals, of which 40 cover fewer than 33 times with a chance of 0.0007."""
    covered = []
    for seed in range(40):
        generators = [np.random.default_rng([seed, k * (not shares_noise)]) for k in range(5)]
        runs = [own_run(3, step, rng) for step, rng in zip(around(3), generators, strict=True)]
        (curve,) = compare.efficiency(runs).curves
        estimates = curve.step, curve.acceptance, curve.acceptance
        truths = *best(3), 0.136  # The last is where h² × acceptance peaks.
        covered.append([e.low < x < e.high for e, x in zip(estimates, truths, strict=True)])
    *right, wrong = np.sum(covered, axis=0)
    assert (min(right) >= 33, wrong) == (True, 0)


@pytest.mark.slow
def test_the_interval_of_the_exponent_covers_the_slope_at_a_steady_rate():
    """The exact slope hardly depends on the rate, which is near 0.25."""

    def step_for_a_quarter(dim):
        lengths = stats.chi(dim).ppf((np.arange(2000) + 0.5) / 2000)
        return optimize.brentq(lambda h: np.mean(2 * ndtr(-h * lengths / 2)) - 0.25, 0.01, 4)

    slope = np.log(step_for_a_quarter(8) / step_for_a_quarter(32)) / np.log(4)
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(40):
        found = compare.efficiency([own_run(n, h, rng, 2048) for n in (8, 32) for h in around(n)])
        covered.append([found.exponent.low < x < found.exponent.high for x in (slope, 1 / 3)])
    right, wrong = np.sum(covered, axis=0)
    assert (right >= 33, wrong) == (True, 0)
    assert figures.efficiency(found).get_legend().get_texts()[0].get_text() == "N = 32"


@pytest.mark.slow
def test_whole_states_at_consecutive_steps_give_the_jump_and_no_others_do():
    def runs(coordinates=3, every=1):
        options = {"dim": 3, "keep": coordinates, "x0": "stationary", "replicas": 4096, "rng": 0}
        for step in around(3):
            times = every * np.arange(1, 129) / 3
            run = discrete.rwm(GAUSSIAN, proposal_sd=step, save_at=times, **options)
            ratios = run.diagnostics.log_ratio
            yield Run(run.values, run.times, size=3, step_size=step, log_ratio=ratios)

    assert_is_best(compare.efficiency([*runs()]).curves[0], 3)
    for lacking in (runs(coordinates=2), runs(every=2)):
        with pytest.raises(InputError, match="Give Run squared_jump="):
            compare.efficiency([next(lacking)])


ROOT = np.array([[10.0, 0, 0], [0.8, 0.6, 0], [0, 0.05, 0.1]])
"""Of the covariance of a target and of its proposals."""


def hastings(step, *, x0=(30, 3, 0), steps=300, replicas=2048, noise="normal", **options):
    whitening = np.linalg.inv(ROOT).T
    return discrete.metropolis_hastings(
        lambda x: -np.sum((x @ whitening) ** 2, axis=1) / 2,
        proposal=lambda x, rng: x + step * getattr(rng, f"standard_{noise}")(x.shape) @ ROOT.T,
        x0=x0,
        save_at=[steps],
        replicas=replicas,
        rng=0,
        **options,
    )


@pytest.mark.slow
def test_a_users_proposals_are_measured_in_their_own_metric_after_the_burn_in():
    measured = compare.efficiency([hastings(h) for h in around(3)])
    unit = np.sqrt(np.sum(ROOT**2) / 3)
    assert measured.curves[0].step.value / unit == pytest.approx(best(3)[0], rel=0.03)
    assert "measured at x0" in measured.summary
    stated = [hastings(h, step_size=h, cov=ROOT @ ROOT.T) for h in around(3)]
    assert_is_best(compare.efficiency(stated).curves[0], 3)


def test_the_jump_of_a_users_proposal_is_whitened():
    def jump(**options):
        return hastings(1.0, steps=5, replicas=512, **options).squared_jump

    stated = jump(cov=ROOT @ ROOT.T)
    np.testing.assert_allclose(jump() / (np.sum(ROOT**2) / 3), stated, rtol=0.03)
    assert not np.allclose(jump(cov=np.eye(3)) / (np.sum(ROOT**2) / 3), stated, rtol=0.5)


def test_a_langevin_proposals_step_is_that_of_its_noise():
    run = discrete.metropolis_hastings(
        "-x**2/2",
        proposal=lambda x, rng: x / 2 + 0.3 * rng.normal(size=x.shape),
        x0=[5.0],
        save_at=[1],
    )
    assert run.step_size == pytest.approx(0.3, rel=0.01)


@pytest.mark.slow
def test_chains_that_are_still_on_their_way_are_refused():
    far = [hastings(h, x0=(400, 32, 0), steps=20, replicas=256) for h in around(3)]
    with pytest.raises(InputError, match=r"not stationary.*for longer"):
        compare.efficiency(far)
    options = {"dim": 50, "x0": 0.0, "save_at": [1], "replicas": 1024, "rng": 0}
    with pytest.raises(InputError, match="not stationary"):
        compare.efficiency([discrete.rwm(GAUSSIAN, ell=ell, **options) for ell in (0.7, 1, 1.5)])


class Walk:
    """It moves its state in place, and shows only the first coordinate."""

    def __init__(self, step, scale=1.0):
        self.sd = step
        self.scale = scale

    def start(self, dim, replicas, rng):
        return {"x": np.full((replicas, dim), 2.0)}

    def step(self, state, n, dim, rng):
        x = state["x"]
        y = x + self.sd * rng.normal(size=x.shape)
        accepted = np.log(rng.random(len(x))) < np.sum(x * x - y * y, axis=1) / 2
        x[:] = np.where(accepted[:, None], y, x)
        return state

    def clock(self, n, dim):
        return n

    def rescale(self, state, n, dim):
        return self.scale * state["x"][:, :1]


def four_methods(step, scale=1.0, **options):
    settings = {"over": "dimension", "sizes": [3], "times": [300], "replicas": 2048, "rng": 0}
    return discrete.simulate(Walk(step, scale), step_size=step, **settings | options)[0]


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_four_methods_give_the_jump_of_all_their_coordinates(compiled, monkeypatch):
    monkeypatch.setattr(walk, "WORTH_COMPILING", 0)
    runs = [four_methods(h, compiled=compiled) for h in around(3)[1:4]]
    assert [run.setup.compiled for run in runs] == [compiled] * 3
    assert_is_best(compare.efficiency(runs).curves[0], 3)


def test_a_position_that_rescale_does_not_show_is_asked_for():
    options = {"times": [1, 2, 3], "replicas": 64}
    with pytest.raises(InputError, match="position="):
        compare.efficiency([four_methods(1.0, 2.0, **options)])
    given = four_methods(1.0, 2.0, position=lambda state: state["x"], **options)
    np.testing.assert_array_equal(given.squared_jump, four_methods(1.0, **options).squared_jump)
    first = four_methods(1.0, position=lambda state: state["x"][:, 0], **options)
    path = first.values[:, :, 0]
    np.testing.assert_allclose(first.squared_jump, np.diff(path, prepend=2) ** 2)
    with pytest.raises(InputError, match="position must return"):
        four_methods(1.0, position=lambda state: 1.0, **options)


@pytest.mark.slow
def test_hmc_is_measured_for_each_gradient_at_one_length():
    options = {"dim": 256, "x0": "stationary", "save_at": [4], "replicas": 1024, "rng": 0}
    runs = [discrete.hmc(GAUSSIAN, ell=4 / count, **options) for count in (4, 3, 2, 1)]
    for_each_gradient = [run.squared_jump.mean() * run.step_size for run in runs]
    shares = compare.efficiency(runs).curves[0].rows[:, 3]
    np.testing.assert_allclose(
        shares / shares[0], np.divide(for_each_gradient, for_each_gradient[0])
    )
    planned = limits.hmc_plan(GAUSSIAN, dim=256, length=1.0).at_dim
    assert runs[shares.argmax()].step_size * 256**0.25 == pytest.approx(planned.ell)
    assert compare.efficiency(runs, power=2).curves[0].rows[:, 3].argmax() == 0
    with pytest.raises(InputError, match="one length"):
        compare.efficiency([*runs, discrete.hmc(GAUSSIAN, ell=1, length=2, **options)])


@pytest.mark.slow
def test_pcn_under_a_narrow_likelihood_is_tuned_by_its_whitened_jump():
    """Nearly all the jump is in the free modes, so it goes as (1 − √(1 − s²)) × acceptance."""
    target = HilbertTarget("j**-2", psi="12 * (x[0]**2 + 4*x[1]**2 + 9*x[2]**2 + 16*x[3]**2)")
    options = {"dim": 256, "x0": 0, "save_at": [1500], "replicas": 128, "rng": 0}
    steps = np.array([0.15, 0.25, 0.35, 0.5, 0.7])
    (curve,) = compare.efficiency([discrete.pcn(target, step=s, **options) for s in steps]).curves
    expected = (1 - np.sqrt(1 - steps**2)) * curve.rows[:, 1]
    np.testing.assert_allclose(
        curve.rows[:, 3] / curve.rows[2, 3], expected / expected[2], rtol=0.02
    )


def test_what_a_run_lacks_is_named():
    rng = np.random.default_rng(0)
    small = compare.efficiency([own_run(3, step, rng) for step in (0.3, 0.5, 0.8)])
    assert (small.curves[0].step, small.exponent) == (None, None)
    assert "Add larger ones" in small.summary
    schedule = discrete.rwm(GAUSSIAN, ell="1 + t", dim=2, x0=0.0, save_at=[1], replicas=64)
    lacking = {
        "needs 3 different steps": [own_run(3, step, rng) for step in (1, 2, 30)],
        "log_ratio and squared_jump": [Run(np.zeros((99, 1)), [1], size=4)],
        "not a schedule": [schedule],
        "metropolis_hastings step_size=": [hastings(1.0, steps=1, noise="cauchy")],
    }
    for message, runs in lacking.items():
        with pytest.raises(InputError, match=message):
            compare.efficiency(runs)
    with pytest.raises(InputError, match="squared_jump must be finite and not negative"):
        Run(np.zeros((9, 1)), [1], squared_jump=-np.ones((9, 1)))
    with pytest.raises(InputError, match="positive definite"):
        hastings(1.0, cov=np.ones((3, 3)))
