"""True limit theorems, each with a twin that is 5% to 10% off in one constant.

A model wrote these claims before any of them was run, and without reading the verdict rule. Each
ladder ends close to the true limit, so that only the twin's error is left.
"""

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
    slot,
)
from limits import JumpDiffusion, OrnsteinUhlenbeck


def near(name, data, limit, *, constant, error):
    """Pair `limit(constant)` with a twin whose constant has the given relative error."""
    return Claim(name, data, right=limit(constant), wrong=limit(constant * (1 + error)))


def flat_noise(shape, rng):
    """Draw uniform noise with the mean 0 and the variance 1."""
    return rng.uniform(-(3**0.5), 3**0.5, shape)


def renewals(t, rng):
    """Gaps with the mean 1 and the variance ½ give a count of about N(t, t/2), by Feller.

    The gaps are Erlang, so every second event of a Poisson process is a renewal.
    """
    count = rng.poisson(2 * t, REPLICAS) // 2
    return (count - t) / t**0.5


def sample_correlation(n, rng):
    """The correlation of n normal pairs has the asymptotic standard deviation (1 − ρ²)/√n.

    Here ρ = 0.6, and the draw is exact by Bartlett's decomposition.
    """
    along = 0.6 * np.sqrt(rng.chisquare(n - 1, REPLICAS)) + 0.8 * rng.standard_normal(REPLICAS)
    across = 0.8 * np.sqrt(rng.chisquare(n - 2, REPLICAS))
    return n**0.5 * (along / np.hypot(along, across) - 0.6)


def smallest_gap(n, rng):
    """The least gap that n uniform points leave in [0, 1] has the tail (1 − (n + 1)x)ⁿ.

    So n² times the gap tends to an exponential law with the rate 1.
    """
    return n**2 * rng.beta(1, n, REPLICAS) / (n + 1)


def weakest_link(n, rng):
    """Gamma(3) strengths have P(X < x) ~ x³/6, so the least of n tends to Weibull's law."""
    weakest = stats.gamma.ppf(rng.beta(1, n, REPLICAS), 3)
    return weakest * (n / 6) ** (1 / 3)


def recaptures(n, rng):
    """Two random subsets of 2√n items out of n share about Poisson(4) items."""
    marked = round(2 * n**0.5)
    return rng.hypergeometric(marked, n - marked, marked, REPLICAS)


def local_power(n, rng):
    """Student's statistic tends to N(1, 1) when the true mean is 1/√n standard deviations."""
    mean = rng.normal(1, 1, REPLICAS)
    variance = rng.chisquare(n - 1, REPLICAS) / (n - 1)
    return mean / np.sqrt(variance)


def ehrenfest(left, n, rng):
    """Each of n balls changes urn at the rate 1, and this is an exact step of ⅛.

    The count has the variance n/4 and the correlation exp(−2t), so its limit is OU(2, 1).
    """
    moved = -np.expm1(-0.25) / 2
    return left - rng.binomial(left, moved) + rng.binomial(int(n) - left, moved)


EHRENFEST = Chain(
    first=lambda n, replicas, rng: rng.binomial(int(n), 0.5, replicas),
    move=ehrenfest,
    scaled=lambda left, n: (left - n / 2) / n**0.5,
    tick=lambda n: 0.125,
)


def least_mean_squares(error, h, rng):
    """With inputs and noise of variance 1, the error of the filter over √h tends to OU(1, 1)."""
    signal, noise = flat_noise((2, len(error)), rng)
    return error + h * signal * (noise - signal * error)


def smoothing(state, h, rng):
    """Smooth a moving average of two unit noises, whose long-run variance is (1 + ½)².

    The smoothed level over √h tends to OU(1, 2.25).
    """
    level, previous = state
    noise = flat_noise(len(level), rng)
    observation = noise + 0.5 * previous
    return level + h * (observation - level), noise


def descent_ascent(state, h, rng):
    """Descend in x and ascend in y on x²/2 + 2xy − y²/2, with unit noise in each gradient."""
    x, y = state
    noise = flat_noise((2, len(x)), rng)
    next_x = x - h * (x + 2 * y + noise[0])
    next_y = y + h * (2 * x - y + noise[1])
    return next_x, next_y


def saddle(coupling):
    return OrnsteinUhlenbeck([[1, coupling], [-coupling, 1]], np.eye(2))


EIGENVALUES = np.array([2, 1, 0.5])


