"""A rule's kernel takes the steps of its NumPy function, or the rule runs in NumPy."""

import math

import numpy as np
import pytest
from scipy import special

import discrete
from limitcore import InputError, Lookup, Schedule, UpdateRule
from limitcore.engine.streams import Source
from limitcore.rules.groups import Steps
from limitcore.rules.programs import prepare
from limitcore.tracing import ufuncs
from tests.rules import memoryless, normal, td
from tests.tiers import quick_only

MATRIX = np.arange(9.0).reshape(3, 3) / 7 - 0.4
SHORT, LONG = Lookup(MATRIX), Lookup(np.random.default_rng(0).normal(size=(40, 5, 3)))


def bins(x, count):
    return (np.abs(x) * 100).astype(int) % count


def written(x):
    out, rows = np.zeros_like(x), np.arange(len(x))
    out[:, 1:] = x[:, :2]
    out[rows, bins(x[:, 0], 3)] += x[rows, bins(x[:, 1], 3)]
    np.add.at(out, (rows, bins(x[:, 2], 3)), 2.0)
    out[out > 1] = 1
    out *= 2
    np.clip(out, -1, None, out=out)
    return out


def masked(x):
    out, taken = x.copy(), x[:, 0] > 0
    out[taken] = 2 * x[taken] - [1, 2, 3]
    out[x < -1] -= 0.5
    return out


IDIOMS = {
    "arithmetic": lambda x: (
        (2 - x) * x / (3 + x**2) + x**3 - abs(x) ** 0.3 + 2**x + x // 0.3 + x % 0.7
    ),
    "elementary": lambda x: (
        np.exp(x)
        + np.log1p(x * x)
        + np.tanh(x)
        + np.sin(x) * np.arctan(x)
        + np.expm1(x)
        + np.cbrt(x)
    ),
    "special": lambda x: special.expit(x) + special.ndtr(x) + np.logaddexp(x, 1) + np.hypot(x, 2),
    "rounding": lambda x: (
        np.ceil(x) + np.trunc(x) + np.round(x, 1) + np.sign(x) + np.copysign(2, x)
    ),
    "choices": lambda x: np.where(
        (x > 0) & ~(x >= 1) | (x < -1), x.clip(-0.5, 0.5), np.maximum(x, 0.1)
    ),
    "masks": lambda x: (
        ((x > 0) + (x > 1)) * 1.0 + (x > 0).sum(1)[:, None] + (x > 1).any(1, keepdims=True)
    ),
    "products": lambda x: (
        x @ MATRIX + (MATRIX @ x.T).T + np.einsum("ij,rj,r->ri", MATRIX, x, x[:, 0])
    ),
    "outer": lambda x: (x[:, :, None] * x[:, None] @ x[..., None])[..., 0] + np.dot(x, MATRIX),
    "sums": lambda x: (
        x.cumsum(axis=1) / np.linalg.norm(x, axis=1, keepdims=True)
        + (x.max(1) * x.mean(axis=-1) + np.prod(x, 1) + x.std(1) + x.argmin(axis=1))[:, None]
    ),
    "shapes": lambda x: (
        np.stack([x[:, 2], -x[:, 0], x[:, 1]], axis=1)
        + np.concatenate([x[:, 1:], np.ones((len(x), 1))], axis=1)
        + np.roll(x, 1, axis=1)[:, ::-1]
        + np.tile(x, 2).reshape(-1, 3, 2)[..., 1]
        + x[:, [1, 1, 0]]
    ),
    "short tables": lambda x: (
        SHORT[bins(x[:, 0], 3)] + SHORT[:, 1][bins(x, 3)] + np.take(SHORT, bins(x, 9))
    ),
    "long tables": lambda x: (
        LONG[bins(x[:, 0], 40), -1 - bins(x[:, 1], 5)] + LONG[bins(x, 40), 2, 1]
    ),
    "own entries": lambda x: np.take_along_axis(x, bins(x, 3), axis=1) + np.searchsorted([0, 1], x),
    "empty sums": lambda x: x + (x[:, :0].sum(axis=1) + x[:, :0].prod(axis=1))[:, None],
    "writing": written,
    "masked": masked,
    "sorting": lambda x: np.sort(x) + np.argsort(x, axis=1) + np.median(x, axis=1)[:, None],
    "lists": lambda x: np.array([x[:, 1], -x[:, 0], np.exp(x[:, 2])]).T + np.asarray(x),
}


def one_direction(program, x, steps=1):
    rows = np.hstack([x, np.zeros((len(x), program.layout.width - x.shape[1]))])
    plan = Steps(rows, lambda n: 0 * n + 0.1, False, slice(-x.shape[1], None))
    return program.simulate(plan, [steps], len(x), Source(0, "test"), str)[:, 0]


