"""Wrong claims whose marginals, and whose moves over one lag, are right."""

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import Gaussian, ProductTarget, Run
from limits import JumpDiffusion, OrnsteinUhlenbeck
from tests.compare.outcomes import verdicts
from tests.compare.paths.algorithms import InStepSize, RandomWalkMetropolis, WrightFisher

OU = OrnsteinUhlenbeck(1, 2)
KEPT = np.exp(-0.5)
"""The OU process's correlation at the lag ½."""
FREQUENCY = 2 * np.arccos(KEPT)


class Oscillator(InStepSize):
    def start(self, h, replicas, rng):
        return rng.normal(size=(2, replicas))

    def step(self, x, n, h, rng):
        return x

    def rescale(self, x, n, h):
        return x[0] * np.cos(FREQUENCY * n * h) + x[1] * np.sin(FREQUENCY * n * h)


class FrozenOffset(Oscillator):
    def step(self, x, n, h, rng):
        return np.array([x[0], rng.normal(size=x.shape[1])])

    def rescale(self, x, n, h):
        return KEPT**0.5 * x[0] + (1 - KEPT) ** 0.5 * x[1]


class Forgetful(Oscillator):
    def step(self, x, n, h, rng):
        return np.exp(-h) * x + np.sqrt(1 - np.exp(-2 * h)) * rng.normal(size=x.shape)

    def rescale(self, x, n, h):
        return x[0]


PROCESSES = [(Oscillator(), False), (FrozenOffset(), False), (Forgetful(), True)]


@pytest.mark.parametrize(("process", "right"), PROCESSES)
@pytest.mark.parametrize(
    "limit",
    [OU, pytest.param(JumpDiffusion(drift="-x", diffusion="sqrt(2)"), marks=pytest.mark.slow)],
)
def test_saves_are_compared_at_several_lags(process, right, limit):
    options = {"times": np.arange(1, 10) / 2, "replicas": 4096, "rng": 0}
    (run,) = discrete.simulate(process, over="step size", sizes=[0.5], **options)
    result = compare.check(Run(run.values, run.times), limit, tolerance=0.06)
    assert verdicts(result, "marginal") == {"agrees"}
    assert (result.verdict == "agrees") == right


@pytest.mark.parametrize(("process", "right"), PROCESSES)
def test_simulate_records_further_lags_for_a_single_save(process, right):
    ladder = {"over": "step size", "sizes": [0.5, 0.05, 0.005], "burn_in": 0.5, "times": [2]}
    runs = discrete.simulate(process, replicas=4096, rng=0, **ladder)
    assert compare.check(runs, OU, tolerance=0.06).verdict == ("agrees" if right else "disagrees")


@pytest.mark.slow
@pytest.mark.parametrize("tied", [False, True])
def test_dependence_that_is_not_linear_is_found_among_fourteen_coordinates(tied):
    z = np.random.default_rng(0).normal(size=(65_536, 14))
    if tied:
        z[:, -1] = stats.norm.ppf(stats.chi2(1).cdf(z[:, -2] ** 2))
    result = compare.judge(z, Gaussian(np.zeros(14), np.eye(14)))
    assert result.verdict == ("disagrees" if tied else "agrees")
    assert ("between sample[12] and sample[13]" in result.summary) == tied


@pytest.mark.slow
@pytest.mark.parametrize(("clipped", "verdict"), [(0, "agrees"), (0.005, "disagrees")])
def test_the_mass_that_wright_fisher_absorbs_is_checked(clipped, verdict):
    ladder = {"over": "dimension", "sizes": [16, 128, 512], "times": [1.25], "replicas": 10_000}
    runs = discrete.simulate(WrightFisher(clipped), rng=0, **ladder)
    result = compare.check(
        runs, JumpDiffusion(diffusion="sqrt(x*(1 - x))", bounds=(0, 1)), tolerance=0.04
    )
    assert (result.verdict, verdicts(result, "atom")) == (verdict, {verdict})
    # Kimura's series for the chance of fixation from ½.
    fixed = 0.5 - 0.75 * np.exp(-1.25) + 7 / 16 * np.exp(-7.5)
    atoms = [check.rungs[-1] for check in result.checks if check.kind == "atom"]
    assert clipped or [each.expected for each in atoms] == pytest.approx([fixed] * 2, abs=0.01)


@pytest.mark.parametrize(
    ("miss", "verdict"), [(lambda n: 0.5 / n, "agrees"), (lambda n: 0.005, "disagrees")]
)
def test_draws_must_close_in_on_an_atom(miss, verdict):
    rng = np.random.default_rng(0)
    draws = {n: rng.binomial(1, 0.3, 30_000) + miss(n) for n in (100, 1_000, 10_000)}
    result = compare.judge(draws, stats.bernoulli(0.3))
    assert (result.verdict, verdicts(result, "atom")) == (verdict, {verdict})


@pytest.mark.slow
@pytest.mark.parametrize(("width", "verdict"), [(1, "agrees"), (1.1, "disagrees")])
def test_the_acceptance_rate_of_a_users_own_chain_is_checked(width, verdict):
    runs = discrete.simulate(
        RandomWalkMetropolis(width), over="dimension", sizes=[4, 16, 64], rng=0
    )
    limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0="stationary")
    result = compare.check(runs, limit)
    assert (result.verdict, verdicts(result, "acceptance")) == (verdict, {verdict})
