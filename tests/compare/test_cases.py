"""Claims that look right and are wrong, or the other way round, each with others of its kind."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import figures
import limits
from figures.style import short
from limitcore import Gaussian, InputError, Lookup, Run, UpdateRule, text
from limits import JumpDiffusion, OrnsteinUhlenbeck, rule_limit
from tests.compare.paths.algorithms import InStepSize
from tests.reference import lpsa_case, schedule
from tests.rules import linear

STEP_SIZES = [0.1, 0.01, 0.001]


class OnlineLeastSquares:
    """R = ‖x − x*‖² under Gaussian rows, the step 0.5/d and labels with noise of sd 0.5.

    A row matters only through its part along x − x* and the squared length of the rest.
    """

    def start(self, d, replicas, rng):
        return np.full(replicas, 4.0)

    def step(self, r, n, d, rng):
        along, noise = rng.normal(size=(2, len(r)))
        residual = 0.5 / d * (along * r**0.5 - 0.5 * noise)
        return (r**0.5 - residual * along) ** 2 + residual**2 * rng.chisquare(d - 1, len(r))

    def clock(self, n, d):
        return n / d

    def rescale(self, r, n, d):
        return r


@pytest.mark.slow
def test_an_ode_that_forgets_its_noise_floor_disagrees_inside_the_tolerance():
    ladder = {"over": "dimension", "sizes": [64, 256, 1024], "times": [4, 8], "replicas": 512}
    runs = discrete.simulate(OnlineLeastSquares(), rng=0, **ladder)
    wrong = compare.check(runs, JumpDiffusion(drift="-0.75*x"))
    assert wrong.verdict == "disagrees"
    assert all(check.rungs[-1].within(check.tolerance) for check in wrong.checks)
    assert compare.check(runs, JumpDiffusion(drift="-0.75*x + 0.0625")).verdict == "agrees"


def test_noise_that_does_not_vanish_refutes_a_point_even_with_the_right_mean():
    rng = np.random.default_rng(0)

    def verdict(floor):
        sizes = (10**2, 10**4, 10**6)
        draws = {n: 5 + (floor + n**-0.5) * rng.normal(size=4096) for n in sizes}
        return compare.judge(draws, 5).verdict

    assert (verdict(0), verdict(0.1)) == ("agrees", "disagrees")


SGD = linear([[-1.0]], [0.0])


@cache
def sgd_runs():
    return discrete.iterate(SGD, step_sizes=STEP_SIZES, rng=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (lambda: rule_limit(SGD, noise_cov=[[1.04]]), "disagrees"),
        (lambda: rule_limit(SGD, noise_cov=[[1.005]]), "agrees"),
        (lambda: rule_limit(SGD, jacobian=[[-0.97]]), "disagrees"),
        (lambda: OrnsteinUhlenbeck(1.03, 1.03), "disagrees"),
        (lambda: OrnsteinUhlenbeck(0.995, 1.005), "agrees"),
        (lambda: OrnsteinUhlenbeck(1, 1, mean=0.03), "disagrees"),
        (lambda: Gaussian(0, 0.52), "disagrees"),
        (lambda: stats.norm(0, 0.707), "agrees"),
        (lambda: stats.norm(0, 0.725), "disagrees"),
        (lambda: JumpDiffusion(drift="-x - x**3/30", diffusion=1), "disagrees"),
        (lambda: JumpDiffusion(drift="-x - x**3/3000", diffusion=1), "agrees"),
    ],
)
def test_a_claim_that_differs_from_the_derived_limit_disagrees_however_near(claim, verdict):
    assert compare.check(sgd_runs(), claim()).verdict == verdict


@pytest.mark.slow
def test_a_test_fails_on_a_claim_that_its_own_summary_refutes():
    with pytest.raises(AssertionError, match=r"Σ is (1|0\.99\d*|1\.00\d*), not 1\.04"):
        compare.assert_agrees(sgd_runs(), rule_limit(SGD, noise_cov=[[1.04]]))


@pytest.mark.slow
def test_an_optimum_that_was_typed_to_three_digits_is_not_refuted():
    rule = linear([[-3.0]], [0.0], 4 / 3)
    runs = discrete.iterate(rule, step_sizes=[0.01, 0.001], rng=0)
    typed, wrong = (compare.check(runs, rule_limit(rule, optimum=[x])) for x in (1.33, 1.35))
    assert (typed.verdict, wrong.verdict) == ("inconclusive", "disagrees")
    assert "Give more digits" in typed.summary


class FourMethods(InStepSize):
    """SGD on x²/2 with unit noise, from so many of the limit's standard deviations out."""

    def __init__(self, out=0.0):
        self.out = out

    def start(self, h, replicas, rng):
        return np.full(replicas, self.out * (h / 2) ** 0.5)

    def step(self, x, n, h, rng):
        return x - h * (x + rng.standard_normal(len(x)))

    def rescale(self, x, n, h):
        return x / h**0.5


