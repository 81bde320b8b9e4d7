import numpy as np
import pytest
from scipy import stats

from limitcore import DivergenceError, FirstPassage, InputError, Maximum, Minimum, TimeAverage
from limits import Jump, JumpDiffusion, OrnsteinUhlenbeck, solve
from tests.limits.sde.test_closed_forms import law_z
from tests.sampling import Z, mean_z

MOTION = JumpDiffusion(diffusion=1)


def watched(sde, x0, dt, *functionals, t=1.0, **options):
    named = dict(zip("abcd", functionals, strict=False))
    options |= {"dt": dt, "functionals": named, "rng": 0, "compiled": False}
    return list(solve(sde, x0=x0, save_at=[t], **options).quantities.values())


def test_the_extremes_of_brownian_motion_need_no_short_steps():
    top, low, bent = watched(MOTION, 0.0, 0.5, Maximum(), Minimum(0), Maximum("exp(-x)"))
    for x in (top, -low, np.log(bent)):
        assert law_z(x, stats.halfnorm()) < Z < law_z(x, stats.halfnorm(scale=1.05))


@pytest.mark.parametrize("level", [1.0, -1.0])
def test_a_passage_is_placed_within_its_step_and_is_infinite_until_it_comes(level):
    hit, top = watched(MOTION, 0.0, 0.5, FirstPassage(level), Maximum(f"{level}*x"))
    times = np.array([0.2, 0.4, 0.6, 0.8, 1])
    assert mean_z(hit <= times, stats.levy.cdf(times)) < Z
    assert mean_z(hit <= times, stats.levy(scale=1.1).cdf(times)) > Z
    assert (np.isinf(hit) == (top < 1)).all()


def test_replicas_may_start_on_either_side_of_a_level_or_on_it():
    x0 = np.tile([-1.0, 1.0, 0.0], 8000)[:, None]
    (hit,) = watched(MOTION, x0, 0.25, FirstPassage(0), replicas=len(x0), t0=0.5, t=1.5)
    below, above, on = hit.reshape(-1, 3).T
    assert (on == 0.5).all()
    come = np.isfinite([below, above]).T
    assert mean_z(come, 0.317311) < Z < mean_z(come, 0.29)


def test_a_formula_in_several_coordinates_and_in_time():
    """x[0] + x[1] − t has the drift −1 and the variance 5, so its supremum has the mean 5/2."""
    sde = JumpDiffusion(diffusion=[[1, 0], [1, 1]])
    (top,) = watched(sde, [0, 0], 10, Maximum("x[0] + x[1] - t"), t=100)
    assert law_z(top, stats.expon(scale=2.5)) < Z < law_z(top, stats.expon(scale=2.7))


@pytest.mark.slow
def test_time_averages_of_brownian_motion():
    mean, share = watched(MOTION, 0.0, 0.002, TimeAverage(), TimeAverage("(1 + sign(x))/2"))
    assert law_z(mean, stats.norm(0, 3**-0.5)) < Z < law_z(mean, stats.norm(0, 0.36**0.5))
    cuts = np.array([0.1505, 0.5005, 0.8505])
    assert mean_z(share <= cuts, stats.arcsine.cdf(cuts)) < Z < mean_z(share <= cuts, cuts)


def test_functionals_see_the_same_path_as_the_walls():
    sde = JumpDiffusion(drift="-x", diffusion=1, absorb=(None, 1))
    options = {"x0": 0, "save_at": [1], "dt": 0.1, "replicas": 2000, "rng": 0, "compiled": False}
    named = {"top": Maximum("2*x"), "hit": FirstPassage(1), "never": FirstPassage(1.01)}
    run = solve(sde, functionals=named, **options)
    stopped, found = run.values[..., 0] == 1, run.quantities
    assert 0.1 < stopped.mean() < 0.4
    assert ((found["top"] == 2) == stopped).all()
    assert (np.isfinite(found["hit"]) == stopped).all()
    assert np.isinf(found["never"]).all()


def test_those_of_a_pure_jump_process_are_exact():
    counts = JumpDiffusion(jumps=Jump(rate=2, size=1))
    hit, mean = watched(counts, 0.0, None, FirstPassage(2.5), TimeAverage(), t=20)
    assert law_z(hit, stats.gamma(3, scale=0.5)) < Z < law_z(hit, stats.gamma(3, scale=0.52))
    assert mean_z(mean, 20) < Z < mean_z(mean, 20.2)


def test_an_exact_process_chooses_its_own_step_for_them():
    (mean,) = watched(OrnsteinUhlenbeck(1, 0), 1.0, None, TimeAverage(), replicas=2)
    assert mean == pytest.approx(1 - np.exp(-1), rel=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [Maximum()], "must give a name"),
        (lambda: {"a": "x"}, "must give a name"),
        (lambda: {"a": Maximum()}, "which of the 2 coordinates"),
        (lambda: {"a": Maximum(2)}, r"the last is x\[1\]"),
        (lambda: {"a": Maximum(np.sum)}, "must be a formula"),
        (lambda: {"a": Minimum("log(x[0])")}, "undefined at the start"),
        (lambda: {"a": FirstPassage(np.nan)}, "level"),
    ],
)
def test_bad_functionals_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        solve(JumpDiffusion(diffusion=[1, 1]), x0=[0, 0], save_at=[1], dt=1, functionals=make())


@pytest.mark.parametrize("of", ["abs(x)", "x**2", "abs(exp(x + 0.3) - exp(0.3))"])
def test_a_formula_is_extreme_where_it_turns_between_the_steps(of):
    (hit,) = watched(JumpDiffusion(diffusion=1), 1.0, 0.25, FirstPassage(0, of))
    assert mean_z(hit <= 1, 0.317311) < Z < mean_z(hit <= 1, 0.29)


def test_an_automatic_step_follows_a_functionals_own_course():
    ramp = JumpDiffusion(drift=1)
    (mean,) = watched(ramp, 0.0, "auto", TimeAverage("cos(2*pi*t)"), t=32, replicas=2)
    assert mean == pytest.approx(0, abs=1e-3)  # Steps of 1 and of 2 both give 1.
    assert watched(ramp, 0.0, 32, Maximum("x*(1 - x)"), t=32, replicas=2)[0] == pytest.approx(0.25)


def test_a_formula_in_several_variables_stays_within_the_walls():
    sde = JumpDiffusion(diffusion=[1, 1], drift=[-1, -1], reflect=(0, None))
    named = Minimum("x[0] + x[1]"), FirstPassage(0, "x[0] + 0.001*t")
    low, hit = watched(sde, [0.5, 0.5], 0.05, *named, replicas=2000)
    assert 0 <= low.min() < 0.01
    assert np.isinf(hit).all()


@pytest.mark.parametrize("functional", [FirstPassage(2, "sqrt(x)"), Maximum("log(x)")])
def test_a_functional_that_becomes_undefined_is_an_error(functional):
    with pytest.raises(DivergenceError, match="a functional is undefined"):
        watched(MOTION, 1.0, 0.1, functional, replicas=100)
