import numpy as np
import pytest
from scipy import special, stats

from discrete.metropolis.densities import density as densities
from discrete.metropolis.densities.sweeps import Chains, Move, Sweep
from limitcore import InputError, LeastSquares, Logistic, Softmax

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(131, 3))
"""They fill neither the kernel's last tile nor its last product."""
RESPONSES = RNG.normal(size=len(ROWS))
CLASSES = RNG.integers(3, size=len(ROWS))
MATRIX = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, 0.3], [0.0, 0.3, 1.5]])
FUNCTIONS = {
    "formula": "2*log(x[0]) - x[0] - (x[1] - x[0])**2 - abs(x[2])**3",
    "matrix": lambda x: -np.sum((x @ MATRIX) * x, axis=1) - np.logaddexp(x[:, 0], x[:, 1]),
    "branches": lambda x: np.where(x > 0, np.sqrt(x) - x, -(x**2)).sum(axis=1),
}
REGRESSIONS = {
    "least squares": LeastSquares(ROWS, RESPONSES, ridge=0.01),
    "logistic": Logistic(ROWS, CLASSES == 0, ridge=0.01),
    "softmax": Softmax(ROWS, CLASSES, ridge=0.01),
}


def density_of(name, *, compiled):
    if name in REGRESSIONS:
        return densities.of_posterior(REGRESSIONS[name].posterior(), compiled=compiled)
    plain = densities.of_function(FUNCTIONS[name], None, 3)
    return densities.traced(plain, FUNCTIONS[name], compiled=compiled)


@pytest.mark.parametrize("name", [*FUNCTIONS, *REGRESSIONS])
def test_the_exact_gradient_is_that_of_differences(name):
    density = density_of(name, compiled=False)
    x = np.random.default_rng(1).normal(size=(20, density.dim))
    x[:, 0] = np.abs(x[:, 0]) + 0.1
    wanted = densities.differences(density.log, 0.1 * np.tri(density.dim), x)
    assert density.gradient_from == "exact"
    assert density.gradient(x) == pytest.approx(wanted, rel=1e-5, abs=1e-6)


def test_a_posterior_is_the_likelihood_times_a_normal_prior():
    w = np.random.default_rng(1).normal(size=(2, 9))
    scores = ROWS @ w[:, :3].T
    chances = special.softmax(np.einsum("ij,kcj->ikc", ROWS, w.reshape(2, 3, 3)), axis=2)
    likelihoods = {
        "least squares": stats.norm(scores).logpdf(RESPONSES[:, None]),
        "logistic": stats.bernoulli(special.expit(scores)).logpmf((CLASSES == 0)[:, None]),
        "softmax": np.log(chances[np.arange(len(ROWS)), :, CLASSES]),
    }
    for name, model in REGRESSIONS.items():
        own = w[:, : model.dim]
        prior = stats.norm(0, (len(ROWS) * 0.01) ** -0.5).logpdf(own).sum(axis=1)
        values, gradients = model.posterior().evaluate(own)
        assert np.diff(values) == pytest.approx(np.diff(likelihoods[name].sum(axis=0) + prior))
        assert gradients == pytest.approx(-len(ROWS) * model.gradient(own))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (LeastSquares(ROWS, RESPONSES, ridge=1, constraints=[1, 1, 1]), "Remove the constraints"),
        (LeastSquares(ROWS, RESPONSES, CLASSES, ridge=1), 'weights = "rows"'),
        (Softmax(ROWS, CLASSES, ridge=0), "ridge above 0"),
    ],
)
def test_a_regression_with_no_posterior_is_refused(model, words):
    with pytest.raises(InputError, match=words):
        model.posterior()


def test_clients_that_are_weighted_by_their_rows_have_the_pooled_posterior():
    split = LeastSquares(ROWS, RESPONSES, CLASSES, ridge=0.01, weights="rows").posterior()
    pooled = REGRESSIONS["least squares"].posterior()
    assert split.evaluate(MATRIX)[0] == pytest.approx(pooled.evaluate(MATRIX)[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FUNCTIONS, *REGRESSIONS])
@pytest.mark.parametrize("gain", [0.0, 0.5])
def test_the_kernel_and_numpy_take_the_same_steps(name, gain):
    size = 0.1 if name in REGRESSIONS else 0.7
    moves = [
        Move(size, leapfrogs=1, is_taken=False),
        Move(size / 2, leapfrogs=3, metric=1, is_fresh=False),
        Move(size, leapfrogs=1),
        Move(size, metric=1),
        Move(size, leapfrogs=2, metric=1),
    ]
    visits = []
    for compiled, threads in ((False, None), (True, 1), (True, 2)):
        density = density_of(name, compiled=compiled)
        assert (density.program is not None) == compiled
        factors = [np.diag(np.linspace(0.5, 1, density.dim)), np.tri(density.dim) / 2]
        chains = Chains(density, np.full((70, density.dim), 0.5), seed=0, threads=threads)
        visits.append(chains.run(Sweep(moves, factors, gain), spacing=2, saves=2))
    assert 0.05 < visits[0].acceptances.mean() < 0.95
    for in_numpy, on_one_thread, on_two in zip(*visits, strict=True):
        assert on_one_thread == pytest.approx(in_numpy, rel=1e-6, abs=1e-8)
        assert (on_one_thread == on_two).all()
