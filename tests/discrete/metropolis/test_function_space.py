import numpy as np
import pytest
from scipy import stats

import discrete
from limitcore import Bridge, HilbertTarget, InputError, LimitWarning
from limitcore.engine.streams import Source, Streams
from tests.reference import LINEAR_BRIDGE, TRANSITION, transition_law
from tests.sampling import Z, moments_z

PLANE = Bridge("(x[0]**2 - 1)**2 + (x[1] - x[0])**2", beta=3, ends=[[-1, 0], [1, 2]])


def by_sums(bridge, x, t):
    """Paths as (replicas, components, points), with no transform."""
    count, modes = bridge.components, np.arange(x.shape[1]) // bridge.components + 1
    terms = x[:, :, None] * 2**0.5 * np.sin(np.pi * np.outer(modes, t))
    line = np.outer(bridge.ends[0], 1 - t) + np.outer(bridge.ends[1], t)
    return line + np.stack([terms[:, i::count].sum(axis=1) for i in range(count)], axis=1)


@pytest.mark.parametrize("dim", [1, 5, 37])
@pytest.mark.parametrize(
    ("sampler", "target", "options"),
    [
        (discrete.rwm, TRANSITION, {"ell": 1, "x0": "stationary"}),
        (discrete.pcn, TRANSITION, {"step": 0.4, "x0": "line"}),
        (discrete.rwm, PLANE, {"ell": "1 + t", "x0": ["t", 0.5]}),
        (discrete.rwm, HilbertTarget("j**-2", "x[0]**4 + x[0]*x[3]"), {"ell": 1, "x0": [1, 2]}),
    ],
)
def test_the_kernel_equals_general_metropolis_hastings(sampler, target, options, dim):
    options = options | {"dim": dim, "keep": dim, "save_at": [2, 3], "replicas": 45, "rng": 0}
    fast, plain = (sampler(target, compiled=each, **options) for each in (True, False))
    np.testing.assert_allclose(fast.values, plain.values, atol=1e-9)
    np.testing.assert_allclose(fast.diagnostics.log_ratio, plain.diagnostics.log_ratio, atol=1e-9)


@pytest.mark.slow
def test_psi_and_its_gradient_in_two_dimensions():
    space, t = PLANE.on(9), (np.arange(4000) + 0.5) / 4000
    u = (streams := Streams(Source(0, "test"), 0, 3)).normals(9)
    x = u * space.deviations
    a, b = by_sums(PLANE, x, t).swapaxes(0, 1)
    slopes, laplacian = (4 * a * (a**2 - 1) - 2 * (b - a), 2 * (b - a)), 12 * a**2
    integral = np.mean(3 / 4 * (slopes[0] ** 2 + slopes[1] ** 2) - laplacian / 2, axis=1)
    # The chain's rule has 16 points, and its error is that of the midpoint rule.
    assert PLANE.psi_of(x) == pytest.approx(integral, rel=0.02)
    assert PLANE.psi_of(np.pad(x, [(0, 0), (0, 4000)])) == pytest.approx(integral, rel=1e-5)
    rises = [PLANE.psi_of(x + h) - PLANE.psi_of(x - h) for h in 1e-6 * np.diag(space.deviations)]
    np.testing.assert_allclose(space.force(u), np.transpose(rises) / 2e-6, atol=1e-6)
    compiled = streams.unpack(space.block_force(streams)(streams.pack(u)))
    np.testing.assert_allclose(compiled, space.force(u), atol=1e-10)
    own = Bridge(
        lambda x: (x[..., 0] ** 2 - 1) ** 2 + (x[..., 1] - x[..., 0]) ** 2, beta=3, ends=PLANE.ends
    )
    np.testing.assert_allclose(own.gradient_of(x), PLANE.gradient_of(x), atol=1e-3)


