"""Edges where the noise vanishes, and several walls at once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from limitcore import InputError, Maximum
from limitlab.schema.claims import EquationTable
from limits import Jump, JumpDiffusion, Stable, solve
from limits.sde.equations import stable
from limits.sde.schemes import edges
from tests.limits.sde.test_closed_forms import ends, law_z
from tests.sampling import Z, mean_z

PLAIN = {"compiled": False, "replicas": 8192}
TANDEM = {
    "drift": [-1, 0],
    "diffusion": np.linalg.cholesky([[2, -1], [-1, 2]]),
    "reflect": (0, None),
}


@pytest.mark.parametrize(("freedom", "noncentrality"), [(0.4, 0.0), (0.4, 2.0), (3.0, 9.0)])
def test_the_transition_is_a_noncentral_chi_square(freedom, noncentrality):
    rng, count = np.random.default_rng(0), 200_000
    draws = np.hstack([rng.normal(size=(count, 2)), rng.exponential(size=(count, 3))])
    x = edges._chi_square(noncentrality, freedom, rng.normal(size=(count, 1)), 1.0, draws)
    right, wrong = (stats.ncx2(each, noncentrality + 1e-9) for each in (freedom, freedom + 0.1))
    assert law_z(x, right) < Z < law_z(x, wrong)


@pytest.mark.parametrize("traced", [True, False])
def test_a_wright_fisher_process_with_rare_mutation_has_no_atoms(traced):
    noise = "sqrt(x*(1 - x))" if traced else lambda t, x: np.sqrt(np.asarray(x, float) * (1 - x))
    sde = JumpDiffusion(drift="0.1*(1 - 2*x)", diffusion=noise, bounds=(0, 1))
    x = ends(sde, stats.beta(0.2, 0.2), dt=0.01, **PLAIN)
    assert np.isin(x, [0, 1]).mean() < 0.001  # Within 10⁻¹⁶ of 1 the true law has 0.0003.
    assert law_z(x, stats.beta(0.2, 0.2)) < Z < law_z(x, stats.beta(0.25, 0.25))


@pytest.mark.parametrize(
    "noise", ["2*sqrt(max(x, 0))", "2*sqrt(abs(x))", "2*sqrt(x*(1 + 0*t + x/1e9))"]
)
def test_a_root_that_is_guarded_or_has_other_factors_has_its_edge_too(noise):
    x = ends(JumpDiffusion(drift=0.3, diffusion=noise), 0.0, dt=0.1, **PLAIN)
    assert law_z(x, stats.chi2(0.3)) < Z < law_z(x, stats.chi2(0.35))


def test_a_guarded_root_is_no_bound_if_the_drift_leads_past_it():
    x = ends(JumpDiffusion(drift=-1, diffusion="sqrt(max(x, 0))"), 0.1, dt=0.1, **PLAIN)
    assert mean_z(x, -0.9) < Z < mean_z(x, -0.8)


def test_a_wall_that_pushes_another_coordinate_down_leaves_no_atom():
    sde = JumpDiffusion(drift=-2, diffusion=1, reflect=(0, None), reflect_along=[[1, 0], [-0.7, 1]])
    assert ends(sde, [0, 0], dt=0.1, **PLAIN).min() > 0


def test_an_edge_keeps_the_correlation_with_other_coordinates():
    """With one noise, the second coordinate is the first one's martingale part."""
    sde = JumpDiffusion(drift=[0.1, 0], diffusion=[["sqrt(x[0])", 0], ["sqrt(x[0])", 0.01]])
    x = ends(sde, [1, 1], dt=0.01, **PLAIN)
    assert np.corrcoef(x.T)[0, 1] > 0.99


def test_an_atom_that_no_step_can_avoid_is_an_error():
    sde = JumpDiffusion(drift="0.1 - x", diffusion="x**0.3")
    with pytest.raises(InputError, match="where the true law has no atom"):
        ends(sde, 0.1, dt=0.01, **PLAIN)


@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 0.0), (1.5, 0.0), (1.5, -1.0), (2.0, 0.0)])
def test_the_depth_of_stable_noise_is_that_of_many_more_sticks(alpha, beta, monkeypatch):
    u = np.random.default_rng(0).uniform(size=(2, 20_000, 3 * 24))
    depth = stable.with_depth(alpha, beta, 1.0, u[0])[1]
    monkeypatch.setattr(stable, "_STICKS", 24)
    total, exact = stable.with_depth(alpha, beta, 1.0, u[1])
    assert stats.ks_2samp(depth, exact).pvalue > 1e-4
    assert stats.ks_2samp(np.maximum(-total, 0), exact).pvalue < 1e-4