@pytest.mark.slow
def test_a_variance_that_is_six_percent_off_does_not_agree_without_any_theory():
    runs = discrete.simulate(FourMethods(), over="step size", sizes=STEP_SIZES, burn_in=5, rng=0)
    right = compare.check(runs, OrnsteinUhlenbeck(1, 1))
    assert right.verdict == "agrees"
    assert compare.check(runs, OrnsteinUhlenbeck(1, 1.005)).verdict == "agrees"
    for noise in (1.06, 1 / 1.06):
        wrong = compare.check(runs, OrnsteinUhlenbeck(1, noise))
        assert wrong.verdict in ("inconclusive", "disagrees")


@pytest.mark.slow
def test_what_a_burn_in_leaves_of_the_start_is_named_and_refutes_nothing():
    ladder = {"over": "step size", "sizes": STEP_SIZES, "rng": 0}
    runs = discrete.simulate(FourMethods(out=2), burn_in=3, **ladder)
    result = compare.check(runs, OrnsteinUhlenbeck(1, 1))
    assert result.checks[0].rungs[-1].mean_gap.value == pytest.approx(2 * np.exp(-4), abs=0.02)
    assert (result.verdict, "burn_in" in result.summary) == ("inconclusive", True)
    runs = discrete.simulate(FourMethods(out=2), burn_in=6, **ladder)
    assert compare.check(runs, OrnsteinUhlenbeck(1, 1)).verdict == "agrees"
    assert compare.check(runs, OrnsteinUhlenbeck(1, 1.5)).verdict == "disagrees"


@dataclass
class TwoTimeScales:
    """Konda and Tsitsiklis's linear iteration, with the steps (n + 10)^(−b) and (n + 10)^(−0.6)."""

    b: float
    JACOBIAN = np.array([[-2.0, -1.0], [-1.0, -1.0]])

    def steps(self, n):
        return (n + 10.0) ** -np.array([self.b, 0.6])

    def start(self, size, replicas, rng):
        return np.zeros((replicas, 2))

    def step(self, x, n, size, rng):
        return x + self.steps(n) * (x @ self.JACOBIAN.T + rng.standard_normal(x.shape))

    def clock(self, n, size):
        return (n + 10) ** (1 - self.b) / (1 - self.b)

    def rescale(self, x, n, size):
        return x / self.steps(n) ** 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("b", "replicas"), [(0.7, 32_768), (0.7, 2048), (0.8, 8192)])
def test_the_two_time_scale_theorem_is_not_refuted_while_the_run_still_moves(b, replicas):
    runs = discrete.simulate(
        TwoTimeScales(b), over="steps", sizes=[100, 1_000, 10_000], replicas=replicas, rng=0
    )
    result = compare.check(runs, Gaussian([0, 0], np.diag([1, 0.5])))
    assert result.verdict in ("approaching", "inconclusive")
    assert max(check.rungs[-1].w1.low for check in result.checks) > 0.2


class TwoChoices:
    """N servers at the load 0.7, by uniformisation. The state counts those with at least i jobs."""

    LOAD, LEVELS = 0.7, 6
    REST = LOAD ** (2.0 ** np.arange(1, LEVELS + 1) - 1)

    def __init__(self, frozen=None):
        self.frozen = frozen

    def start(self, n, replicas, rng):
        jobs = (rng.random((replicas, n, 1)) < self.REST).sum(axis=1)
        return jobs.astype(np.int16)

    def step(self, counts, k, n, rng):
        arrives = rng.random(len(counts)) < self.LOAD / (1 + self.LOAD)
        rank = rng.random(len(counts))
        rank = n * np.where(arrives, rank**0.5, rank)  # The shorter of two queues has a high rank.
        jobs = (rank[:, None] < counts).sum(axis=1)
        rows = np.flatnonzero(np.where(arrives, jobs < self.LEVELS, jobs > 0))
        counts[rows, (jobs - ~arrives)[rows]] += 2 * arrives[rows] - 1
        return counts

    def clock(self, k, n):
        return k / (n * (1 + self.LOAD))

    def rescale(self, counts, k, n):
        x = (counts - n * self.REST) / n**0.5
        if self.frozen is not None:
            x[:, self.frozen] = 0.0
        return x

    @classmethod
    def limit(cls):
        x, load = cls.REST, cls.LOAD
        jacobian = np.diag(-2 * load * x - 1) + np.eye(6, k=1) + np.diag(2 * load * x[:-1], -1)
        return OrnsteinUhlenbeck(-jacobian, np.diag(2 * (x - np.append(x[1:], 0))))


