from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import compare
from limitcore import FirstPassage, InputError, Maximum, Minimum, TimeAverage
from limitcore.engine.streams import Source
from limits import Jump, JumpDiffusion, Stable, solve
from limits.sde.integration import Integration
from tests.limits.sde.test_closed_forms import ends, law_z
from tests.sampling import Z, mean_z

PLAIN = {"compiled": False}


def kimura(p, t):
    """The chance that a neutral allele of frequency p has fixed by time t."""
    i = np.arange(1, 40)
    terms = (2 * i + 1) * (-1.0) ** i * special.hyp2f1(1 - i, i + 2, 2, p)
    return p + p * (1 - p) * np.sum(terms * np.exp(-i * (i + 1) * t / 2))


@pytest.mark.parametrize("side", [1, -1])
def test_reflected_brownian_motion_is_exact_in_one_step(side):
    x = side * ends(JumpDiffusion(diffusion=1, reflect=(0, None)[::side]), 0.0, **PLAIN)
    assert law_z(x, stats.halfnorm()) < Z < law_z(x, stats.halfnorm(scale=1.05))


def test_a_queue_settles_at_an_exponential_law():
    x = ends(JumpDiffusion(drift=-1, diffusion=1, reflect=(0, np.inf)), 0.0, t=30, **PLAIN)
    assert law_z(x, stats.expon(scale=0.5)) < Z < law_z(x, stats.expon(scale=0.53))


def test_a_step_is_kept_too_short_to_meet_both_walls():
    box = JumpDiffusion(drift=1, diffusion=1, reflect=(0, 1))
    x = 1 - ends(box, 0.5, t=3, dt=3, **PLAIN)
    assert (
        law_z(x, stats.truncexpon(2, scale=0.5)) < Z < law_z(x, stats.truncexpon(2.2, 0, 1 / 2.2))
    )


def test_absorption_between_the_steps_is_counted():
    x = ends(JumpDiffusion(drift=0.5, diffusion=1, absorb=(None, 1)), 0.0, **PLAIN)
    met = stats.norm.sf(0.5) + np.e * stats.norm.sf(1.5)
    assert mean_z(x == 1, met) < Z < mean_z(x == 1, stats.norm.sf(0.5))


def test_a_wall_of_each_kind():
    x = ends(JumpDiffusion(diffusion=1, reflect=(0, None), absorb=(None, 1)), 0.0, dt=0.02, **PLAIN)
    odd = 2 * np.arange(20) + 1
    alive = 4 / np.pi * np.sum((-1.0) ** np.arange(20) / odd * np.exp(-((odd * np.pi) ** 2) / 8))
    assert mean_z(x < 1, alive) < Z < mean_z(x < 1, 1 - 2 * stats.norm.sf(1))


def test_absorption_stops_the_whole_state():
    """The second coordinate is a clock, and the third a copy of the first."""
    sde = JumpDiffusion(
        drift=[0, 1, 0], diffusion=[[1], [0], [1]], absorb=(None, [1, None, None]),
        jump_rate=3, jump_size=[0.1, 0, 0.1],
    )  # fmt: skip
    x = solve(sde, x0=[0, 0, 0], save_at=[1, 2], dt=0.02, replicas=2000, rng=0, **PLAIN).values
    stopped = x[:, 0, 0] == 1
    assert 0.3 < stopped.mean() < 0.6
    assert (x[stopped, 0] == x[stopped, 1]).all()
    assert (x[stopped, 0, 1] <= 1 + 1e-12).all()
    assert_allclose(x[:, 1, 1][x[:, 1, 0] < 1], 2)
    assert np.quantile(np.abs(x[..., 2] - x[..., 0]), 0.9) < 1e-9


def test_jumps_end_on_a_reflecting_wall():
    """An M/M/1 queue whose services go on when it is empty."""
    jumps = [Jump(rate=1, size=1), Jump(rate=2, size=-1)]
    x = ends(JumpDiffusion(jumps=jumps, reflect=(0, None)), 0.0, t=40, **PLAIN)
    assert mean_z(x == [0, 1, 2], [1 / 2, 1 / 4, 1 / 8]) < Z < mean_z(x == 0, 0.48)


def test_a_wall_is_met_between_the_jumps_too():
    """Resets to 0 at rate r: the stationary law of |W| is then exponential, of rate √(2r)."""
    sde = JumpDiffusion(diffusion=1, reflect=(0, None), jump_rate=2, jump_size="-x")
    x = ends(sde, 0.0, t=6, **PLAIN)
    assert law_z(x, stats.expon(scale=0.5)) < Z < law_z(x, stats.expon(scale=0.53))


@pytest.mark.slow
def test_wright_fisher_fixes_as_kimura_says():
    genes = JumpDiffusion(diffusion="sqrt(x*(1 - x))", absorb=(0, 1))
    assert kimura(0.3, 1) == pytest.approx(0.089313, abs=1e-6)
    x = ends(genes, 0.3, dt="auto")
    assert mean_z(x == [0, 1], [kimura(0.7, 1), kimura(0.3, 1)]) < Z
    assert mean_z(x == [0, 1], [kimura(0.7, 1.1), kimura(0.3, 1.1)]) > Z


