import numpy as np
import pytest
from scipy import stats

from limitcore import Gaussian, InputError
from limits import Jump, JumpDiffusion, solve
from tests.sampling import Z, mean_z, moments_z

LEVELS = np.linspace(0.05, 0.95, 10)


def ends(sde, x0, t=1.0, **options):
    return solve(sde, x0=x0, save_at=[t], rng=0, **options).values[:, 0]


def law_z(x, law):
    cuts = law.ppf(LEVELS)
    return mean_z(x <= cuts, law.cdf(cuts))


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "heun"])
@pytest.mark.parametrize("callables", [False, True])
def test_geometric_brownian_motion_in_both_interpretations(solver, callables):
    terms = {"drift": "mu*x", "diffusion": "sigma*x", "parameters": {"mu": 0.3, "sigma": 0.6}}
    if callables:
        terms = {"drift": lambda t, x: 0.3 * x, "diffusion": lambda t, x: 0.6 * x}
    laws = [stats.lognorm(0.6, scale=np.exp(mean)) for mean in (0.12, 0.3)]
    for word, (right, wrong) in (("ito", laws), ("stratonovich", laws[::-1])):
        x = ends(JumpDiffusion(**terms, interpretation=word), 1.0, dt=0.02, solver=solver)
        assert law_z(x, right) < Z < law_z(x, wrong)


def test_euler_has_the_schemes_exact_moments_on_geometric_brownian_motion():
    x = ends(JumpDiffusion(drift="x", diffusion="x/2"), 1.0, dt=0.1, solver="euler")
    assert moments_z(x, 1.1**10, (1.1**2 + 0.025) ** 10 - 1.1**20) < Z < mean_z(x, np.e)


@pytest.mark.slow
def test_mertons_jump_diffusion():
    jump = Jump(rate=3, size="x*(exp(mark) - 1)", marks=stats.norm(-0.1, 0.3))
    x = np.log(ends(JumpDiffusion(drift="0.1*x", diffusion="0.2*x", jumps=jump), 1.0, dt=0.1))
    cuts, n = np.linspace(-1.2, 0.6, 10), np.arange(40)[:, None]

    def cdf(rate):
        given_n = stats.norm.cdf(cuts, 0.08 - 0.1 * n, np.sqrt(0.04 + 0.09 * n))
        return (stats.poisson.pmf(n, rate) * given_n).sum(axis=0)

    assert mean_z(x <= cuts, cdf(3)) < Z < mean_z(x <= cuts, cdf(3.3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "terms",
    [
        {"diffusion": "sqrt(x)"},
        {"diffusion": lambda t, x: np.sqrt(x), "bounds": (0, None)},
    ],
)
def test_cir_that_touches_zero(terms):
    sde = JumpDiffusion(drift="0.4 - x", **terms)  # Feller's condition fails.
    x = ends(sde, 0.02, dt=0.001, solver="euler")

    def law(theta):
        scale = (1 - np.exp(-1)) / 4
        return stats.ncx2(4 * theta, 0.02 * np.exp(-1) / scale, scale=scale)

    assert x.min() == 0
    assert law_z(x, law(0.4)) < Z < law_z(x, law(0.44))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"dt": 0.1, "solver": "euler"}])
def test_a_step_can_hold_many_jumps(options):
    sde = JumpDiffusion(jump_rate=50, jump_size="mark", jump_marks=stats.norm())
    x = ends(sde, 0.0, **options)
    assert moments_z(x, 0, 50) < Z < moments_z(x, 0, 45)


@pytest.mark.slow
def test_a_very_high_rate_needs_no_shorter_dt():
    x = ends(JumpDiffusion(jump_rate=2e4, jump_size=1), 0.0, dt=1, solver="euler", replicas=512)
    assert moments_z(x, 2e4, 2e4) < Z < mean_z(x, 1.99e4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "law",
    [stats.expon(1, 2), stats.poisson(3), stats.rv_discrete(values=([-1, 0.5], [0.3, 0.7]))(loc=1)],
)
def test_compound_poisson_sums_of_any_marks(law):
    x = ends(JumpDiffusion(jump_rate=2, jump_size="mark", jump_marks=law), 0.0)
    mean, variance = 2 * law.mean(), 2 * (law.var() + law.mean() ** 2)
    assert moments_z(x, mean, variance) < Z < moments_z(x, mean, 2 * law.var())
    assert not hasattr(law, "pmf") or (2 * x % 1 == 0).all()