@pytest.mark.slow
def test_a_level_that_is_too_rare_is_left_out_and_one_that_should_have_moved_is_a_gap():
    ladder = {"over": "dimension", "sizes": [10, 100, 1000], "burn_in": 12, "replicas": 2048}
    runs = discrete.simulate(TwoChoices(), rng=0, **ladder)
    result = compare.check(runs, TwoChoices.limit(), tolerance=0.1)
    assert result.verdict in ("agrees", "approaching")
    assert "X[4] and X[5] are left out" in result.summary
    assert not any("X[5]" in check.name for check in result.checks)

    frozen = [Run(run.values * (np.arange(6) != 1), run.times, size=run.size) for run in runs]
    result = compare.check(frozen, TwoChoices.limit().stationary, tolerance=0.1)
    (level,) = (check for check in result.checks if check.name == "X[1] at t = 1")
    assert level.rungs[-1].w1.low > 0.7
    assert level.verdict in ("inconclusive", "disagrees")


@pytest.mark.parametrize("unit", [1, 1e-3])
@pytest.mark.parametrize(("stuck", "verdict"), [(False, "agrees"), (True, "disagrees")])
def test_a_rare_count_is_told_from_a_stuck_one_in_any_unit(stuck, verdict, unit):
    rng, means = np.random.default_rng(0), np.array([1.0, 1.0 if stuck else 1e-9])

    def counts(n):
        x = (rng.poisson(n * means, (10_000, 2)) - n * means) / n**0.5
        return x * [1, 0 if stuck else unit]

    law = Gaussian([0, 0], np.diag(means * [1, unit**2]))
    result = compare.judge({n: counts(n) for n in (10**3, 10**4, 10**5)}, law, tolerance=0.05)
    assert (result.verdict, "sample[1] is left out" in result.summary) == (verdict, not stuck)


@pytest.mark.slow
def test_a_density_with_poles_cannot_confirm_draws_that_have_atoms_there():
    law = JumpDiffusion(drift="0.1*(1 - 2*x)", diffusion="sqrt(x*(1 - x))", bounds=(0, 1)).law(
        10, x0=0.5
    )
    x = stats.beta(0.2, 0.2).rvs(32_768, np.random.default_rng(0))
    moved = np.where(np.minimum(x, 1 - x) < 1e-5, x.round(), x)
    result = compare.judge(moved, law)
    assert result.verdict == "disagrees"
    assert result.checks[0].rungs[-1].ks.high > 0.05
    assert compare.judge(x, law).verdict == "agrees"


def test_a_summary_names_only_the_distances_that_were_checked():
    rng, sizes = np.random.default_rng(0), (10**2, 10**4, 10**6)
    point = compare.judge({n: 1 + rng.normal(size=500) / n**0.5 for n in sizes}, 1)
    heavy = compare.judge(rng.standard_cauchy(30_000), stats.cauchy())
    mixed = compare.judge(
        {n: rng.normal(size=(30_000, 2)) * [1, n**-0.5] + 1 for n in sizes},
        Gaussian([1, 1], np.diag([1, 0])),
    )
    assert point.summary.startswith("Within 0.05 in W₁ from n = 10,000 on. An error")
    assert heavy.summary.startswith("Within 0.02 in KS. An error")
    assert "W₁ from n = 10,000 on, and within 0.02 in KS where that applies" in mixed.summary


def cycling(scale):
    """A rule that goes through four rows in turn, so that its noise cancels and Σ = 0."""
    rows = Lookup(scale * np.array([[1.0], [-2.0], [3.0], [-2.0]]))

    def direction(x, memory, eta, rng):
        turn = memory["turn"]
        return rows[turn] - x, {"turn": (turn + 1) % 4}

    return UpdateRule(direction, x0=[scale], memory={"turn": 0})


