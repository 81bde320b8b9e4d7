import mpmath
import numba
import numpy as np
import pytest

from limitcore.engine import LANES, elementary
from limitcore.engine.lanes import rows
from limitcore.expressions.operations import OPERATIONS
from tests.tiers import quick_only

RNG = np.random.default_rng(0)
SPECIAL = [
    0,
    5e-324,
    1e-310,
    1e-20,
    0.5,
    1,
    2,
    3,
    709.7,
    710.4,
    745,
    1e6,
    1e22,
    1e308,
    np.inf,
    np.nan,
]
POSITIVE = np.concatenate(
    [SPECIAL, 10 ** RNG.uniform(-300, 300, 2000), 10 ** RNG.uniform(-3, 7, 8000)]
)
ARGUMENTS = np.concatenate([POSITIVE, -POSITIVE])
FUNCTIONS = {
    row.quick.removesuffix("({})"): row.numpy
    for row in OPERATIONS.values()
    if row.quick and row.quick.endswith("({})") and len(row.slopes) == 1
}
# These go through a logarithm, whose rounding grows with its size.
TOLERANCES = {"cbrt": 1e-13, "exp2": 2e-13}
# SciPy's erfc loses two digits in its far tail.
ORACLES = {**FUNCTIONS, "erfc": np.vectorize(lambda x: float(mpmath.erfc(np.clip(x, -40, 40))))}


def on_lanes(function, *arguments):
    call = function if len(arguments) == 2 else numba.njit(lambda x, y: function(x))

    @numba.njit(error_model="numpy")
    def apply(blocks):
        for block in range(len(blocks)):
            x = rows(blocks, block)
            x[0] = call(x[0], x[1])

    shape = (len(arguments[0]) // LANES + 1, LANES)
    blocks = np.stack([np.resize(a, shape) for a in (arguments[0], arguments[-1])], axis=1)
    apply(blocks)
    return blocks[:, 0].ravel()[: len(arguments[0])]


@pytest.mark.parametrize("name", quick_only(FUNCTIONS, "exp", "log", "log1p", "sin", "tanh"))
def test_matches_numpy_everywhere(name):
    with np.errstate(all="ignore"):
        expected = ORACLES[name](ARGUMENTS)
    ours = on_lanes(getattr(elementary, name), ARGUMENTS)
    np.testing.assert_allclose(ours, expected, rtol=TOLERANCES.get(name, 2e-15), atol=1e-320)
    assert (np.signbit(ours) == np.signbit(expected))[expected == 0].all()


def test_power_matches_numpy():
    bases = [0, 1e-5, 0.3, 1, 2, 700, np.inf, np.nan]
    exponents = [0, 0.3, 1, 2, 3, 7.5, 101]
    x, y = (
        a.ravel()
        for a in np.meshgrid([*bases, *-np.array(bases[1:])], [*exponents, *-np.array(exponents)])
    )
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(on_lanes(elementary.power, x, y), x**y, rtol=3e-13)
