"""Both kernels against the master equation and each other, and what they refuse."""

import numpy as np
import pytest
from scipy import stats

import discrete
from discrete.populations import setup
from limitcore import DivergenceError, InputError, Population
from limitcore.engine import checkpoints, compiler
from tests.populations import (
    SIMULATED_QUEUES,
    birth_and_death,
    master_equation,
    sir,
    sirs,
    two_choices,
)
from tests.sampling import Z, mean_z
from tests.tiers import quick_only

SEASONS = Population(
    {"A": 1, "B": 0},
    [
        ({"A": 1}, "k * (1 + sin(4 * t))"),
        ({"A": -2, "B": 1}, "A * (A - 1/N)"),
        ({"B": -1}, "t * B"),
    ],
    {"k": 1},
)


@pytest.fixture(params=quick_only(["dense", "sparse"], "dense"))
def kernel(request, monkeypatch):
    monkeypatch.setattr(setup, "_is_small", lambda model: request.param == "dense")


def p_value(run, states, law):
    """Of Pearson's test of the last save, with the unlikely states pooled."""
    counts = np.rint(run.values[:, -1] * run.size).astype(int)
    seen = np.bincount(np.ravel_multi_index(counts.T, states.max(axis=0) + 1), minlength=len(law))
    expected = run.replicas * law
    is_likely = expected > 10
    pooled = [np.append(each[is_likely], each[~is_likely].sum()) for each in (seen, expected)]
    return stats.chisquare(*pooled).pvalue


@pytest.mark.usefixtures("kernel")
def test_an_epidemic_has_the_master_equations_law():
    def law(beta):
        def rates(t, s, i):
            return beta * s * i / 10, i

        return master_equation([9, 1], [[-1, 1], [0, -1]], rates, 10, 2)

    run = discrete.population(sir(), size=10, save_at=[0, 2], replicas=100_000, rng=0)
    assert (run.values[:, 0] == [0.9, 0.1]).all()
    assert p_value(run, *law(2)) > 1e-4 > 1e4 * p_value(run, *law(2.1))


@pytest.mark.slow
@pytest.mark.usefixtures("kernel")
def test_rates_that_vary_in_time_are_exact():
    def law(delay):
        def rates(t, a, b):
            return 4 * (1 + np.sin(4 * (t - delay))) + 0 * a, a * (a - 1) / 4, t * b

        return master_equation([4, 0], [[1, 0], [-2, 1], [0, -1]], rates, 24, 1.5)

    run = discrete.population(SEASONS, size=4, save_at=[1.5], replicas=50_000, rng=0)
    assert p_value(run, *law(0)) > 1e-4 > 1e4 * p_value(run, *law(0.05))


@pytest.mark.slow
def test_the_two_kernels_take_the_same_paths(monkeypatch):
    def run():
        return discrete.population(two_choices(0.9, 9), size=300, replicas=40, rng=0).values

    dense = run()
    monkeypatch.setattr(setup, "_is_small", lambda model: False)
    np.testing.assert_array_equal(run(), dense)


@pytest.mark.slow
def test_many_transitions_need_one_kernel_and_keep_their_law():
    """Each member hops on by itself, so its site is Poisson."""

    def line(sites):
        x0 = {f"s{i}": float(i == 0) for i in range(sites)}
        return Population(x0, [({f"s{i}": -1, f"s{i + 1}": 1}, f"s{i}") for i in range(sites - 1)])

    discrete.population(line(200), size=1, save_at=[1], replicas=1)
    compiled = len(compiler._KERNELS)
    run = discrete.population(line(1500), size=20, save_at=[600], replicas=100, rng=0)
    sites = run.values[:, 0] @ np.arange(1500)
    assert mean_z(sites, 600) < Z < mean_z(sites, 606)
    assert len(compiler._KERNELS) == compiled


@pytest.mark.slow
def test_two_choices_have_the_published_queue_length():
    """Among ten servers a queue may be long, and nine levels would turn jobs away."""
    run = discrete.population(two_choices(0.9, 20), size=10, burn_in=300, replicas=2**16, rng=0)
    lengths = run.values[:, 0].sum(axis=1)
    refined = 2.7513
    assert mean_z(lengths, SIMULATED_QUEUES[10]) < Z < mean_z(lengths, refined)


