"""Where a kernel would differ from NumPy only far from the start, the run is still NumPy's."""

import math
import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import stats

import discrete
from limitcore import InputError, Quadratic, Schedule, UpdateRule, rules
from limitcore.engine.streams import Source
from limitcore.rules.groups import Steps
from limitcore.rules.programs import prepare
from tests.rules import memoryless
from tests.tiers import quick_only


def run(rule, steps, eta=1.0, replicas=32, **options):
    """It gives x, and whether it was compiled. Averages need no limit to be measured."""
    program = prepare(rule, **options)
    layout = program.layout
    plan = Steps(layout.row(rule.x0), lambda n: 0 * n + eta, True, slice(layout.dim))
    return program.simulate(plan, [steps], replicas, Source(0, "test"), str)[:, 0], program.compiled


def by_hand(rule, steps, eta=1.0):
    x, memory = rule.x0[None].copy(), {name: each[None] for name, each in rule.memory.items()}
    for _ in range(steps):
        step, memory = rule.direction(x.copy(), memory, eta, None)
        x = x + eta * step
    return x[0]


def counting(function, start=0):
    """The rule that sums function(n) over the steps."""

    def direction(x, memory, eta, rng):
        return 0 * x + function(memory["n"])[:, None], {"n": memory["n"] + 1}

    return UpdateRule(direction, [0.0], {"n": start})


def through_astype(n):
    values = n * 1.0
    values.astype(float, copy=False)[...] += n > 50
    return values


def with_a_nan(n):
    return np.stack([n * 1.0, np.sqrt(50.0 - n), n + 1.0], axis=1).argmax(axis=1)


def through_views(n):
    """Each replica's row at a counter is a view in NumPy, in both directions."""
    totals = []
    for k in n:
        table = np.zeros_like(k, float, shape=(3, 2)) + np.arange(2)
        row = table[k % 3]
        row[0] += 5 * (k == 77)
        table[1] *= 2 + (k == 79)
        totals.append(table.sum() + 10 * row.sum())
    return np.stack(totals)


def through_a_buffer(n):
    buffer = np.empty(len(n))
    np.subtract(n, 77.0, out=buffer)
    return n + (buffer == 0)


LATE = {
    "views": through_views,
    "masks": lambda n: np.divide(1.0, n - 50, out=np.zeros_like(n, float), where=n != 50),
    "floor division": lambda n: (n / 100) // 0.1 + (n / 100) % 0.1,
    "rounding": lambda n: np.round(n * 1.0, -1) + np.round(n / 40, 1),
    "thresholds": lambda n: (
        1 * (n / 100 <= 0.35) + (2.0**n < 2**50) + np.floor(np.log10(n * 10 + 10))
    ),
    "signed zero": lambda n: np.copysign(1, -1.0 * (n - 50)) + np.copysign(2, -(n - 50)),
    "NaN": with_a_nan,
    "alias": through_astype,
    "edge": lambda n: np.sqrt(1 - np.minimum(n, 49) / 49),
}


@pytest.mark.parametrize("name", quick_only(LATE, "thresholds"))
def test_late_states_are_compiled_with_numpys_meaning(name):
    x, compiled = run(counting(LATE[name]), 120)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(x[0], by_hand(counting(LATE[name]), 120), rtol=1e-14)
    assert compiled


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda n: np.sum([n == 77, n == 77], axis=0), "list of truth values"),
        (through_a_buffer, "given as out="),
        (lambda n: n**7 % 10, "a whole number outside"),
        pytest.param(
            lambda n: n.astype(np.int8) * 1, "outside -128 to 127", marks=pytest.mark.slow
        ),
        (lambda n: (n > 700) * (1 if isinstance(n, np.ndarray) else 2), "otherwise on symbols"),
    ],
)
def test_what_a_kernel_meets_late_and_cannot_follow_is_run_again_in_numpy(function, words):
    with pytest.warns(UserWarning, match=words):
        x, compiled = run(counting(function), 1000)
    assert not compiled
    assert x[0] == by_hand(counting(function), 1000)


@pytest.mark.slow
def test_a_parameter_that_leaves_its_range_raises_numpys_error():
    def direction(x, memory, eta, rng):
        return rng.binomial(20, memory["p"])[:, None] - x, {"p": memory["p"] + 0.01}

    with (
        pytest.warns(UserWarning, match="parameter of a draw"),
        pytest.raises(InputError, match="p > 1"),
    ):
        run(UpdateRule(direction, [0.0], {"p": 0.0}), 200, eta=0.1)


