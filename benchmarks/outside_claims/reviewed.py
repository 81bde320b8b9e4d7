"""Claims that a model wrote in review, before it had read the rule's code or run any of them."""

import numpy as np
from scipy import stats

from benchmarks.outside_claims.claim import (
    POPULATIONS,
    REPLICAS,
    Chain,
    Claim,
    at,
    counts,
    over_root,
    per_head,
    runs,
    samples,
    skewed,
    slot,
)
from compare import Draws
from limits import Jump, JumpDiffusion, OrnsteinUhlenbeck


def drawn(*laws):
    """A random start, with independent coordinates."""

    def first(size, replicas, rng):
        state = tuple(law.rvs(size=replicas, random_state=rng).astype(float) for law in laws)
        return state if len(laws) > 1 else state[0]

    return first


def thermostat(x, h, rng):
    """Sign SGD on 64 readings of 299 + Exp(1) kelvin. It seeks their median, not their mean."""
    above = rng.binomial(64, np.exp(np.minimum(299 - x, 0)))
    return x + h * (above / 32 - 1)


def infection(infected, n, rng):
    """SIS with the contact rate 3, which rests at ⅔."""
    new = rng.binomial(n - infected, 3 * infected / n * slot(n))
    return infected + new - rng.binomial(infected, slot(n))


def oscillator(state, h, rng):
    """Hopf's normal form, which goes round the unit circle in the time 2."""
    x, y = state
    pull, noise = 1 - x * x - y * y, 0.3 * rng.standard_normal((2, len(x)))
    return x + h * (pull * x - np.pi * y + noise[0]), y + h * (pull * y + np.pi * x + noise[1])


def hopf(speed):
    drift = ["(1 - x[0]**2 - x[1]**2)*x[0] - w*x[1]", "(1 - x[0]**2 - x[1]**2)*x[1] + w*x[0]"]
    return JumpDiffusion(drift=drift, parameters={"w": speed})


def secretion(state, h, rng):
    """Millions of cells with a daily rhythm, and a hormone that is measured in thousandths."""
    cells, hormone, t = state
    cells_in, hormone_in = 1 + 0.3 * rng.standard_normal((2, len(t)))
    made = 1e6 * (1 + np.sin(2 * np.pi * t[0])) * cells_in
    return cells + h * (made - cells), hormone + h * (1e-9 * cells * hormone_in - hormone), t + h


def rhythm(clearance):
    drift = ["1e6*(1 + sin(2*pi*t)) - x[0]", "1e-9*x[0] - c*x[1]"]
    return JumpDiffusion(drift=drift, parameters={"c": clearance})


def unequal_units(state, h, rng):
    """SGD on two weights, of the orders 10³ and 10⁻³, whose noises have the correlation 0.8."""
    (x, y), (a, b) = state, skewed(state, rng)
    return x - h * (x + 1e3 * a), y - h * (y + 1e-3 * (0.8 * a + 0.6 * b))


def two_weights(correlation):
    return OrnsteinUhlenbeck(np.eye(2), [[1e6, correlation], [correlation, 1e-6]])


HERDS = [stats.uniform(1, 1), stats.uniform(0.5, 0.5)]


def hunting(state, h, rng):
    """Lotka and Volterra's model, whose limit conserves x + y − log xy."""
    x, y = state
    noise = 0.1 * rng.standard_normal((2, len(x)))
    return x + h * x * (1 - y + noise[0]), y + h * y * (x - 1 + noise[1])


def lotka_volterra(speed):
    return JumpDiffusion(drift=["c*x[0]*(1 - x[1])", "c*x[1]*(x[0] - 1)"], parameters={"c": speed})


def normalised(state, h, rng):
    """A step in the plane, and back to the unit circle."""
    x, y = (each + h**0.5 * rng.standard_normal(len(each)) for each in state)
    length = np.sqrt(x * x + y * y)
    return x / length, y / length


def circle(interpretation):
    return JumpDiffusion(diffusion=[["-x[1]"], ["x[0]"]], interpretation=interpretation)


def basins(h, rng):
    """SGD in a double well, from N(½, 1). It ends in the well on whose side it started."""
    x = rng.normal(0.5, 1, REPLICAS)
    for _ in range(round(6 / h)):
        x += h * (x - x * x * x + rng.uniform(-1, 1, REPLICAS))
    return x


