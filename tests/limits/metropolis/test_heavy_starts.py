import numpy as np
import pytest
from scipy import integrate, stats

import limits
from limitcore import HilbertTarget, InputError, ProductTarget
from limitcore.laws import scalar_law
from limitcore.starts import StartLaw
from tests.reference import GAUSSIAN

QUARTIC = ProductTarget("x**4/4")


def gaussian_flow(square, t):
    """S, ∫D dt and the variance of the noise so far, on x²/2 with ℓ = 1."""

    def rates(_, y):
        d, g, _ = limits.rwm_coefficients(1, y[0], 1)
        return [g - 2 * d * y[0], d, g - 2 * d * y[2]]

    return integrate.solve_ivp(rates, (0, t), [square, 0, 0], rtol=1e-10, atol=1e-12).y[:, -1]


@pytest.mark.parametrize(
    ("law", "power", "moment"),
    [
        (stats.t(2.2), 2, 11),
        (stats.t(2.05), 2, 41),
        (stats.pareto(2.3), 2, 2.3 / 0.3),
        (stats.lognorm(5), 2, np.exp(50)),
        (stats.t(6.5), 6, 15 * 6.5**3 / (4.5 * 2.5 * 0.5)),
        (stats.poisson(3), 2, 12),
        (lambda x: stats.t.cdf(x, 2.2), 2, 11),
        (stats.t(2), 2, np.inf),
        (stats.t(1.5), 2, np.inf),
        (stats.cauchy(), 2, np.inf),
        (stats.t(6), 6, np.inf),
        (stats.zipf(3), 2, np.inf),
        (lambda x: stats.t.cdf(x, 2), 2, np.inf),
    ],
)
def test_a_moment_counts_the_farthest_tails(law, power, moment):
    start = StartLaw(scalar_law(law))
    assert start.quadrature.mean(lambda x: x**power) == pytest.approx(moment, rel=1e-3)
    assert start.has_moment(lambda x: x**power) == (moment < np.inf)


@pytest.mark.parametrize(
    ("law", "square"),
    [
        (stats.t(2.2), 11),
        (stats.t(2.05), 41),
        pytest.param(stats.pareto(2.3), 2.3 / 0.3, marks=pytest.mark.slow),
        pytest.param(stats.lognorm(3), np.exp(18), marks=pytest.mark.slow),
    ],
)
def test_the_solved_law_keeps_its_tails_share_of_a(law, square):
    """Z is the shrunken start plus a normal. The twin has lost a tenth of the first S."""
    limit = limits.rwm_limit(GAUSSIAN, ell=1, x0=law)
    solved = limit.law(1)
    x, z = solved.ppf(np.linspace(0.02, 0.98, 25)), stats.norm.ppf(np.arange(0.5, 2**13) / 2**13)

    def gap(first):
        _, decay, noise = gaussian_flow(first, 1)
        exact = law.cdf((x[:, None] - noise**0.5 * z) * np.exp(decay)).mean(axis=1)
        return np.abs(exact - solved.cdf(x)).max()

    later = gaussian_flow(square, 1)[0]
    assert limit.moments(np.array([0.0, 1.0]))[:, 0] == pytest.approx([square, later], rel=3e-3)
    assert solved.var() + solved.mean() ** 2 == pytest.approx(later, rel=3e-3)
    assert gap(square) < 1e-4
    assert gap(0.9 * square) > 1e-4 or square > 1e6  # There D and G hardly depend on S.


@pytest.mark.slow
def test_particles_from_far_out_in_a_quartic_follow_the_solved_law():
    limit, wrong = (limits.rwm_limit(QUARTIC, ell=ell, x0=stats.t(6.5)) for ell in (1, 0.3))
    assert limit.moments(np.zeros(1))[0, 0] == pytest.approx(stats.t(6.5).moment(6), rel=1e-4)
    draws = limit.sample_paths([1], replicas=2**16)[:, 0]
    right, other = (stats.kstest(draws, each.law(1).cdf).pvalue for each in (limit, wrong))
    assert right > 1e-4 > other


@pytest.mark.parametrize(
    ("target", "law", "message"),
    [
        (GAUSSIAN, stats.t(2), "its variance is infinite"),
        (GAUSSIAN, stats.t(1.5), "its variance is infinite"),
        (GAUSSIAN, stats.cauchy(), "its variance is infinite"),
        (QUARTIC, stats.t(5), "E V′² is infinite"),
        (HilbertTarget("j**-2"), stats.t(2), "S₀.* is infinite"),
    ],
)
def test_a_start_without_its_moment_is_refused(target, law, message):
    with pytest.raises(InputError, match=message):
        limits.rwm_limit(target, ell=1, x0=law)


def test_particles_may_not_estimate_an_a_that_they_cannot_see():
    with pytest.raises(InputError, match=r"cannot estimate a.*Leave solver out"):
        limits.rwm_limit(GAUSSIAN, ell=1, x0=stats.t(2.2), solver="particles")


@pytest.mark.parametrize("law", [stats.t(2.2), scalar_law(lambda x: stats.t.cdf(x, 2.2))])
def test_a_hilbert_targets_s_follows_its_equation_from_11(law):
    limit = limits.rwm_limit(HilbertTarget("j**-2"), ell=1, x0=law)
    assert [limit.s(0), limit.s(1)] == pytest.approx([11, gaussian_flow(11, 1)[0]], rel=1e-3)