@pytest.mark.slow
def test_channels_are_independent_and_vector_marks_correlated():
    marks = Gaussian([0, 0], [[2, 1], [1, 1]])
    jumps = [Jump(rate=3, size=["mark[0]", "mark[1]"], marks=marks), Jump(rate=5, size=[0, 1])]
    x = ends(JumpDiffusion(jumps=jumps), [0, 0])
    assert moments_z(x, [0, 5], [[6, 3], [3, 8]]) < Z < moments_z(x, [0, 5], [[6, 0], [0, 8]])


@pytest.mark.slow
def test_jumps_come_at_their_true_times():
    sde = JumpDiffusion(jump_rate="6*t", jump_size="t")
    x = ends(sde, 0.0, dt=1)
    assert moments_z(x, 2, 1.5) < Z < mean_z(x, 3)  # ∫ 6t² and ∫ 6t³, or all at the step's end.


@pytest.mark.slow
def test_a_linear_hawkes_processs_mean():
    sde = JumpDiffusion(drift=["2*(1 - x[0])", 0], jump_rate="x[0]", jump_size=[1.2, 1])
    x = ends(sde, [1, 0], 3.0, dt=0.05, replicas=2**17)
    mean = [2.5 - 1.5 * np.exp(-2.4), 7.5 - 1.5 * (1 - np.exp(-2.4)) / 0.8]
    assert mean_z(x, mean) < Z < mean_z(x, np.multiply(mean, 1.03))


@pytest.mark.slow
def test_a_death_process_stops_at_zero():
    x = ends(JumpDiffusion(jump_rate="x", jump_size=-1), 5.0, 2.0, dt=2)
    p = np.exp(-2)
    assert x.min() == 0
    assert moments_z(x, 5 * p, 5 * p * (1 - p)) < Z < moments_z(x, 5 * p, 5 * p)


@pytest.mark.slow
@pytest.mark.parametrize("drift", ["mean(x)/2 - x", lambda t, x: x.mean(axis=0) / 2 - x])
def test_a_mean_field_equation_with_resets_to_the_mean(drift):
    size = "mean(x) - x" if isinstance(drift, str) else lambda t, x: x.mean(axis=0) - x
    sde = JumpDiffusion(drift=drift, diffusion=1, jump_rate=2, jump_size=size)
    x = ends(sde, 1.0, dt=0.005)
    # The mean falls at rate ½, and the variance relaxes at rate 2 + 2.
    assert mean_z(x, np.exp(-0.5)) < 2 * Z < mean_z(x, np.exp(-1))  # The replicas share an error.
    squares = (x - x.mean()) ** 2
    assert mean_z(squares, (1 - np.exp(-4)) / 4) < Z < mean_z(squares, (1 - np.exp(-2)) / 2)


@pytest.mark.parametrize("compiled", [pytest.param(True, marks=pytest.mark.slow), False])
@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"jump_rate": "1 - t", "jump_size": 1}, r"negative, -0\.1, at time 1\.1"),
        ({"jump_rate": "x", "jump_size": -2}, "negative, -1"),
        ({"jump_rate": "x**2", "jump_size": 1}, "has grown to .* If it explodes"),
        ({"jump_rate": "sqrt(1.05 - t)", "jump_size": 1}, r"NaN at step 11, time 1\.1"),
    ],
)
def test_a_rate_that_cannot_be_used_is_an_error(terms, message, compiled):
    with pytest.raises(InputError, match=message):
        ends(
            JumpDiffusion(**terms),
            1.0,
            50.0,
            dt=0.1,
            solver="heun",
            replicas=200,
            compiled=compiled,
        )