def test_one_compilation_serves_every_size_and_parameter():
    discrete.population(sir(), size=10, save_at=[1], replicas=1)
    compiled = len(compiler._KERNELS)
    runs = discrete.population(sir(3.5), size=[1000, 20], save_at=[1], replicas=1)
    assert [run.size for run in runs] == [20, 1000]
    assert len(compiler._KERNELS) == compiled


def test_a_stationary_run_keeps_the_conserved_total():
    run = discrete.population(sirs(), size=70, replicas=64, rng=0)
    np.testing.assert_allclose(run.history.values.sum(axis=2), 1)
    assert np.abs(run.setup.counts - 70 / 3).max() < 1


@pytest.mark.usefixtures("kernel")
def test_threads_replicas_and_a_resumed_run_change_no_number(tmp_path):
    def run(replicas=100, **options):
        return discrete.population(
            sir(), size=10_000, save_at=[1, 2], replicas=replicas, rng=3, **options
        )

    def interrupt(share):
        if share > 0.3:
            raise KeyboardInterrupt

    whole = run(threads=1).values
    np.testing.assert_array_equal(run(replicas=35, threads=2).values, whole[:35])
    with checkpoints.kept_in(tmp_path, 1e-9), pytest.raises(KeyboardInterrupt):
        run(threads=1, progress=interrupt)
    with checkpoints.kept_in(tmp_path, 10) as kept:
        np.testing.assert_array_equal(run(threads=2).values, whole)
    assert 0 < kept.reused < kept.work


@pytest.mark.slow
def test_a_cluster_gives_the_same_numbers():
    from distributed import Client

    options = {"size": 1000, "save_at": [1], "replicas": 200, "rng": 1}
    with Client(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        there = discrete.population(sir(), client=client, **options)
    np.testing.assert_array_equal(there.values, discrete.population(sir(), **options).values)


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"a": 3, "b": -1, "c": 0}, r"transitions\[1\] \(x → ∅, .*has the rate -"),
        ({"a": 0, "b": 0, "c": 1}, r"transitions\[1\].*would make the count of x negative"),
    ],
)
def test_a_rate_that_cannot_be_used_names_its_transition(parameters, message):
    model = birth_and_death("a * x**2 / (1 + x)", "b * (x - 2) + c", **parameters)
    with pytest.raises(InputError, match=message):
        discrete.population(model, size=10, save_at=[2], replicas=4, rng=0)


@pytest.mark.slow
@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize(("end", "message"), [(2, "by its ODE"), (0.9, "a replica's total rate")])
def test_an_explosion_is_refused(end, message):
    with pytest.raises(DivergenceError, match=message):
        discrete.population(birth_and_death("x**2", 0), size=3, save_at=[end], replicas=32, rng=0)


@pytest.mark.slow
def test_a_fast_start_is_no_explosion():
    model = Population({"A": 1, "B": 0}, [({"A": -1, "B": 1}, "1e6 * A"), ({"B": -1}, "B")])
    run = discrete.population(model, size=400_000, save_at=[1], replicas=2, rng=0)
    np.testing.assert_allclose(run.values[:, 0], [[0, np.exp(-1)]] * 2, atol=Z * 0.5 / 400_000**0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 15, "save_at": [1]}, "the count 13.5, which is not whole.*multiple of 10"),
        ({"size": 10.5, "save_at": [1]}, "The size N must be a whole number"),
        ({"size": [10, 10], "save_at": [1]}, "are the same"),
        ({"size": 10**11, "save_at": [1]}, "jumps by t = 1, and the limit is"),
        ({"size": 10, "save_at": [0]}, "The last of save_at must be above 0"),
        ({"size": 10, "save_at": [1], "burn_in": 1}, "not both"),
        ({"size": 10}, "not stable.*burn_in"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        discrete.population(sir(), **options)
