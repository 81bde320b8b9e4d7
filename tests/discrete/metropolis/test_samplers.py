import numpy as np
import pytest
from scipy import stats

import discrete
from limitcore import InputError, LimitWarning, ProductTarget
from tests.reference import DOUBLE_WELL, GAUSSIAN
from tests.sampling import Z, mean_z


@pytest.mark.parametrize("x0", [2.0, "stationary"])
@pytest.mark.parametrize("dim", [1, 7, 8])
@pytest.mark.parametrize("sampler", [discrete.rwm, discrete.mala])
def test_the_kernel_equals_the_numpy_path(sampler, x0, dim):
    options = {
        "ell": [[0, 0.3], [2, 0.6]],
        "dim": dim,
        "keep": dim,
        "x0": x0,
        "save_at": [0, 1, 5.3],
        "replicas": 45,
        "rng": 0,
    }
    fast = sampler(DOUBLE_WELL, **options)
    plain = sampler(ProductTarget(lambda x: x**4 / 4 - x**2 / 2), **options)
    np.testing.assert_allclose(fast.values, plain.values, atol=1e-6)


def test_the_chain_reaches_a_target_with_a_boundary():
    run = discrete.rwm(ProductTarget("x - log(x)"), ell=2, dim=2, x0=1.0, save_at=[200], rng=0)
    assert stats.kstest(run.values.ravel(), stats.gamma(2).cdf).pvalue > 1e-4
    assert stats.kstest(run.values.ravel(), stats.gamma(2.1).cdf).pvalue < 1e-4


def test_one_dimensional_acceptance_is_the_closed_form():
    run = discrete.rwm(GAUSSIAN, proposal_sd=3, dim=1, x0="stationary", save_at=[0, 1], rng=0)
    moved = np.diff(run.values[:, :, 0]) != 0
    assert mean_z(moved, 2 / np.pi * np.arctan(2 / 3)) < Z
    assert mean_z(moved, 2 / np.pi * np.arctan(2 / (3 * 2**0.5))) > Z


def test_a_save_that_is_asked_for_between_steps_has_the_law_of_the_chain():
    """At N = 16, the time 1 is 2.52 steps. A line between two steps has the variance 0.81."""
    run = discrete.mala(GAUSSIAN, ell=1, dim=16, x0="stationary", save_at=[1], rng=0)
    np.testing.assert_allclose([run.earlier_times, run.times], np.array([[2], [3]]) / 16 ** (1 / 3))
    assert mean_z(run.values**2, 1) < Z
    assert mean_z(run.earlier**2, 1) < Z
    assert mean_z(((run.values + run.earlier) / 2) ** 2, 1) > Z


def test_every_record_is_that_of_the_nearest_step_after_the_start():
    options = {"ell": 1, "dim": 4, "keep": 4, "x0": 2.0, "replicas": 99, "rng": 0}
    options["method"] = "full"  # A reduced chain's numbers depend on where it is saved.
    every = discrete.rwm(GAUSSIAN, save_at=np.arange(7) / 4, **options)
    asked = [0, 0.01, 0.95, 1.05, 1.375]
    run = discrete.rwm(GAUSSIAN, save_at=asked, **options)
    steps, earlier = [0, 1, 4, 4, 6], [0, 0, 2, 2, 4]
    assert run.asked_times.tolist() == asked
    assert (4 * run.times).tolist() == steps
    assert (4 * run.earlier_times).tolist() == earlier
    np.testing.assert_array_equal(run.values, every.values[:, steps])
    np.testing.assert_array_equal(run.earlier, every.values[:, earlier])
    np.testing.assert_array_equal(run.diagnostics.log_ratio, every.diagnostics.log_ratio[:, steps])
    assert np.isnan(run.acceptance).tolist() == [True, False, False, True, False]