@pytest.mark.slow
def test_a_rule_whose_noise_cancels_has_one_verdict_in_any_units():
    results = [
        compare.check(
            discrete.iterate(rule, step_sizes=STEP_SIZES, replicas=256, rng=0), rule_limit(rule)
        )
        for rule in map(cycling, (0.01, 1, 100))
    ]
    assert len({result.verdict for result in results}) == 1
    gaps = [result.checks[0].rungs[-1].w1.value for result in results]
    assert gaps == pytest.approx([gaps[1]] * 3, rel=0.05)


@pytest.mark.parametrize("units", [(1, 1), (1e-4, 1e-4), (1e3, 1e-2)])
@pytest.mark.parametrize(("bias", "verdict"), [(0, "agrees"), (0.5, "disagrees")])
def test_a_point_at_the_origin_has_one_verdict_in_any_units(bias, verdict, units):
    rng = np.random.default_rng(0)
    errors = {n: rng.normal(size=(1000, 2)) / n**0.5 + [0, bias / 10] for n in (100, 1000, 10_000)}
    vector = {n: x * units for n, x in errors.items()}
    assert compare.judge(vector, Gaussian([0, 0], np.zeros((2, 2)))).verdict == verdict
    assert compare.judge({n: x[:, 1] for n, x in vector.items()}, 0).verdict == verdict


def test_the_checks_of_a_vector_do_not_depend_on_the_units_of_its_coordinates():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 6))
    draws = {n: rng.normal(size=(4096, 6)) @ root.T + 1 / n for n in (1, 10, 100)}

    def gaps(units):
        law = Gaussian(np.zeros(6), root @ root.T * np.outer(units, units))
        result = compare.judge({n: x * units for n, x in draws.items()}, law)
        return {check.name: check.rungs[-1].w1.value for check in result.checks}

    assert gaps(10.0 ** np.arange(-2, 4) / 3) == pytest.approx(gaps(np.ones(6)), rel=1e-4)


@pytest.mark.slow
def test_a_result_that_agrees_leads_with_its_plainest_marginal():
    rule = linear(-np.diag(np.linspace(0.5, 2, 6)) + np.eye(6, k=1) / 4, np.ones(6))
    runs = discrete.iterate(rule, step_sizes=[0.05, 0.005], replicas=8192, rng=0)
    result = compare.check(runs, rule_limit(rule), tolerance=0.05)
    assert (result.verdict, result.leading.name) == ("agrees", "u[0]")
    assert figures.density(result).get_xlabel() == figures.distances(result).get_title() == "u[0]"
    assert "| u[0] |" in result.to_markdown(checks="deciding", rungs="last")
    assert result.agrees_from == min(check.agrees_from for check in result.checks)


def test_the_words_and_the_figure_name_one_size():
    result = compare.check(
        *lpsa_case(schedule(1, 0.3, 1.5), 0, ladder=(100, 1000), replicas=30_000)
    )
    size = result.would_agree_at
    assert size == result.forecast.reaches_limit_at > 1000
    assert f"would agree near n = {text.size(size)}." in result.summary
    legend = [label.get_text() for label in figures.forecast(result).get_legend().get_texts()]
    assert f"would agree near {short(size)}" in [" ".join(each.split()) for each in legend]


class Flock(InStepSize):
    """Agents that are drawn to their mean, from a law that is far from rest."""

    def start(self, h, replicas, rng):
        return rng.normal(1, 2, replicas)

    def step(self, x, n, h, rng):
        return x + h * (1 - x) + h**0.5 * rng.standard_normal(len(x))


@pytest.mark.slow
def test_a_mean_field_run_from_a_random_start_asks_for_x0_with_no_search(monkeypatch):
    runs = discrete.simulate(Flock(), over="step size", sizes=STEP_SIZES, replicas=4096, rng=0)
    claim = JumpDiffusion(drift="mean(x) - x", diffusion=1)
    monkeypatch.delattr(limits.processes.simulated.Simulator, "stationary")
    result = compare.check(runs, claim, tolerance=0.06)
    assert (result.verdict, "x0" in result.summary) == ("inconclusive", True)
    assert compare.check(runs, claim, x0=stats.norm(1, 2), tolerance=0.06).verdict == "agrees"


@pytest.mark.parametrize("claim", [OrnsteinUhlenbeck(0, 1), JumpDiffusion(drift="1", diffusion=1)])
def test_a_claim_with_no_stationary_law_names_x0_if_the_start_was_random(claim):
    run = Run(np.random.default_rng(0).normal(size=(100, 1)), [1])
    with pytest.raises(InputError, match="start as x0"):
        compare.check(run, claim)