def either(low, high, chance=0.5):
    return stats.rv_discrete(values=([low, high], [1 - chance, chance]))


def refresh(x, h, rng):
    """A lazy sampler of N(0, 1), which draws afresh with the chance h."""
    x, fresh = x.copy(), rng.random(len(x)) < h
    x[fresh] = rng.standard_normal(fresh.sum())
    return x


SPEEDS = [stats.norm(), either(0.1, 1.9)]


def own_speed(state, h, rng):
    """Langevin's algorithm, where each replica keeps the multiple of the step that it drew."""
    x, speed = state
    return x - h * speed * x + np.sqrt(2 * h * speed) * rng.standard_normal(len(x)), speed


def ticks(price, h, rng):
    """A price in whole cents, which goes up twice as often as down."""
    u = rng.random(len(price))
    return np.round(price + 0.01 * (u < 2 * h) - 0.01 * (u > 1 - h), 2)


def molecules(count, n, rng):
    """An exact step of ¼ of immigration and death, with the mean n. It is not rescaled."""
    stay = np.exp(-0.25)
    return rng.binomial(count, stay) + rng.poisson(n * (1 - stay), len(count))


def boundary_test(n, rng):
    """Twice the log likelihood ratio of "the mean is 1" against "above 1", for Exp(1) data."""
    mean = np.maximum(rng.gamma(n, size=REPLICAS) / n, 1)
    return 2 * n * (mean - 1 - np.log(mean))


def chi_bar(x):
    return np.where(x < 0, 0, 0.5 + 0.5 * stats.chi2.cdf(x, 1))


def regimes(n, rng):
    """A sum of exchangeable terms, which all have the scale 1 or all the scale 4."""
    return rng.choice([1, 4], REPLICAS) * (rng.gamma(n, size=REPLICAS) - n) / n**0.5


def kesten(x, h, rng):
    """It tends to dX = −X dt + √(1 + X²) dW, whose stationary law is t₃/√3."""
    noise = rng.standard_normal((2, len(x)))
    return x - h * x + h**0.5 * (x * noise[0] + noise[1])


def studentised(n, rng):
    """Three means of n terms, over one standard error that comes from four further batches."""
    means = (rng.gamma(n, size=(REPLICAS, 7)) - n) / n**0.5
    return means[:, :3] / means[:, 3:].std(axis=1, ddof=1, keepdims=True)


def ito_sum(n, rng):
    """The end S of a Gaussian walk on [0, 1], and Σ S ΔS, which is (S² − Σ ΔS²)/2."""
    end = rng.standard_normal(REPLICAS)
    return np.column_stack([end, (end**2 - (end**2 + rng.chisquare(n - 1, REPLICAS)) / n) / 2])


def parabola(shared):
    """Draws of W₁ and of ∫ W dW, from the same Brownian motion or from two."""
    z, other = np.random.default_rng(1).standard_normal((2, 4 * REPLICAS))
    return np.column_stack([z, ((z if shared else other) ** 2 - 1) / 2])


def posterior(n, rng):
    """Importance sampling of a standardised Gamma(n) posterior, from N(0, 1.5²)."""
    z = rng.normal(0, 1.5, REPLICAS)
    return Draws(z, weights=stats.gamma.pdf(n + n**0.5 * z, n) / stats.norm.pdf(z, 0, 1.5))


def unweighted(ladder):
    return {n: draws.values for n, draws in ladder.items()}