def oja(w, h, rng):
    """Oja's rule seeks the first principal axis of data with the variances λ.

    Linearised at that axis, the other coordinates over √h are independent OU(λ₁ − λᵢ, λ₁λᵢ).
    """
    data = np.sqrt(EIGENVALUES)[:, None] * flat_noise(w.shape, rng)
    output = (data * w).sum(axis=0)
    return w + h * output * (data - output * w)


def first_axis(h, replicas, rng):
    return np.array(at(1, 0, 0)(h, replicas, rng))


def minor_axes(gap):
    return OrnsteinUhlenbeck(np.diag([gap, 1.5]), np.diag([2, 1]))


SPRINGS = np.array([[1.5, -0.5, 0], [-0.5, 1.5, -0.5], [0, -0.5, 1.5]])


def beads(x, h, rng):
    """Three beads on springs take Langevin steps with uniform kicks, at the temperature 1."""
    return x - h * SPRINGS @ x + (2 * h) ** 0.5 * flat_noise(x.shape, rng)


def beads_at_rest(h, replicas, rng):
    return np.zeros((3, replicas))


def binomial_tree(price, n, rng):
    """Take n/4 of the n yearly moves of Cox, Ross and Rubinstein's tree.

    It tends to geometric Brownian motion with the drift 0.05 and the volatility 0.4.
    """
    move = 0.4 / n**0.5
    up = (np.exp(0.05 / n) - np.exp(-move)) / (2 * np.sinh(move))
    periods = int(n) // 4
    ups = rng.binomial(periods, up, len(price))
    return price * np.exp(move * (2 * ups - periods))


def black_scholes(volatility):
    return JumpDiffusion(drift="0.05*x", diffusion="s*x", parameters={"s": volatility})


def garch(variance, h, rng):
    """GARCH(1, 1) tends to dV = (1 − V) dt + ½ V dW, by Nelson's theorem.

    The square of a uniform innovation has the variance 0.8.
    """
    surprise = (flat_noise(len(variance), rng) ** 2 - 1) / 0.8**0.5
    return variance + h * (1 - variance) + 0.5 * h**0.5 * variance * surprise


def nelson(reversion):
    return JumpDiffusion(drift="k*(1 - x)", diffusion="0.5*x", parameters={"k": reversion})


def insurer(surplus, h, rng):
    """Premiums come with small fluctuations, and an exponential claim with the chance 2h.

    The limit is Cramér and Lundberg's risk process, perturbed by a Brownian motion.
    """
    surplus = surplus + 1.2 * h + 0.5 * h**0.5 * flat_noise(len(surplus), rng)
    claimed = rng.random(len(surplus)) < 2 * h
    surplus[claimed] -= rng.exponential(0.5, claimed.sum())
    return surplus


def risk_process(rate):
    return JumpDiffusion(
        drift=1.2,
        diffusion=0.5,
        jump_rate=rate,
        jump_size="-mark",
        jump_marks=stats.expon(scale=0.5),
    )


def phase_lock(phase, h, rng):
    """A digital phase-locked loop tends to Adler's equation, dθ = (½ − sin θ) dt + 0.7 dW."""
    return phase + h * (0.5 - np.sin(phase)) + 0.7 * h**0.5 * flat_noise(len(phase), rng)


def adler(variance):
    return JumpDiffusion(drift="0.5 - sin(x)", diffusion=variance**0.5)


def fluid(move, *start):
    """Run a population model whose shares tend to an ODE, by Kurtz's theorem."""
    return runs(Chain(counts(*start), move, per_head, slot), POPULATIONS, "horizon", times=[1, 2])


def enzyme(substrate, n, rng):
    """Each molecule is converted at the rate 1/(½ + x), where x is the concentration."""
    rate = 1 / (0.5 + substrate / n)
    return rng.binomial(substrate, np.exp(-rate * slot(n)))


def michaelis_menten(half_saturation):
    return JumpDiffusion(drift="-x/(k + x)", parameters={"k": half_saturation})


def coagulation(clusters, n, rng):
    """Each pair of clusters merges at the rate 1/n, so their density has x′ = −x²/2."""
    rate = (clusters - 1) / (2 * n)
    return clusters - rng.binomial(clusters, rate * slot(n))


def smoluchowski(kernel):
    return JumpDiffusion(drift="-k*x**2/2", parameters={"k": kernel})


def duel(state, n, rng):
    """Each blue unit removes red ones at the rate 0.4, and each red unit blue ones at 0.25."""
    red, blue = state
    red_losses = rng.poisson(0.4 * blue * slot(n))
    blue_losses = rng.poisson(0.25 * red * slot(n))
    return np.maximum(red - red_losses, 0), np.maximum(blue - blue_losses, 0)