@pytest.mark.parametrize("dim", [3, 601])
def test_points_and_functionals_are_those_of_the_path(dim):
    functionals = {"area": "t*x[1]", "highest": lambda path: path[..., 0].max(axis=1)}
    options = {"x0": "prior", "save_at": [0.01], "replicas": 4, "rng": 0, "points": [0.3]}
    run = discrete.rwm(
        PLANE, proposal_sd=1e-9, dim=dim, keep=dim, functionals=functionals, **options
    )
    x, t = run.values[:, 0], (np.arange(64) + 0.5) / 64
    path, point = by_sums(PLANE, x, t), by_sums(PLANE, x, np.array([0.3]))[..., 0]
    expected = [*point.T, np.mean(t * path[:, 1], axis=1), path[:, 0].max(axis=1)]
    assert list(run.quantities) == ["path x[0](0.3)", "path x[1](0.3)", "area", "highest"]
    np.testing.assert_allclose(np.hstack(list(run.quantities.values())).T, expected, atol=1e-7)


@pytest.mark.slow
def test_the_chain_reaches_the_linear_bridges_closed_form_variances():
    run = discrete.rwm(LINEAR_BRIDGE, ell=1.7, dim=16, keep=15, x0="line", save_at=[15], rng=0)
    prior = (np.pi * np.arange(1, 16)) ** 2
    assert moments_z(run.values[:, 0], 0, np.diag(1 / (prior + 9))) < Z
    assert moments_z(run.values[:, 0], 0, np.diag(1 / (prior + 6))) > Z


def test_a_stationary_start_has_the_law_of_transition_paths():
    run = discrete.rwm(
        TRANSITION, ell=1, dim=128, x0="stationary", save_at=[0], points=[0.3], rng=0
    )
    values = run.quantities["path x(0.3)"][:, 0]
    assert stats.kstest(values, transition_law(0.3, beta=4)).pvalue > 1e-4
    assert stats.kstest(values, transition_law(0.3, beta=3)).pvalue < 1e-4


@pytest.mark.slow
def test_a_start_that_does_not_become_stationary_says_so():
    apart = HilbertTarget([1.0, 0.5], "3000*(x[0]**2 - 1)**2")
    with pytest.warns(LimitWarning, match="start is not stationary"):
        discrete.rwm(apart, ell=1, dim=2, x0="stationary", save_at=[0], replicas=2)


def test_pcn_keeps_its_acceptance_while_a_fixed_walk_loses_it():
    def rates(dim):
        options = {"dim": dim, "x0": "stationary", "replicas": 2048, "rng": 0}
        pcn = discrete.pcn(TRANSITION, step=0.5, save_at=[16], **options)
        walk = discrete.rwm(TRANSITION, proposal_sd=0.5, save_at=[16 / dim], **options)
        return pcn.acceptance[0], walk.acceptance[0]

    (coarse, coarse_walk), (fine, fine_walk) = rates(32), rates(512)
    # Even if a chain's steps were all alike, each rate's standard error would be below 0.01.
    assert abs(fine - coarse) < Z * 0.01 < coarse_walk - fine_walk
    assert fine_walk < 0.001 < 0.5 < fine


@pytest.mark.parametrize(
    ("target", "change", "message"),
    [
        (TRANSITION, {"points": [1.5]}, "between 0 and 1"),
        (TRANSITION, {"functionals": {"f": "log(x)"}}, "'f' is infinite or NaN"),
        (TRANSITION, {"functionals": {"f": lambda path: path}}, "must return shape"),
        (TRANSITION, {"functionals": {"mode 1": "x"}}, "Rename it"),
        (PLANE, {"x0": "t"}, "each of the path's 2 components"),
        (HilbertTarget("j**-2"), {"points": [0.5]}, "points are for a Bridge"),
        (HilbertTarget([1, 0.5]), {}, "but 2 are listed"),
    ],
)
def test_bad_arguments_are_refused(target, change, message):
    options = {"ell": 1, "dim": 4, "x0": "prior", "save_at": [1], "replicas": 9, "compiled": False}
    with pytest.raises(InputError, match=message):
        discrete.rwm(target, **options | change)
