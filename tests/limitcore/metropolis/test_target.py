import numpy as np
import pytest
from scipy import special, stats

from limitcore import InputError, ProductTarget
from limitcore.metropolis.known_potentials import POTENTIALS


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


@pytest.mark.parametrize("name", POTENTIALS)
def test_a_known_laws_formula_is_minus_its_log_density(name):
    family = getattr(stats, name)
    law = family(*(2.5, 4)[: family.numargs], -3, scale=0.7)
    target, x = ProductTarget(law), law.ppf(np.linspace(0.01, 0.99, 9))
    assert (target.is_formula, tuple(target.interval)) == (True, law.support())
    assert np.ptp(target(x) + law.logpdf(x)) < 1e-10


@pytest.mark.parametrize(
    ("target", "law", "information"),
    [
        (ProductTarget("x - 4*log(x)", support=(0, np.inf)), stats.gamma(5), 1 / 3),
        (ProductTarget(stats.gamma(2.5, loc=7)), stats.gamma(2.5, loc=7), 2),
        (ProductTarget(stats.beta(4, 7)), stats.beta(4, 7), 63),
        (ProductTarget(stats.weibull_max(3)), stats.weibull_max(3), 4 * special.gamma(1 / 3)),
    ],
)
def test_a_target_with_a_support_has_its_law_and_its_information(target, law, information):
    """The information of a gamma law is 1/(a − 2), and of a Weibull law (c − 1)² Γ(1 − 2/c)."""
    levels = np.linspace(0.001, 0.999, 50)
    np.testing.assert_allclose(target.law.cdf(law.ppf(levels)), levels, atol=1e-6)
    assert target.information == pytest.approx(information, rel=1e-3)
    assert (target(np.array(law.support()) + np.array([-1, 1])) == np.inf).all()


@pytest.mark.parametrize(
    "potential",
    [
        lambda x: np.cumsum(x**2, axis=-1),
        lambda x: (x - x.mean()) ** 2,
        lambda x: x**2 + x[0] ** 2,
        lambda x: x[:, 0] ** 2,
        lambda x: np.sum(x**2, axis=-1),
    ],
)
def test_a_callable_that_is_not_elementwise_is_told_so(potential):
    with pytest.raises(InputError, match="must be elementwise"):
        ProductTarget(potential)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((stats.poisson(3),), "discrete"),
        ((stats.gamma,), "Freeze it"),
        (("x", (1, 0)), "a lower and a higher end"),
        ((stats.gamma(3), (-2, -1)), "no mass"),
        (("log(x)", (0, 1)), "cannot be normalised"),
    ],
)
def test_a_law_or_a_support_that_is_no_target_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        ProductTarget(*arguments).law.mean()