def test_the_jumps_are_those_of_all_coordinates_between_consecutive_states():
    options = {"ell": 1, "dim": 4, "x0": 2.0, "replicas": 99, "rng": 0, "method": "full"}
    path = discrete.rwm(GAUSSIAN, save_at=np.arange(9) / 4, keep=4, **options).values
    jumps = np.sum(np.diff(path, axis=1) ** 2, axis=2)
    run = discrete.rwm(GAUSSIAN, save_at=[0.75, 2], **options)
    means = np.column_stack([jumps[:, :3].mean(axis=1), jumps[:, 3:].mean(axis=1)])
    np.testing.assert_allclose(run.squared_jump, means, atol=1e-12)
    sums = np.add.reduceat(jumps, [0, 4, 6], axis=1)
    np.testing.assert_allclose(run.tallies.squared_jumps, sums, atol=1e-12)
    moves = np.add.reduceat(1 * (jumps > 0), [0, 4, 6], axis=1)
    np.testing.assert_array_equal(run.tallies.accepted, moves)
    np.testing.assert_array_equal(run.tallies.halfway, path[:, 4, :1])


@pytest.mark.parametrize(
    ("x0", "law"),
    [
        ("stationary", stats.gumbel_l()),
        (stats.beta(2, 5), stats.beta(2, 5)),
        ("3*t - 1", stats.uniform(-1, 3)),
    ],
)
def test_a_random_start_has_its_law(x0, law):
    options = {"ell": 1, "dim": 8, "keep": 8, "x0": x0, "save_at": [0], "compiled": False}
    draws = discrete.rwm(ProductTarget("exp(x) - x"), rng=0, **options).values.ravel()
    assert stats.kstest(draws, law.cdf).pvalue > 1e-4 > stats.kstest(draws + 0.02, law.cdf).pvalue


def test_no_start_falls_between_atoms_or_on_a_barrier():
    options = {"ell": 1, "dim": 32, "keep": 32, "save_at": [0], "rng": 0, "compiled": False}
    assert set(np.unique(discrete.rwm(GAUSSIAN, x0=stats.binom(2, 0.3), **options).values)) == {
        0,
        1,
        2,
    }
    wells = discrete.rwm(ProductTarget("60*(x**2 - 1)**2"), x0="stationary", **options).values
    assert np.abs(wells).min() > 0.5


def test_a_potential_that_cannot_be_normalised_runs_with_a_warning():
    with pytest.warns(LimitWarning, match=r"cannot be normalised.*chain can run"):
        run = discrete.rwm(ProductTarget("x"), ell=1, dim=1, x0=0.0, save_at=[50], compiled=False)
    assert run.values.mean() < -10


def test_a_potential_may_write_into_its_argument():
    def in_place(x):
        x **= 2
        return x / 2

    options = {"ell": 1, "dim": 3, "x0": 1.0, "save_at": [4], "replicas": 9, "rng": 0}
    runs = [discrete.rwm(target, **options) for target in (ProductTarget(in_place), GAUSSIAN)]
    np.testing.assert_allclose(runs[0].values, runs[1].values, atol=1e-9)


def test_a_run_prints_both_conventions():
    run = discrete.rwm(GAUSSIAN, proposal_sd=0.5, dim=8, x0=0.0, save_at=[1], replicas=1)
    assert "ell = 1 (classical ell 1.414), proposal_sd = 0.5" in repr(run)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"proposal_sd": 1}, "exactly one"),
        ({"x0": -1.0}, "outside the target's support"),
        ({"x0": "cold"}, "stationary"),
        ({"x0": stats.norm(5, 1)}, "can be -.* outside the target's support"),
        ({"ell": "1 - t"}, "above 0 and finite at all times"),
        ({"ell": [[1, 2], [0, 1]]}, "times in ell must increase"),
        ({"points": [0.5]}, "for Hilbert targets"),
        ({"keep": 9}, "keep must be"),
        ({"dim": 2.5}, "dim must be a whole number"),
        ({"rng": -1}, "rng must be"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        discrete.rwm(
            ProductTarget("x - log(x)"), **{"ell": 1, "dim": 8, "x0": 1.0, "save_at": [2]} | change
        )