def test_stable_noise_leaves_a_wall_at_once():
    """With α = 2 it is a Brownian motion with the variance 2t."""
    x = ends(JumpDiffusion(stable=Stable(2), reflect=(0, None)), 0.0, dt=0.25, **PLAIN)
    assert x.min() > 0
    assert law_z(x, stats.halfnorm(scale=2**0.5)) < Z < law_z(x, stats.halfnorm(scale=1.3))


def test_a_maximum_sees_the_wall_that_stable_noise_met_within_a_step():
    sde = JumpDiffusion(stable=Stable(2), reflect=(None, 1))
    run = solve(sde, x0=0, save_at=[1], dt=0.25, functionals={"top": Maximum()}, rng=0, **PLAIN)
    met = run.quantities["top"] == 1
    assert mean_z(met, 2 * stats.norm.sf(2**-0.5)) < Z < mean_z(met, 0.4)


def test_two_coordinates_with_one_noise_stay_equal_at_their_walls():
    sde = JumpDiffusion(drift=-1, diffusion=[[1], [1]], reflect=(0, None))
    x = ends(sde, [0, 0], t=6, dt=0.2, **PLAIN)
    assert_allclose(x[:, 0], x[:, 1], atol=1e-12)
    assert law_z(x[:, :1], stats.expon(scale=0.5)) < Z < law_z(x[:, :1], stats.expon(scale=0.45))


def test_queues_in_tandem_have_independent_exponential_lengths():
    options = {"x0": [stats.expon()] * 2, "t": 3, "dt": 0.03} | PLAIN
    x = ends(JumpDiffusion(**TANDEM, reflect_along=[[1, 0], [-1, 1]]), **options)
    total = x.sum(axis=1, keepdims=True)
    assert max(law_z(x[:, 1:], stats.expon()), law_z(total, stats.gamma(2))) < Z
    assert law_z(ends(JumpDiffusion(**TANDEM), **options)[:, 1:], stats.expon()) > Z


def test_a_jump_across_an_oblique_wall_is_taken_back_along_its_direction():
    """An idle server passes nobody on, so the total counts the arrivals."""
    jumps = [Jump(rate=0.5, size=[1, 0]), Jump(rate=2, size=[-1, 1])]
    sde = JumpDiffusion(jumps=jumps, reflect=(0, None), reflect_along=[[1, 0], [-1, 1]])
    x = ends(sde, [0, 0], t=40, compiled=False, replicas=1024)
    assert mean_z(x.sum(axis=1), 20) < Z < mean_z(x.sum(axis=1), 22)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"reflect_along": [[1, -1], [-1, 1]]}, r"No such process exists.*x\[0\], x\[1\] meet"),
        ({"reflect_along": [[1, 0], [1, -1]]}, "No such process exists.*diagonal positive"),
        ({"reflect_along": [[1, 2], [2, 1]]}, "lean too far"),
        ({"reflect_along": [1, 1]}, "2 × 2 matrix"),
        ({"reflect_along": [[1, 0], [-1, 1]], "reflect": ([None, 0], None)}, "transpose"),
        ({"reflect_along": np.eye(2), "reflect": None}, "needs lower walls"),
    ],
)
def test_directions_that_cannot_be_are_refused(terms, message):
    with pytest.raises(InputError, match=message):
        JumpDiffusion(**TANDEM | terms)


def test_a_study_file_states_the_directions():
    given = {"drift": [-1, 0], "diffusion": 1, "reflect": [0, np.inf]}
    table = EquationTable(**given, reflect_along=[[1, 0], [-1, 1]])
    pushes = table.build(None, None, 0).terms(2).domain.pushes
    assert pushes.sideways.tolist() == [[0, 0], [-1, 0]]


@pytest.mark.parametrize(
    "terms",
    [
        {"drift": lambda t, x: 1 - x, "diffusion": 1},
        {"drift": lambda t, x: 1 - x, "diffusion": 1, "reflect": (0, None)},
        {"drift": lambda t, x: 1 - x, "diffusion": 1, "absorb": (0, None)},
    ],
)
def test_one_number_serves_as_each_coordinates_own_noise(terms):
    x = ends(JumpDiffusion(**terms), np.full(200, 9.0), t=0.1, dt=0.05, replicas=64)
    variance = (1 - np.exp(-0.2)) / 2
    assert x.var(axis=1).mean() == pytest.approx(variance, rel=0.05)