def lanchester(firepower):
    return JumpDiffusion(drift=["-a*x[1]", "-0.25*x[0]"], parameters={"a": firepower})


def two_layers(state, h, rng):
    """SGD on (uv − 1)²/2 with noisy labels tends to the gradient flow."""
    u, v = state
    residual = u * v - 1 + 0.1 * flat_noise(len(u), rng)
    return u - h * residual * v, v - h * residual * u


def gradient_flow(speed):
    drift = ["c*(1 - x[0]*x[1])*x[1]", "c*(1 - x[0]*x[1])*x[0]"]
    return JumpDiffusion(drift=drift, parameters={"c": speed})


# The sizes of the errors are evenly spaced from 5% to 10%, and each kind of limit spans that range.
CLAIMS = [
    near(
        "renewal-count",
        samples(renewals, POPULATIONS),
        lambda variance: stats.norm(0, variance**0.5),
        constant=0.5,
        error=0.0868,
    ),
    near(
        "sample-correlation",
        samples(sample_correlation, POPULATIONS),
        lambda deviation: stats.norm(0, deviation),
        constant=0.64,
        error=0.05,
    ),
    near(
        "smallest-gap",
        samples(smallest_gap, (10, 100, 1000, 10_000)),
        lambda rate: stats.expon(scale=1 / rate),
        constant=1,
        error=-0.0684,
    ),
    near(
        "weakest-link",
        samples(weakest_link, (10**3, 10**6, 10**9)),
        stats.weibull_min,
        constant=3,
        error=-0.0789,
    ),
    near(
        "recaptures",
        samples(recaptures, POPULATIONS),
        stats.poisson,
        constant=4,
        error=0.0605,
    ),
    near(
        "local-power",
        samples(local_power, (10, 100, 1000)),
        lambda mean: stats.norm(mean, 1),
        constant=1,
        error=-0.0947,
    ),
    near(
        "ehrenfest",
        runs(EHRENFEST, POPULATIONS, "horizon", times=[0.5, 1], lag=0.25),
        lambda speed: OrnsteinUhlenbeck(2 * speed, speed),
        constant=1,
        error=0.0921,
    ),
    near(
        "least-mean-squares",
        runs(Chain(at(0), least_mean_squares, over_root), burn_in=3),
        lambda reversion: OrnsteinUhlenbeck(reversion, 1),
        constant=1,
        error=-0.0737,
    ),
    near(
        "smoothing",
        runs(Chain(at(0, 0), smoothing, lambda state, h: state[0] / h**0.5), burn_in=3),
        lambda variance: OrnsteinUhlenbeck(1, variance),
        constant=2.25,
        error=-0.0632,
    ),
    near(
        "descent-ascent",
        runs(Chain(at(0, 0), descent_ascent, over_root), times=[1, 2], lag=0.25),
        saddle,
        constant=2,
        error=0.0816,
    ),
    near(
        "oja",
        runs(Chain(first_axis, oja, lambda w, h: over_root(w[1:], h)), times=[1, 2]),
        minor_axes,
        constant=1,
        error=-0.1,
    ),
    near(
        "beads",
        runs(Chain(beads_at_rest, beads, lambda x, h: x.T), times=[1, 2], lag=0.25),
        lambda temperature: OrnsteinUhlenbeck(SPRINGS, 2 * temperature * np.eye(3)),
        constant=1,
        error=0.0553,
    ),
    near(
        "binomial-tree",
        runs(Chain(at(1), binomial_tree, tick=lambda n: 0.25), POPULATIONS, "horizon"),
        black_scholes,
        constant=0.4,
        error=-0.0579,
    ),
    near(
        "garch",
        runs(Chain(at(2), garch), times=[1, 2]),
        nelson,
        constant=1,
        error=0.0711,
    ),
    near(
        "insurer",
        runs(Chain(at(3), insurer), times=[1, 2]),
        risk_process,
        constant=2,
        error=-0.0842,
    ),
    near(
        "phase-lock",
        runs(Chain(at(0), phase_lock), times=[1, 2]),
        adler,
        constant=0.49,
        error=0.0974,
    ),
    near("enzyme", fluid(enzyme, 1), michaelis_menten, constant=0.5, error=-0.0895),
    near("coagulation", fluid(coagulation, 1), smoluchowski, constant=1, error=-0.0526),
    near("duel", fluid(duel, 1, 1), lanchester, constant=0.4, error=0.0763),
    near(
        "two-layers",
        runs(Chain(at(0.5, 0.1), two_layers), (0.05, 0.005, 0.0005), times=[1, 2]),
        gradient_flow,
        constant=1,
        error=0.0658,
    ),
]
