import numpy as np
import pytest
from scipy import stats

import discrete
from discrete.metropolis.reduced import chain as reduced_chain
from limitcore import Bridge, HilbertTarget, InputError, ProductTarget
from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS, Source, Streams
from tests.discrete.metropolis.test_function_space import PLANE, by_sums
from tests.reference import DOUBLE_WELL, GAUSSIAN, LINEAR_BRIDGE, TRANSITION
from tests.tiers import quick_only

FEW_MODES = HilbertTarget("2**-j", "10*(x[0] + x[2] - 1)**2")
SHIFTED = ProductTarget("2*(x - 1)**2")
LEAST_P = 1e-5
"""A case compares up to 25 quantities, so a right chain fails it once in 4,000 seeds."""
OPTIONS = {"ell": "1 + t/2", "save_at": [0.5, 1], "rng": 0}
EXACT = {
    "a point": (SHIFTED, {"dim": 6, "x0": 3.0, "keep": 3}),
    "all kept": (SHIFTED, {"dim": 5, "x0": stats.uniform(0, 3), "keep": 5}),
    "all but one kept": (SHIFTED, {"dim": 4, "x0": 1.0, "keep": 3}),
    "a normal law": (SHIFTED, {"dim": 12, "x0": stats.norm(2, 0.2)}),
    "stationary product": (SHIFTED, {"dim": 12, "x0": "stationary"}),
    "zero": (FEW_MODES, {"dim": 12, "x0": 0, "keep": 5, "functionals": {"f": "x[6]*x[0]"}}),
    "rough": (FEW_MODES, {"dim": 16, "x0": "2*2**(-j/2)", "keep": 4}),
    "a law": (FEW_MODES, {"dim": 9, "x0": stats.expon(), "keep": 4}),
    "stationary": (FEW_MODES, {"dim": 12, "x0": "stationary"}),
    "a callable functional": (
        FEW_MODES,
        {"dim": 12, "x0": "prior", "functionals": {"last": lambda x: x[:, -1] + x[:, -2]}},
    ),
}


def records(run):
    """Each record at each save, and what joins the two saves."""
    diagnostics = run.diagnostics
    other = diagnostics.neighbour if diagnostics.s is None else diagnostics.s
    quantities = list((run.quantities or {}).values())
    steady = [*run.values.transpose(2, 0, 1), *quantities, other]
    changes = [np.diff(each) for each in steady[-3:]]
    lagged = run.values[:, :, 0] - run.earlier[:, :, 0]
    return np.hstack([*steady, *changes, lagged, diagnostics.log_ratio, run.squared_jump]).round(9)


def least_p(one, other):
    return stats.ks_2samp(records(one), records(other), method="asymp").pvalue.min()


@pytest.mark.parametrize("case", quick_only(EXACT, "a point", "all kept"))
def test_the_reduced_chain_has_the_law_of_the_full_one(case):
    target, options = EXACT[case]
    reduced, full = (
        discrete.rwm(target, method=method, replicas=2**14, **OPTIONS, **options)
        for method in ("auto", "full")
    )
    assert "reduced chain, which is exact" in repr(reduced)
    assert "reduced" not in repr(full)
    assert least_p(reduced, full) > LEAST_P


def test_a_chain_with_one_degree_of_freedom_too_many_is_told_apart(monkeypatch):
    target, options = EXACT["a point"]
    full = discrete.rwm(target, method="full", replicas=2**14, **OPTIONS, **options)
    begin = reduced_chain.ReducedChain.__init__

    def begin_wrongly(chain, *arguments):
        begin(chain, *arguments)
        chain._freedom += 1

    monkeypatch.setattr(reduced_chain.ReducedChain, "__init__", begin_wrongly)
    assert least_p(discrete.rwm(target, replicas=2**14, **OPTIONS, **options), full) < LEAST_P


