"""Whole steps miss the asked time by as much as a mean's term, and must not decide its verdict.

The oracle is gradient descent on x²/2, whose mean after t/η steps is (1 − η)^(t/η). That is
e^−t − ηt e^−t/2 + O(η²), with or without noise.
"""

import math

import numpy as np
import pytest
import xarray

import limitlab as ll
from compare.search.landing import Clock
from limitcore.pooling import pooled

RIGHT = "-eta*t*exp(-t)/2"
WRONG_SIGN = "eta*t*exp(-t)/2"
TOO_SMALL = "-eta*t*exp(-t)/6"
MISSING = [0.3, 0.03, 0.003, 0.0003]
RULE = ll.UpdateRule(lambda x, memory, eta, rng: (-x, memory), x0=[1.0])


class Descent:
    def __init__(self, over="step size", noise=0.0):
        self.power = 1 if over == "step size" else -1
        self.noise = noise

    def start(self, size, replicas, rng):
        return np.ones(replicas)

    def step(self, x, n, size, rng):
        return x - size**self.power * (x + self.noise * rng.standard_normal(x.shape))

    def clock(self, n, size):
        return n * size**self.power

    def rescale(self, x, n, size):
        return x


def runs_of(family, sizes, times=(1,), replicas=2):
    if family == "rule":
        return ll.iterate(RULE, step_sizes=sizes, times=times, replicas=replicas, rng=0)
    settings = {"over": "step size", "sizes": sizes, "times": times, "replicas": replicas}
    if family == "four methods":
        return ll.simulate(Descent(), **settings, rng=0)
    runs = []
    for eta in sizes:  # As a sampler's are labelled, but with no state beside the saves.
        steps = np.rint(np.divide(times, eta))
        values = np.tile((1 - eta) ** steps, (replicas, 1))
        runs.append(ll.Run(values, steps * eta, size=eta, asked_times=times))
    return runs


def checked(runs, limit, term):
    return ll.check(runs, ll.Expectation(limit=limit, term=term), over="step size")


FAMILIES = pytest.mark.parametrize("family", ["rule", "four methods", "own runs"])


@pytest.mark.slow
@pytest.mark.parametrize("t", [0.25, 1 / 3, 0.377, 0.5, 2.5])
@pytest.mark.parametrize("is_curve", [True, False])
@pytest.mark.parametrize(("algorithm", "over"), [(RULE, None), (Descent(), "step size")])
def test_verify_tells_the_sign_of_a_term_at_any_time(algorithm, over, is_curve, t):
    limit = "exp(-t)" if is_curve else math.exp(-t)
    right, wrong = (
        ll.verify(algorithm, ll.Expectation(limit=limit, term=term), times=[t], over=over, rng=1)
        for term in (RIGHT, WRONG_SIGN)
    )
    assert (right.verdict, right.fit.kind) == ("agrees", "power")
    assert (wrong.verdict, wrong.leading.mismatch) == ("disagrees", "sign")
    if not is_curve:
        steps = t / np.array(wrong.sizes)
        np.testing.assert_allclose(steps, steps.round(), rtol=1e-12)


@FAMILIES
def test_each_rung_is_held_to_a_curve_at_the_time_that_it_reached(family):
    runs = runs_of(family, MISSING)
    right = checked(runs, "exp(-t)", RIGHT)
    assert right.verdict == "agrees"
    assert right.leading.time == 1
    times = [rung.time for rung in right.leading.rungs]
    np.testing.assert_allclose(times, [0.9, 0.99, 0.999, 0.9999])
    assert checked(runs, "exp(-t)", TOO_SMALL).leading.mismatch == "constant"


@FAMILIES
@pytest.mark.parametrize("term", [RIGHT, TOO_SMALL])
def test_a_number_cannot_show_a_term_where_every_rung_misses_its_time(family, term):
    """Here the miss happens to make the mean look like the wrong twin."""
    result = checked(runs_of(family, MISSING), math.exp(-1), term)
    assert result.verdict == "inconclusive"
    assert "misses that time by 0.0001" in result.summary


@FAMILIES
def test_rungs_that_miss_the_time_of_a_number_are_left_out_and_named(family):
    runs = runs_of(family, [0.3, 0.1, 0.03, 0.01, 0.001, 0.0003])
    right = checked(runs, math.exp(-1), RIGHT)
    assert (right.verdict, list(right.sizes)) == ("agrees", [0.1, 0.01, 0.001])
    assert "0.3, 0.03, 0.0003, where whole steps miss the time" in right.summary
    assert checked(runs, math.exp(-1), TOO_SMALL).verdict == "disagrees"


@FAMILIES
def test_a_number_with_no_term_is_judged_in_spite_of_the_misses(family):
    runs = runs_of(family, MISSING)
    assert checked(runs, math.exp(-1), None).verdict == "agrees"
    assert checked(runs, 0.5, None).verdict == "disagrees"


def test_a_miss_is_allowed_for_where_all_the_sizes_share_it():
    """Every size stops at 0.4, where the mean is that of the wrong twin."""
    runs = runs_of("four methods", [0.2, 0.1, 0.05], times=[0.39])
    assert checked(runs, "exp(-t)", RIGHT).verdict == "agrees"
    assert checked(runs, math.exp(-0.39), RIGHT).verdict == "inconclusive"


