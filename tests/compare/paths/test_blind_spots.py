"""Wrong claims that a few fixed checks would pass, and right ones that they would reject."""

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
from limitcore import Gaussian
from limits import JumpDiffusion, OrnsteinUhlenbeck

DIM = 20
SCALES = np.linspace(3, 1, DIM)
LAW = Gaussian(np.zeros(DIM), np.diag(SCALES**2))


class Exact:
    """An OU process with the variance 1, from a Gaussian start."""

    def __init__(self, speed, spread=1.0):
        self.speed, self.spread = np.atleast_1d(speed), spread

    def start(self, h, replicas, rng):
        return self.spread * rng.normal(size=(replicas, len(self.speed)))

    def step(self, x, n, h, rng):
        kept = np.exp(-self.speed * h)
        return kept * x + np.sqrt(1 - kept**2) * rng.normal(size=x.shape)

    def clock(self, n, h):
        return n * h

    def rescale(self, x, n, h):
        return x


def verdict(algorithm, limit, **options):
    ladder = {"over": "step size", "sizes": [0.1, 0.01, 0.001], "times": [0.6], "replicas": 4096}
    runs = discrete.simulate(algorithm, rng=0, **ladder | options)
    return compare.check(runs, limit, tolerance=0.06)


def correlated(z):
    z[:, 12] = 0.6 * z[:, 17] + 0.8 * z[:, 12]


def skewed(z):
    z[:, 15] = stats.expon.ppf(stats.norm.cdf(z[:, 15])) - 1


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["law", "draws"])
@pytest.mark.parametrize("spoil", [None, correlated, skewed])
def test_one_wrong_pair_or_coordinate_of_twenty_is_found(spoil, reference):
    z, other = np.random.default_rng(0).normal(size=(2, 60_000, DIM))
    if spoil:
        spoil(z)
    result = compare.judge(z * SCALES, LAW if reference == "law" else other * SCALES)
    assert result.verdict == ("disagrees" if spoil else "agrees")


@pytest.mark.slow
@pytest.mark.parametrize(("draws", "dim"), [(600, 400), (100, 200)])
def test_a_reference_is_not_judged_along_its_own_noise(draws, dim):
    rng = np.random.default_rng(0)
    mine, other = rng.normal(size=(5000, dim)), rng.normal(size=(draws, dim))
    assert compare.judge(mine, other).verdict == "inconclusive"
    assert compare.judge(5 * mine, other).verdict == "disagrees"


@pytest.mark.slow
def test_one_coordinate_at_the_wrong_speed_is_found():
    speeds = np.linspace(1.5, 1, 8)
    limit = OrnsteinUhlenbeck(np.diag(speeds), np.diag(2 * speeds))
    assert verdict(Exact(speeds), limit).verdict == "agrees"
    assert verdict(Exact([*speeds[:-1], 0.05]), limit).verdict == "disagrees"


@pytest.mark.slow
@pytest.mark.parametrize(
    "limit", [OrnsteinUhlenbeck(20, 40), JumpDiffusion(drift="-20*x", diffusion=40**0.5)]
)
def test_a_lag_that_shows_no_dynamics_cannot_agree(limit):
    result = verdict(Exact(2000), limit)
    assert (result.verdict, "lag=0.0" in result.summary) == ("inconclusive", True)
    short = {"lag": 0.02, "sizes": [0.01, 0.001, 0.0001], "times": [0.05]}
    verdicts = [verdict(Exact(speed), limit, **short).verdict for speed in (20, 2000)]
    assert verdicts == ["agrees", "disagrees"]


def test_a_random_start_is_not_held_to_stationarity():
    result = verdict(Exact(1, spread=4), OrnsteinUhlenbeck(1, 2))
    assert (result.verdict, "start is random" in result.summary) == ("inconclusive", True)
    assert verdict(Exact(0.05), OrnsteinUhlenbeck(1, 2)).verdict == "disagrees"


def test_sizes_below_one_are_step_sizes():
    rng = np.random.default_rng(0)
    samples = {h: rng.normal(size=32768) + 3 * h for h in (0.1, 0.01, 0.001)}
    assert compare.judge(samples, stats.norm()).verdict == "agrees"
    assert compare.judge(samples, stats.norm(), toward=np.inf).verdict == "inconclusive"


def test_atoms_in_another_precision_are_the_same_atoms():
    mine, other = np.random.default_rng(0).integers(1, 9, (2, 60_000)) / 10
    assert compare.judge(mine.astype("float32"), other).verdict == "agrees"
    assert compare.judge(mine + 0.01, other).verdict == "disagrees"