@pytest.mark.parametrize("name", quick_only(IDIOMS, "choices", "long tables", "writing"))
def test_the_kernel_computes_what_numpy_does(name):
    program = prepare(memoryless(lambda x, rng: IDIOMS[name](x), [0.3, -0.7, 1.1]))
    x = np.random.default_rng(0).normal(size=(500, 3))
    np.testing.assert_allclose(one_direction(program, x), IDIOMS[name](x), 1e-10, 1e-12)
    assert program.compiled


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (td(np.asarray), r"below\[here\].*limitcore.Lookup"),
        (memoryless(lambda x, rng: rng.zipf(9.0, size=x.shape) - x, [0]), "rng.zipf"),
        (memoryless(lambda x, rng: np.partition(-x, 1), [0, 1]), "np.partition"),
        (memoryless(lambda x, rng: special.gammaln(2 - x), [0]), "gammaln"),
        (UpdateRule(lambda x, m, eta, rng: (math.sqrt(eta) - x, m), [0]), "not math"),
        (memoryless(lambda x, rng: -x if (x < 9).all() else -1.0 * x, [0]), "across the replicas"),
        (
            memoryless(lambda x, rng: x * (-1 if isinstance(x, np.ndarray) else -2), [1]),
            "otherwise",
        ),
    ],
)
def test_what_cannot_be_traced_runs_in_numpy_with_one_note(rule, words):
    with pytest.warns(UserWarning, match=words) as caught:
        programs = prepare(rule), prepare(rule)
    assert len(caught) == 1
    assert not programs[1].compiled
    assert programs[1].notes == (str(caught[0].message),)


def test_an_array_with_two_names_is_not_compiled_wrongly():
    def aliased(x, rng):
        total = same = np.zeros(x.shape)
        total += np.where(x > 100, 1.0, 0.0)
        return same - x

    with pytest.warns(UserWarning, match="two names"):
        assert not prepare(memoryless(aliased, [0])).compiled


@pytest.mark.slow
def test_a_normal_vector_keeps_a_small_variance():
    cov = np.diag([1e8, 1e-8])
    program = prepare(memoryless(lambda x, r: r.multivariate_normal([0, 0], cov, len(x)), [0, 0]))
    assert one_direction(program, np.zeros((9000, 2))).std(axis=0) == pytest.approx(
        [1e4, 1e-4], rel=0.03
    )


def test_a_faulty_kernel_is_not_used(monkeypatch):
    monkeypatch.setitem(ufuncs._ON_FLOATS, "ceil", ufuncs._ON_FLOATS["floor"])
    with pytest.warns(UserWarning, match="otherwise on symbols"):
        assert not prepare(memoryless(lambda x, rng: np.ceil(normal(x, rng)) - x, [0])).compiled


def test_a_changed_constant_or_table_takes_effect():
    settings, table = {"pull": 2.0}, Lookup(np.full(20, 3.0))
    rule = memoryless(
        lambda x, rng: table[rng.integers(20, size=x.shape)] - settings["pull"] * x, [1]
    )

    def first_step():
        run = discrete.iterate(
            rule, Schedule(eta0=0.1, alpha=0.7), save_at=[1], average=True, replicas=2
        )
        return run.values[0, 0, 0]

    assert first_step() == pytest.approx(1.1)
    settings["pull"] = 5.0
    assert first_step() == pytest.approx(0.8)
    table[:] = 7.0
    assert first_step() == pytest.approx(1.2)


def test_an_index_that_leaves_its_table_stops_the_run():
    table = Lookup(np.ones(50))

    def counting(x, memory, eta, rng):
        return table[memory["k"]][:, None] - x, {"k": memory["k"] + 1}

    rule, schedule = UpdateRule(counting, [0], {"k": 0}), Schedule(eta0=0.1, alpha=0.7)
    with (
        pytest.warns(UserWarning, match="outside its table"),
        pytest.raises(InputError, match="index 50 is out of bounds"),
    ):
        discrete.iterate(rule, schedule, save_at=[60], average=True, replicas=2)


def test_a_lookup_is_an_ordinary_array_to_numpy():
    assert type(SHORT[np.array([0, 2])]) is np.ndarray
    assert np.array_equal(SHORT[np.array([[0], [-1]])], MATRIX[np.array([[0], [-1]])])
    assert np.array_equal(SHORT[:, 1][[2, 0]] @ SHORT[:2], MATRIX[:, 1][[2, 0]] @ MATRIX[:2])
    with pytest.raises(IndexError):
        SHORT[np.array([3])]