def test_sizes_that_were_run_apart_form_a_ladder():
    runs = [runs_of("four methods", [eta], replicas=64)[0] for eta in MISSING]
    assert checked(runs, "exp(-t)", RIGHT).verdict == "agrees"
    assert ll.check(runs, ll.Trajectory("exp(-t)")).verdict == "agrees"


def test_a_term_that_vanishes_at_the_asked_time_is_not_judged_beside_it():
    with pytest.raises(ll.InputError, match="the term is 0"):
        checked(runs_of("rule", MISSING), "exp(-t)", "eta*(t - 1)")


def test_verify_chooses_horizons_that_land_on_the_times():
    algorithm = Descent("horizon", noise=0.01)
    for term, verdict in [("-t*exp(-t)/2/n", "agrees"), ("t*exp(-t)/2/n", "disagrees")]:
        claim = ll.Expectation(limit=math.exp(-1 / 3), term=term)
        result = ll.verify(algorithm, claim, over="horizon", times=[1 / 3], rng=0)
        assert result.verdict == verdict
        assert not any(size % 3 for size in result.sizes)


def test_verify_goes_nearer_where_no_size_lands_on_the_time():
    """No horizon makes a whole number of steps of this time."""
    t = math.pi / 4
    for limit, verdict in [(math.exp(-t), "agrees"), (math.exp(-t) + 0.01, "disagrees")]:
        settings = {"over": "horizon", "times": [t], "tolerance": 0.002, "rng": 0}
        result = ll.verify(Descent("horizon"), ll.Expectation(limit=limit), **settings)
        assert result.verdict == verdict


@pytest.mark.slow
def test_verify_chooses_dimensions_that_land_on_a_samplers_times():
    """From 2, the mean falls toward 0, so it cannot be 3."""
    sampler = ll.RWM(ll.ProductTarget("x**2/2"), ell=1, x0=2.0)
    result = ll.verify(sampler, ll.Expectation(limit=3.0), times=[0.3], rng=0)
    assert result.verdict == "disagrees"
    assert not any(size % 10 for size in result.sizes)


@pytest.mark.parametrize(
    ("times", "step", "size", "wanted"),
    [
        ([0.5, 0.75], lambda eta: eta, 0.2, 0.125),
        ([1.0], lambda h: h**2, 0.6, 3**-0.5),
        ([0.3], lambda n: 1 / n, 8, 10),
        ([0.5], lambda n: n**-0.5, 20, 36),
        ([1.0, math.pi], lambda eta: eta, 0.2, None),
        ([0.5], lambda n: 1.0, 8, None),
    ],
)
def test_the_first_size_whose_steps_divide_the_times(times, step, size, wanted):
    found = Clock(times, step).landing_size(size, is_whole=isinstance(size, int))
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize("family", ["rule", "four methods"])
@pytest.mark.parametrize(
    "claim",
    [
        ll.Expectation(limit="exp(-t)"),
        pytest.param(ll.Trajectory("exp(-t)"), marks=pytest.mark.slow),
    ],
)
def test_a_mean_path_has_each_state_at_the_time_of_its_step(family, claim):
    runs = runs_of(family, [0.2, 0.03], times=[0.25, 0.5, 0.75, 1.1], replicas=64)
    (paths,) = ll.check(runs, claim)._mean_paths()
    for eta, means in zip(paths.sizes, paths.means, strict=True):
        np.testing.assert_allclose(means[:, 1], (1 - eta) ** (means[:, 0] / eta))


def test_paths_that_are_exact_at_their_steps_lie_on_their_trajectory():
    class Exact(Descent):
        def step(self, x, n, size, rng):
            return x * math.exp(-size)

    runs = ll.simulate(Exact(), over="step size", sizes=[0.3, 0.07], replicas=64, rng=0)
    result = ll.check(runs, ll.Trajectory("exp(-t)"))
    assert result.verdict == "agrees"
    assert max(rung.w1.value for check in result.checks for rung in check.rungs) < 1e-9


def test_runs_keep_the_asked_times_and_pool_with_those_that_they_reached():
    first, second = (
        ll.iterate(RULE, step_sizes=[0.3], times=[0.6, 1], replicas=2, rng=seed)[0]
        for seed in (0, 1)
    )
    both = pooled(first, second)
    assert (both.replicas, both.times.tolist()) == (4, [0.6, 1])
    np.testing.assert_allclose(both.step_times.reached, [0.6, 0.9])


@pytest.mark.slow
def test_a_saved_result_has_both_times_and_loads(tmp_path):
    result = checked(runs_of("rule", MISSING), "exp(-t)", RIGHT)
    result.save(tmp_path)
    assert ll.load(tmp_path)["result"].leading.rungs == result.leading.rungs
    (path,) = tmp_path.rglob("*.nc")
    with xarray.open_dataset(path) as stored:
        assert stored.time.values.tolist() == [1]
        np.testing.assert_allclose(stored.step_time.values[:, 0], [0.9, 0.99, 0.999, 0.9999])