@pytest.mark.slow
@pytest.mark.parametrize(
    ("walls", "functional"),
    [({"reflect": (0, None)}, "x"), ({"absorb": (0, None)}, "x"), ({}, Maximum())],
)
def test_the_weak_order_is_one(walls, functional):
    sde = JumpDiffusion(drift="1 - 2*x", diffusion="1", **walls)
    # The error's next term is only √dt smaller, so long steps show too low an order.
    options = {"dt": 1 / 32, "levels": 4, "solver": "euler", "replicas": 2**18}
    weak = compare.convergence(sde, x0=1.0, until=1, functional=functional, **options).weak
    assert weak.declared == 1
    assert weak.measured.value == pytest.approx(1, abs=0.2)  # Without the bridge it is ½.


@pytest.mark.slow
@pytest.mark.parametrize("cells", [None, 2])
def test_the_kernel_equals_its_numpy_twin(cells):
    sde = JumpDiffusion(
        drift=["-x[0]", "t"],
        diffusion=[["1 + x[0]/2", 0], [0.5, 1]],
        absorb=(None, [1, None]),
        reflect=([-1, 0], None),
        jumps=Jump(rate="1 + x[0]**2", size=["mark", 0], marks=stats.norm()),
        stable=Stable(1.5, [0, "0.1*cos(x[0])"], 0.5),
    )
    watched = {
        "top": Maximum("x[0] + x[1]"),
        "low": Minimum("x[0]**3"),
        "hit": FirstPassage(0.8, of=1),
        "mean": TimeAverage("x[0]*t"),
    }
    run = Integration.of(sde, np.zeros((70, 2)), np.array([0.0, 0.5, 1]), "milstein", 0.0, watched)
    fast, plain = (
        replace(run, compiled=c).paths(run.steps(0.1), Source(0, ""), cells=cells)
        for c in (True, False)
    )
    assert_allclose(fast, plain, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"reflect": (0, None), "absorb": (-1, None)}, "both put a wall on the lower side"),
        ({"reflect": (1, 0)}, "lower must be below upper"),
        ({"reflect": 0}, r"reflect must be \(lower, upper\)"),
        ({"reflect": (2, None), "absorb": (None, 1)}, "no room"),
        ({"absorb": (-1, None), "bounds": (0, None)}, "outside the bounds"),
        ({"reflect": (1, None)}, "outside the walls"),
    ],
)
def test_walls_that_cannot_be_are_refused(terms, message):
    with pytest.raises(InputError, match=message):
        solve(JumpDiffusion(diffusion=1, **terms), x0=0.5, save_at=[1], dt=0.1)


@pytest.mark.parametrize("terms", [{"diffusion": 1}, {"drift": -1, "diffusion": "sqrt(x)"}])
def test_a_process_that_leaves_its_bounds_is_told_of_walls(terms):
    with pytest.raises(InputError, match=r"leaves its bounds.*reflect=.*absorb="):
        ends(JumpDiffusion(**terms, bounds=(0, np.inf)), 0.5, dt=0.05, replicas=500, **PLAIN)


@pytest.mark.slow
def test_noise_keeps_a_process_where_its_root_is_real():
    x = ends(JumpDiffusion(drift="-x", diffusion="sqrt(1 - x**2)"), 0.0, t=3, dt=0.01, **PLAIN)
    assert np.abs(x).max() <= 1
    assert law_z(x, stats.uniform(-1, 2)) < Z < law_z(x, stats.uniform(-0.96, 1.92))


def test_a_jump_across_an_absorbing_wall_counts_in_full_elsewhere():
    claims = Jump(rate=1, size=["-mark", 1], marks=stats.expon())
    sde = JumpDiffusion(drift=[1, 0], jumps=claims, absorb=([0, None], None))
    x = ends(sde, [1, 0], t=2, dt=0.1, replicas=500, **PLAIN)
    assert (x[:, 0] == 0).any()
    assert not (x[:, 1] % 1).any()


def test_a_wall_on_a_lattice_is_not_missed_by_rounding():
    sde = JumpDiffusion(jumps=[Jump(rate=1, size=0.1), Jump(rate=1, size=-0.1)], absorb=(0, 1))
    fixed = ends(sde, 0.1, t=200, **PLAIN) == 1
    assert mean_z(fixed, 0.1) < Z < mean_z(fixed, 0.113)


def test_noise_that_grows_later_is_kept_from_meeting_both_walls():
    sde = JumpDiffusion(diffusion="5*(1 + sign(t - 0.1))/2", absorb=(0, 1))
    fixed = ends(sde, 0.3, t=0.4, dt=0.1, replicas=4096, **PLAIN) == 1
    assert mean_z(fixed, 0.3) < Z < mean_z(fixed, 0.35)


@pytest.mark.slow
def test_an_absorbed_process_has_a_stationary_law_only_once_all_of_it_has_stopped():
    law = JumpDiffusion(diffusion=1, absorb=(0, 1)).law(np.inf, x0=0.3)
    assert set(law.draws.ravel()) == {0, 1}
    assert mean_z(law.draws, 0.3) < Z < mean_z(law.draws, 0.31)
    with pytest.raises(InputError, match="No stationary law"):
        JumpDiffusion(diffusion=1, absorb=(0, None)).law(np.inf, x0=1)