@pytest.mark.parametrize("freedom", [2, 3, 30, 10**6])
def test_the_kernels_chi_square_has_its_law(freedom):
    draw = kernel(reduced_chain._TEMPLATE, "noise_across", f"void({BITS}, {BLOCKS}, float64)")
    streams = Streams(Source(0, "test"), 0, 2**17)
    draw(streams.bits, out := streams.allocate(3), float(freedom))
    x = streams.unpack(out)[:, 1]
    assert stats.kstest(x, stats.chi2(freedom).cdf).pvalue > 1e-4
    assert stats.kstest(x, stats.chi2(freedom + 0.05 * freedom**0.5).cdf).pvalue < 1e-4


def on_a_coarse_grid(bridge, cells):
    """The same target with Ψ on a fixed grid, by sums of sines and with no folding."""
    t = (np.arange(cells) + 0.5) / cells
    count = bridge.components
    fine = (np.arange(64) + 0.5) / 64
    target = HilbertTarget(
        lambda j: 2 / bridge.beta / (np.pi * ((j - 1) // count + 1)) ** 2,
        lambda x: bridge._integrand(paths(bridge, x, t)).mean(axis=-1),
    )
    functionals = {
        f"point {i}": lambda x, i=i: paths(bridge, x, np.array([0.3]))[:, i, 0]
        for i in range(count)
    }
    return target, functionals | {"f": lambda x: (paths(bridge, x, fine)[:, 0] ** 2).mean(axis=1)}


def paths(bridge, x, t):
    line = by_sums(bridge, np.zeros((1, x.shape[1])), t)
    return line + np.tensordot(x, by_sums(bridge, np.eye(x.shape[1]), t) - line, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("bridge", "dim"), [(TRANSITION, 70), (PLANE, 75)])
def test_a_reduced_bridge_is_exact_for_its_coarser_integral(bridge, dim):
    options = OPTIONS | {"dim": dim, "x0": stats.uniform(-1, 3), "replicas": 2**13}
    watched = {"points": [0.3], "functionals": {"f": "x[0]**2"}}
    reduced = discrete.rwm(bridge, method="reduced", psi_modes=16, **watched, **options)
    target, functionals = on_a_coarse_grid(bridge, 16)
    full = discrete.rwm(target, method="full", functionals=functionals, **options)
    assert least_p(reduced, full) > LEAST_P
    target, functionals = on_a_coarse_grid(bridge, 2)
    assert least_p(reduced, discrete.rwm(target, functionals=functionals, **options)) < LEAST_P


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (GAUSSIAN, {"x0": 2.0}),
        pytest.param(FEW_MODES, {"x0": "stationary"}, marks=pytest.mark.slow),
        pytest.param(TRANSITION, {"x0": "sin(pi*t)", "points": [0.4]}, marks=pytest.mark.slow),
    ],
)
def test_the_kernel_equals_its_numpy_twin(target, options):
    options = OPTIONS | options | {"dim": 50, "method": "reduced", "replicas": 45}
    fast, plain = (discrete.rwm(target, compiled=each, **options) for each in (True, False))
    np.testing.assert_allclose(records(fast), records(plain), atol=1e-8)


def test_the_start_of_a_reduced_bridge_is_recorded_in_full():
    options = {"ell": 1, "dim": 3000, "x0": ["t**3", 0.5], "save_at": [0], "replicas": 2}
    options |= {"keep": 40, "points": [1e-4, 0.5, 0.50001, 1 / 128], "compiled": False}
    options |= {"functionals": {"top": lambda path: path[..., 0].max(axis=1)}}
    reduced = discrete.rwm(PLANE, method="reduced", psi_modes=16, **options)
    full = discrete.rwm(PLANE, method="full", **options)
    np.testing.assert_allclose(reduced.values, full.values, atol=1e-7)
    np.testing.assert_allclose(reduced.diagnostics.s, full.diagnostics.s, rtol=1e-7)
    for name, values in full.quantities.items():
        np.testing.assert_allclose(reduced.quantities[name], values, atol=1e-7)


