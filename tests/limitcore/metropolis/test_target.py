import numpy as np
import pytest
from scipy import stats

from limitcore import InputError, ProductTarget


@pytest.mark.parametrize(
    ("potential", "law"),
    [
        ("x**2/2", stats.norm()),
        ("1e4*(x - 1000)**2/2", stats.norm(1000, 0.01)),
        ("x - log(x)", stats.gamma(2)),
        ("abs(x)", stats.laplace()),
        ("3*log(1 + x**2/5)", stats.t(5)),
        ("log(1 + x**2)", stats.cauchy()),
    ],
)
def test_the_targets_law_matches_scipy(potential, law):
    ours, levels = ProductTarget(potential).law, np.linspace(0.001, 0.999, 50)
    np.testing.assert_allclose(ours.cdf(law.ppf(levels)), levels, atol=1e-6)
    assert ours.var() == pytest.approx(np.nan_to_num(law.var(), nan=np.inf), rel=1e-5)


@pytest.mark.parametrize("potential", ["-x**2", "x", "x**3", "1", "log(1 + x**2)/2"])
def test_a_potential_that_cannot_be_normalised_is_refused(potential):
    with pytest.raises(InputError, match="cannot be normalised"):
        ProductTarget(potential).law.mean()