def test_a_memory_in_numpy_keeps_its_fractions_and_its_large_numbers():
    def direction(x, memory, eta, rng):
        late = memory["late"] + 0.25 if memory["n"][0] >= 100 else memory["late"]
        word = memory["word"] * 6364136223846793005 + 1
        return (late + word % 7)[:, None], {"late": late, "word": word, "n": memory["n"] + 1}

    rule = UpdateRule(direction, [0.0], {"late": 0, "word": 1, "n": 0})
    program = prepare(rule, compiled=False)
    plan = Steps(program.layout.row(rule.x0), np.ones_like, True, slice(1))
    found = program.simulate(plan, range(1, 131), 2, Source(0, "test"), str)
    assert found[0, -1] == by_hand(rule, 130)


def test_an_interaction_that_begins_late_in_a_short_run_is_refused():
    rule = memoryless(lambda x, rng: 1 - x - np.where(abs(x - 0.85) < 0.15, x.mean(), 0), [0.0])
    with pytest.raises(InputError, match="x of others"):
        run(rule, 13, eta=0.1, compiled=False)


def test_a_flag_that_starts_as_0_is_true_or_false():
    rule = UpdateRule(
        lambda x, m, eta, rng: (0 * x + ~m["on"], {"on": m["on"] == 0}), [0], {"on": [0]}
    )
    assert run(rule, 10)[0][0] == 5


def test_a_rule_without_noise_is_compiled():
    rule = rules.heavy_ball(Quadratic([[1.0]], noise_cov=0.0), 0.5, x0=[1.0])
    x, compiled = run(rule, 3, eta=0.1)
    assert compiled
    assert x[0] == pytest.approx(0.614)


def test_a_full_batch_is_given_up_before_its_data_is_read():
    rows = np.random.default_rng(0).normal(size=(50_000, 3))
    rule = memoryless(lambda x, rng: -(x @ rows.T - 1) @ rows / len(rows), np.zeros(3))
    tracemalloc.start()
    with pytest.warns(UserWarning, match="over 4,000 operations"):
        prepare(rule)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_a_kernel_outlives_its_functions_constants_and_can_be_pickled():
    pull = [0.5]
    program = prepare(memoryless(lambda x, rng: -pull[0] * x, [1.0]))
    pull[0] = 0.25
    plan = Steps(program.layout.row(np.ones(1)), np.ones_like, True, slice(1))
    for each in (program, pickle.loads(pickle.dumps(program))):
        assert each.simulate(plan, [2], 1, Source(0, "test"), str).item() == 0.25


def huber(x, memory, eta, rng):
    """Of one replica, with branches, a list and draws that only some branches make."""
    error = x[0] - 1 + rng.normal()
    if abs(error) > 1:
        error = np.sign(error) * rng.uniform(0.5, 1.5)
    assert memory["n"] >= 0
    return np.array([-error, max(x[0], 0) - x[1]]), {"n": memory["n"] + (1 if error > 0 else 0)}


def huber_for_all(x, memory, eta, rng):
    error = x[:, 0] - 1 + rng.normal(size=len(x))
    error = np.where(abs(error) > 1, np.sign(error) * rng.uniform(0.5, 1.5, len(x)), error)
    return np.stack([-error, np.maximum(x[:, 0], 0) - x[:, 1]], axis=1), memory


def test_a_function_of_one_replica_is_compiled_through_its_branches():
    one = UpdateRule(huber, [0.0, 0.0], {"n": 0}, vectorized=False)
    with warnings.catch_warnings(action="error"):
        found, compiled = run(one, 10, 0.3, 20_000)
    slowly, _ = run(one, 10, 0.3, 512, compiled=False)
    wanted, _ = run(UpdateRule(huber_for_all, [0.0, 0.0]), 10, 0.3, 20_000, compiled=False)
    twin, _ = run(UpdateRule(huber_for_all, [0.0, 0.0]), 10, 0.27, 20_000, compiled=False)
    assert compiled
    for i in range(2):
        assert min(stats.ks_2samp(x[:, i], wanted[:, i]).pvalue for x in (found, slowly)) > 1e-3
        assert stats.ks_2samp(found[:, i], twin[:, i]).pvalue < 1e-3


def test_a_function_of_one_replica_that_cannot_be_traced_runs_in_python():
    rule = UpdateRule(lambda x, m, eta, rng: ([-math.tanh(x[0])], m), [1.0], vectorized=False)
    with pytest.warns(UserWarning, match=r"math\.tanh.*not math"):
        found = discrete.iterate(
            rule, Schedule(eta0=1, alpha=0.7), save_at=[1], average=True, replicas=3
        )
    assert found.values.ravel() == pytest.approx([1 - math.tanh(1)] * 3)