def how(target, dim, x0="prior", **options):
    run = discrete.rwm(target, ell=1, dim=dim, x0=x0, save_at=[0], replicas=2, **options)
    return run.setup.reduction and (run.setup.reduction.modes, run.setup.reduction.exact)


@pytest.mark.slow
def test_auto_approximates_only_at_a_large_size_and_keeps_what_psi_needs():
    assert how(FEW_MODES, 6) is None
    assert how(FEW_MODES, 7) == (3, True)
    assert how(DOUBLE_WELL, 4096, 0.0) is None
    assert how(LINEAR_BRIDGE, 512) is None
    assert how(LINEAR_BRIDGE, 1024) == (16, False)
    # By the Gaussian closed form, this path's spread is 1.3% off with 32 modes, and 0.3% with 64.
    assert how(Bridge("15*x**2/2", beta=1, ends=[0, 1]), 1024) == (64, False)
    assert how(HilbertTarget("j**-2", lambda x: x[:, 4] ** 2), 1024) == (8, False)
    assert how(HilbertTarget("j**-2", lambda x: np.sum(x * x, axis=1)), 1024) == (32, False)
    assert how(HilbertTarget("j**-1.1", lambda x: np.sum(x * x, axis=1)), 1024) is None
    assert how(HilbertTarget("j**-2", lambda x: np.sin(1e3 * x[:, -1])), 1024) is None
    beyond_a_ball = HilbertTarget("j**-2", lambda x: 50 * np.maximum((x**2).sum(axis=1) - 25, 0))
    assert how(beyond_a_ball, 1024, [0] * 149 + [6]) is None


@pytest.mark.slow
def test_the_default_resolves_a_narrow_feature_that_the_path_crosses_quickly():
    bridge = Bridge("exp(-4*x**2)", beta=100, ends=[-5, 5.3])
    options = {"ell": 1.2, "dim": 1024, "x0": "line", "save_at": [1], "points": [0.5], "rng": 0}
    full, default, coarse = (
        discrete.rwm(bridge, replicas=256, **options, **way).quantities["path x(0.5)"][:, 0]
        for way in ({"method": "full"}, {"method": "reduced"}, {"psi_modes": 16})
    )
    assert stats.ks_2samp(default, full).pvalue > 1e-4 > stats.ks_2samp(coarse, full).pvalue


@pytest.mark.parametrize("method", ["full", "reduced"])
def test_a_start_keeps_its_size_where_the_eigenvalues_underflow(method):
    options = {"ell": 1, "dim": 3000, "save_at": [0], "replicas": 2, "compiled": False}
    run = discrete.rwm(FEW_MODES, x0="2*2**(-j/2)", method=method, **options)
    assert run.diagnostics.s == pytest.approx(4)
    with pytest.raises(InputError, match="eigenvalues underflow"):
        discrete.rwm(FEW_MODES, x0="j*2**(-j/2)", method=method, **options)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (GAUSSIAN, {"method": "reduce"}, "no method"),
        (DOUBLE_WELL, {"method": "reduced"}, "quadratic formula"),
        (FEW_MODES, {"method": "reduced", "dim": 6}, "at least 4 others"),
        (FEW_MODES, {"psi_modes": 2}, "Leave it out"),
        (TRANSITION, {"method": "full", "psi_modes": 16}, "Leave psi_modes out"),
        (TRANSITION, {"method": "reduced", "psi_modes": 20}, "power of 2"),
        (TRANSITION, {"psi_modes": 16, "dim": 10**5, "keep": 10**4}, 'method = "full"'),
    ],
)
def test_what_cannot_be_reduced_is_refused(target, options, message):
    with pytest.raises(InputError, match=message):
        discrete.rwm(target, **{"ell": 1, "dim": 64, "x0": 0, "save_at": [1]} | options)
