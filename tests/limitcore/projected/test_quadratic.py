import numpy as np
import pytest

from limitcore import InputError, Quadratic
from tests.reference import HESSIAN, NOISE, QUADRATIC

GOOD = {"hessian": HESSIAN, "noise_cov": NOISE}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hessian": np.diag([1, -1, 1])}, "hessian is indefinite.*-1"),
        ({"hessian": [[1, 2, 0], [0, 1, 0], [0, 0, 1]]}, "symmetric"),
        ({"hessian": [[1, 0], [0]]}, "rows of equal length"),
        ({"noise_cov": np.eye(2)}, "noise_cov must be a 3 × 3"),
        ({"linear": [1, np.nan, 0]}, "linear has 1 NaN"),
        ({"linear": ["1", "2", "3"]}, "real numbers"),
        ({"constraints": [[1], [2], [3]]}, "one row of 3 numbers"),
        ({"constraints": np.eye(3)}, "only feasible point"),
    ],
)
def test_a_bad_quadratic_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Quadratic(**GOOD | change)


def test_redundant_and_badly_scaled_constraint_rows_are_fine():
    redundant = Quadratic(**GOOD, constraints=[[1, 2, -1], [0, 0, 0], [-3, -6, 3]])
    np.testing.assert_allclose(
        redundant.feasible.projector, QUADRATIC.feasible.projector, atol=1e-14
    )
    scaled = Quadratic(**GOOD, constraints=[[1e9, 0, 0], [0, 1e-9, 0]])
    np.testing.assert_allclose(scaled.feasible.projector, np.diag([0, 0, 1]), atol=1e-14)


def test_an_infeasible_start_is_refused_with_one_that_works():
    with pytest.raises(InputError, match="infeasible") as error:
        QUADRATIC.start([1, 1, 1])
    offered = [float(x) for x in str(error.value).rpartition("[")[2].strip("].").split(",")]
    np.testing.assert_allclose(QUADRATIC.start(offered), [2 / 3, 1 / 3, 4 / 3])
