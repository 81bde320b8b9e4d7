"""Random programs from the table of operations give in a kernel what they give in NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from limitcore.expressions.operations import OPERATIONS, Need
from tests.limitcore.tracing.kernels import through_a_kernel
from tests.tiers import quick_only

WHOLE = [0.0, -0.0, 1, -1, 2, 3, -3, 4, 8, 10, 25, 49, 100, 1000]
TIES = [0.1, 0.3, -0.3, 0.5, -0.5, 1.5, 2.5, 0.7, 1 / 3]
EXTREMES = [5e-324, 1e-300, 1e300, -1e300, 2.0**53, np.inf, -np.inf, np.nan]
NUMBERS = np.array([*WHOLE, *TIES, *EXTREMES])
X = np.random.default_rng(0).choice(NUMBERS, (6000, 3))
K = np.random.default_rng(1).integers(-9, 10, (6000, 2))

ROWS = [(row.numpy, len(row.slopes)) for op, row in OPERATIONS.items() if op != "within"]
JUMPS = [
    (row.numpy, len(row.slopes))
    for row in OPERATIONS.values()
    if row.slopes in [("0",), ("0", "0")]
]
OTHERS = [
    *((f, 1) for f in (np.square, np.reciprocal, np.isnan, np.isfinite, np.isinf, np.positive)),
    *((f, 2) for f in (np.greater, np.greater_equal, np.heaviside, np.logical_xor)),
    (lambda a: np.round(a, 1), 1),
    (lambda a: np.round(a, -1), 1),
    (lambda a: np.clip(a, 0, 1), 1),
    (lambda *parts: np.stack(parts, axis=1).argmax(axis=1), 3),
    (lambda *parts: np.stack(parts, axis=1).argmin(axis=1), 3),
    (lambda *parts: np.stack(parts, axis=1).argsort(axis=1, kind="stable")[:, 0], 3),
    (lambda *parts: np.sort(np.stack(parts, axis=1))[:, 1] + 0.0, 3),
    (lambda *parts: np.stack(parts * 4, axis=1).sum(axis=1), 3),
    (lambda *parts: np.stack(parts, axis=1).mean(axis=1), 3),
    (lambda *parts: np.stack(parts, axis=1).cumsum(axis=1)[:, 2], 3),
]
ARITHMETIC = [(f, 2) for f in (np.add, np.subtract, np.multiply, np.divide, np.power)] * 6
ON_WHOLE_NUMBERS = [
    *((f, 2) for f in (np.add, np.subtract, np.multiply, np.maximum, np.minimum)),
    *((f, 1) for f in (np.negative, np.absolute, np.sign)),
    (lambda a: a // -3, 1),
    (lambda a: a % 4, 1),
    (lambda a: a % -5, 1),
    (lambda a: a & 1, 1),
    (lambda a: a**3, 1),
    (lambda a, b: a // (2 * b + 1), 2),
    (lambda a, b: (a > b) + (a > 0) + (a > b) * b, 2),
]


def whole_program(rng, depth):
    if not depth:
        column = rng.integers(2)
        return lambda x, k: k[:, column]
    function, count = ON_WHOLE_NUMBERS[rng.integers(len(ON_WHOLE_NUMBERS))]
    parts = [whole_program(rng, depth - 1) for _ in range(count)]
    return lambda x, k: function(*(part(x, k) for part in parts))


def program(rng, depth, functions=None):
    if not depth:
        column = rng.integers(4)
        return whole_program(rng, rng.integers(3)) if column == 3 else lambda x, k: x[:, column]
    functions = functions or ROWS + OTHERS + ARITHMETIC
    function, count = functions[rng.integers(len(functions))]
    parts = [program(rng, rng.integers(depth // 2, depth)) for _ in range(count)]
    constant = float(rng.choice([*WHOLE, *TIES]))
    place = rng.integers(4) if count == 2 else None

    def computed(x, k):
        operands = [constant if i == place else part(x, k) * 1.0 for i, part in enumerate(parts)]
        return function(*operands)

    return computed


def differences(programs, **options):
    def function(rng, x, k):
        return [each(x, k) for each in programs]

    found = through_a_kernel(function, X, K, **options)
    with np.errstate(all="ignore"):
        wanted = function(None, X, K)
    for i, (ours, its) in enumerate(zip(found, wanted, strict=True)):
        same = ((ours == its) & (np.signbit(ours) == np.signbit(its))) | (
            np.isnan(ours) & np.isnan(its)
        )
        if not same.all():
            row = same.argmin()
            yield i, X[row].tolist(), K[row].tolist(), ours[row], its[row]


def signless(each):
    """The sign of a NaN has no meaning in NumPy, where it depends on the CPU."""
    function, count = each
    if function is np.copysign:
        return lambda a, b: np.copysign(a, np.where(np.isnan(b), 1.0, b)), count
    return each


ROWS[:] = map(signless, ROWS)


@pytest.mark.parametrize("seed", quick_only(range(3), 0))
@pytest.mark.slow
def test_what_a_jump_decides_is_numpys_to_the_last_bit(seed):
    rng = np.random.default_rng(seed)
    assert not list(differences([program(rng, 3, JUMPS) for _ in range(40)]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_state_that_may_be_compared_later_is_numpys_to_the_last_bit(seed):
    rng = np.random.default_rng(seed)
    programs = [program(rng, 1, [row]) for row in ROWS + OTHERS] if seed == 0 else []
    programs += [program(rng, 3) for _ in range(30)] + [whole_program(rng, 2) for _ in range(15)]
    assert not list(differences(programs, exactly=True))


@pytest.mark.slow
def test_a_quick_operation_differs_only_in_its_last_bits():
    rows = [(row.numpy, len(row.slopes)) for row in OPERATIONS.values() if row.quick]
    programs = [lambda x, k, f=f, n=n: f(*x.T[:n]) for f, n in rows]
    programs += [lambda x, k, n=n: x[:, 0] ** n for n in (-3, -1.5, -0.5, 0.5, 1.5, 3, 4, 0.3)]
    found = through_a_kernel(lambda rng, x, k: [each(x, k) for each in programs], X, K)
    for i, (ours, each) in enumerate(zip(found, programs, strict=True)):
        with np.errstate(all="ignore"):
            its = each(X, K)
        np.testing.assert_allclose(ours, its, 1e-12, 1e-300, err_msg=str(i))
        assert (np.signbit(ours) == np.signbit(its))[its == 0].all(), i


@pytest.mark.slow
def test_a_comparison_that_asks_for_no_exactness_is_caught(monkeypatch):
    programs = [lambda x, k: x[:, 0] / 10 <= 0.3]
    assert not list(differences(programs))
    lax = replace(OPERATIONS["less_equal"], needs=(Need.ROUGHLY,) * 2)
    monkeypatch.setitem(OPERATIONS, "less_equal", lax)
    assert list(differences(programs))