def three_folds(n, rng):
    """The share of hits in three draws without replacement, as printed with four decimals."""
    return np.round(rng.hypergeometric(3 * n // 5, 2 * n // 5, 3, REPLICAS) / 3, 4)


def thirds(chance):
    return stats.rv_discrete(values=(np.arange(4) / 3, stats.binom.pmf(range(4), 3, chance)))


def stable_mean(n, rng):
    """The mean of n skewed 1.5-stable terms, which have the mean 1 and the median 0.283."""
    return 1 + n ** (-1 / 3) * stats.levy_stable.rvs(1.5, 1, size=REPLICAS, random_state=rng)


CLAIMS = [
    Claim(
        "thermostat",
        runs(Chain(at(300), thermostat), times=[1, 2]),
        JumpDiffusion(drift="2*exp(299 - x) - 1"),
        JumpDiffusion(drift="300 - x"),  # As if it sought the mean, and so stayed where it is.
    ),
    Claim(
        "endemic",
        runs(Chain(counts(2 / 3), infection, per_head, slot), POPULATIONS, "horizon", times=[1, 2]),
        JumpDiffusion(drift="3*x*(1 - x) - x"),
        JumpDiffusion(drift="2*x*(1 - x) - x"),
    ),
    Claim(
        "limit-cycle",
        runs(Chain(at(1, 0), oscillator), times=[1, 2]),
        hopf(np.pi),
        hopf(-np.pi),  # The other way round, through the same points at both times.
    ),
    Claim(
        "daily-rhythm",
        runs(Chain(at(0, 0, 0), secretion, lambda state, h: state[:2]), times=[1, 2]),
        rhythm(1),
        rhythm(2),  # Wrong only in the small coordinate.
    ),
    Claim(
        "unequal-units",
        runs(Chain(at(0, 0), unequal_units, over_root), times=[1, 2]),
        two_weights(0.8),
        two_weights(0),
    ),
    Claim(
        "predator-prey",
        runs(Chain(drawn(*HERDS), hunting), times=[1, 2]),
        lotka_volterra(1),
        lotka_volterra(1.25),  # The same orbits.
        options={"x0": HERDS},
    ),
    Claim(
        "circle",
        runs(Chain(at(1, 0), normalised), times=[1, 2]),
        circle("stratonovich"),
        circle("ito"),
    ),
    Claim(
        "basins",
        samples(basins, (0.05, 0.005, 0.0005)),
        either(-1, 1, stats.norm.cdf(0.5)),
        either(-1, 1),  # The wells are equally deep.
    ),
    Claim(
        "refresh",
        runs(Chain(drawn(stats.norm()), refresh), times=[1, 2]),
        JumpDiffusion(jump_rate=1, jump_size="mark - x", jump_marks=stats.norm()),
        OrnsteinUhlenbeck(1, 2),  # The same law, and the same correlation at every lag.
    ),
    Claim(
        "own-speed",
        runs(Chain(drawn(*SPEEDS), own_speed), times=[1, 2]),
        JumpDiffusion(drift=["-x[1]*x[0]", 0], diffusion=["sqrt(2*x[1])", 0]),
        JumpDiffusion(drift=["-x[0]", 0], diffusion=[2**0.5, 0]),  # The mean speed for all.
        options={"x0": SPEEDS},
    ),
    Claim(
        "price-ticks",
        runs(Chain(at(2500), ticks), times=[0.5, 1]),
        JumpDiffusion(jumps=[Jump(rate=2, size=0.01), Jump(rate=1, size=-0.01)]),
        JumpDiffusion(jump_rate=1, jump_size=0.01),  # Only the net rate, with the same mean.
    ),
    Claim(
        "molecules",
        runs(
            Chain(counts(1), molecules, tick=lambda n: 0.25),
            (10**2, 10**6, 10**10),
            "horizon",
            burn_in=4,
        ),
        lambda n: OrnsteinUhlenbeck(1, 2 * n, mean=n),
        lambda n: OrnsteinUhlenbeck(1, n, mean=n),  # Without the noise of the deaths.
    ),
    Claim("chi-bar", samples(boundary_test, POPULATIONS), chi_bar, stats.chi2(1).cdf),
    Claim(
        "regimes",
        samples(regimes, POPULATIONS),
        stats.Mixture([stats.Normal(), stats.Normal(sigma=4)]),
        stats.Normal(sigma=8.5**0.5),  # The same variance.
    ),
    Claim(
        "kesten",
        runs(Chain(at(0), kesten), (0.3, 0.03, 0.003), burn_in=4),
        stats.make_distribution(stats.t)(df=3) / 3**0.5,
        stats.Normal(),  # The same variance.
    ),
    Claim(
        "studentised",
        samples(studentised, POPULATIONS),
        stats.multivariate_t(np.zeros(3), df=3),
        stats.multivariate_normal(np.zeros(3), 3),  # The same covariance.
    ),
    Claim("ito-sum", samples(ito_sum, (10**2, 10**5, 10**8)), parabola(True), parabola(False)),
    Claim(
        "weighted",
        samples(posterior, POPULATIONS),
        stats.Normal(),
        stats.Normal(),
        spoil=unweighted,
    ),
    Claim("thirds", samples(three_folds, (10, 100, 1000)), thirds(0.6), thirds(0.5)),
    Claim("stable-mean", samples(stable_mean, (10**2, 10**5, 10**8)), 1, 0.283),
]
