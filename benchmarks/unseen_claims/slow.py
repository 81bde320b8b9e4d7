"""True limit theorems that are approached slowly, or not monotonically.

A model wrote these claims before any of them was run, and without reading the verdict rule. Each
is right and has no wrong twin. Many are still far from their limit at the last size.
"""

import numpy as np
from scipy import signal, special, stats

from benchmarks.outside_claims.claim import REPLICAS, Chain, Claim, at, over_root, runs, samples
from limits import JumpDiffusion, OrnsteinUhlenbeck


def normal_maximum(n, rng):
    """The largest of n normal variables tends to Gumbel's law, with Cramér's constants.

    The error is of the order (log log n)²/log n.
    """
    largest = stats.norm.isf(rng.beta(1, n, REPLICAS))
    scale = np.sqrt(2 * np.log(n))
    centre = scale - np.log(4 * np.pi * np.log(n)) / (2 * scale)
    return scale * (largest - centre)


def permutation_cycles(n, rng):
    """A random permutation has about N(log n, log n) cycles, by Goncharov's theorem.

    The cycle through any given element has a uniform length, so cycles are removed one by one.
    """
    left = np.full(REPLICAS, n)
    cycles = np.zeros(REPLICAS)
    while left.any():
        cycles += left > 0
        left = rng.integers(np.maximum(left, 1))
    return (cycles - np.log(n)) / np.sqrt(np.log(n))


def primes_up_to(bound):
    """List the primes by the sieve of Eratosthenes."""
    is_prime = np.ones(bound + 1, dtype=bool)
    is_prime[:2] = False
    for factor in range(2, int(bound**0.5) + 1):
        is_prime[factor * factor :: factor] = False
    return np.flatnonzero(is_prime)


def prime_factors(n, rng):
    """An integer up to n has about N(log log n, log log n) prime factors, by Erdős and Kac."""
    rest = rng.integers(1, n + 1, REPLICAS)
    factors = np.zeros(REPLICAS)
    for prime in primes_up_to(int(n**0.5) + 1):
        divisible = np.flatnonzero(rest % prime == 0)
        factors[divisible] += 1
        while len(divisible):
            rest[divisible] //= prime
            divisible = divisible[rest[divisible] % prime == 0]
    factors += rest > 1  # At most one prime factor exceeds √n.
    centre = np.log(np.log(n))
    return (factors - centre) / np.sqrt(centre)


def borderline_sum(n, rng):
    """Symmetric terms with P(|X| > x) = 1/x² have no variance, but their sum is still normal.

    The second moment truncated at x is 2 log x, so the Lévy–Feller scale is √(n log n).
    """
    total = np.zeros(REPLICAS)
    for _ in range(n):
        u = rng.uniform(-1, 1, REPLICAS)
        total += np.sign(u) / np.sqrt(np.abs(u))
    return total / np.sqrt(n * np.log(n))


def ginibre_radius(n, rng):
    """The spectral radius of a complex Gaussian matrix tends to Gumbel's law, by Rider's theorem.

    By Kostlan's theorem, the squared moduli of the eigenvalues are independent Gamma(k) variables
    for k = 1, …, n. Those with k below n − 10√n are too small to matter.
    """
    shapes = np.arange(max(1, int(n - 10 * n**0.5)), n + 1)
    squares = n + n**0.5 * np.linspace(0, 8, 400)
    cdf = [special.gammainc(shapes, square).prod() for square in squares]
    radius = np.sqrt(np.interp(rng.random(REPLICAS), cdf, squares) / n)
    gamma = np.log(n / (2 * np.pi)) - 2 * np.log(np.log(n))
    return np.sqrt(4 * n * gamma) * (radius - 1) - gamma


MEAN_DEGREE = 1.2
GIANT = 1 + special.lambertw(-MEAN_DEGREE * np.exp(-MEAN_DEGREE)).real / MEAN_DEGREE


def cluster_share(n, rng):
    """A vertex of G(n, c/n) is in the giant component with the chance ρ = 1 − exp(−cρ).

    By Erdős and Rényi's theorem, its component then holds the share ρ, and otherwise the share 0.
    """
    unseen = np.full(REPLICAS, n - 1)
    frontier = np.ones(REPLICAS, dtype=int)
    while frontier.any():
        reached = -np.expm1(frontier * np.log1p(-MEAN_DEGREE / n))
        frontier = rng.binomial(unseen, reached)
        unseen -= frontier
    return 1 - unseen / n


def reciprocal_series(series):
    """Invert a power series that starts with 1, by Newton's iteration."""
    inverse = np.ones(1)
    while len(inverse) < len(series):
        length = min(2 * len(inverse), len(series))
        correction = -signal.fftconvolve(series[:length], inverse)[:length]
        correction[0] += 2
        inverse = signal.fftconvolve(inverse, correction)[:length]
    return inverse


def planar_returns(n, rng):
    """A walk on Z² returns about Exp(1) · log(n)/π times in n steps, by Erdős and Taylor.

    The law of the time between returns comes from the renewal equation, in units of two steps.
    """
    pairs = np.arange(1, n // 2 + 1)
    at_origin = np.cumprod(1 - 0.5 / pairs) ** 2
    first_return = -reciprocal_series(np.append(1, at_origin))[1:]
    cdf = np.cumsum(first_return)
    elapsed = np.zeros(REPLICAS, dtype=int)
    returns = np.zeros(REPLICAS)
    while elapsed.min() <= len(pairs):
        elapsed += 1 + np.searchsorted(cdf, rng.random(REPLICAS))
        returns += elapsed <= len(pairs)
    return np.pi * returns / np.log(n)


def kernel_density(n, rng):
    """A box kernel estimate with the half-width n^(−1/3) is normal about the density, by Parzen.

    The density is 0.95 N(0, 1) + 0.05 N(0, 0.05²), and is estimated at 0. The standardised bias
    grows until the kernel resolves the narrow peak, and then falls as n^(−1/3).
    """
    weights = np.array([0.95, 0.05])
    components = stats.norm(scale=[1, 0.05])
    width = n ** (-1 / 3)
    inside = weights @ (2 * components.cdf(width) - 1)
    density = weights @ components.pdf(0)
    estimate = rng.binomial(n, inside, REPLICAS) / (2 * n * width)
    return (estimate - density) * np.sqrt(2 * n * width / density)


def long_services(idle, rng):
    """The wait in M/G/1, times 1 − ρ, tends to an exponential law, by Kingman's theorem.

    Services have P(S > x) = (1 + x)^(−2.3), so the error is of the order (1 − ρ)^0.3. The wait is
    a geometric sum of residual services, which have the tail (1 + x)^(−1.3) and the mean 1/0.3.
    """
    terms = rng.geometric(idle, REPLICAS) - 1
    waits = np.array([rng.pareto(1.3, count).sum() for count in terms])
    return idle * waits


def hodges(n, rng):
    """Hodges' estimator sets a sample mean below n^(−1/4) to 0.

    At the true mean 0.1 it is asymptotically the sample mean, but its error first grows as √n.
    """
    mean = rng.normal(0.1, n**-0.5, REPLICAS)
    estimate = np.where(np.abs(mean) < n**-0.25, 0, mean)
    return n**0.5 * (estimate - 0.1)


class Elephant:
    """Each step repeats a random earlier one with the chance (1 + a)/2, and else reverses it.

    For a < ½, Sₙ/√n tends to OU(½ − a, 1) on the clock log n, by Baur and Bertoin's theorem. Here
    a = 0.35, so the first step, which is to the right, is forgotten as n^(−0.15).
    """

    def start(self, size, replicas, rng):
        return np.ones(replicas)

    def step(self, position, n, size, rng):
        right = rng.uniform(-1, 1, len(position)) < 0.35 * position / n
        return position + 2.0 * right - 1

    def clock(self, n, size):
        return np.log(n + 1)

    def rescale(self, position, n, size):
        return position / (n + 1) ** 0.5


def flat_noise(x, rng):
    """Draw uniform noise with the mean 0 and the variance 1."""
    return rng.uniform(-(3**0.5), 3**0.5, np.shape(x))


class FallingSteps:
    """SGD on x²/2 with the steps γ = 0.3 n^(−0.85) has x/√γ tend to OU(1, 1) on the clock Σγ.

    This is Fabian's and Pelletier's theorem. The rescaling weakens the pull by 1.4 n^(−0.15).
    """

    def gain(self, n):
        return 0.3 * max(n, 1) ** -0.85

    def start(self, size, replicas, rng):
        return np.ones(replicas)

    def step(self, x, n, size, rng):
        return x - self.gain(n) * (x + flat_noise(x, rng))

    def clock(self, n, size):
        return 0.3 * n**0.15 / 0.15

    def rescale(self, x, n, size):
        return x / self.gain(n) ** 0.5


def kiefer_wolfowitz(x, h, rng):
    """Descend eˣ − x by central differences of noisy values, with the half-width c = h^0.2.

    The noise of a difference has the variance 1/(2c²), so cx/√h tends to OU(1, ½). On that scale
    the bias of the differences is c³/(6√h) = h^0.1/6.
    """
    width = h**0.2
    slope = np.exp(x) * np.sinh(width) / width - 1
    noise = rng.standard_normal(len(x)) / (2**0.5 * width)
    return x - h * (slope + noise)


def two_time_scales(state, h, rng):
    """A fast iterate with the step h^0.8 tracks the gradient, and a slow one follows it.

    By Konda and Tsitsiklis's theorem, the slow one has plain SGD's limit. The lag is h^0.2.
    """
    x, tracker = state
    tracker = tracker + h**0.8 * (x + flat_noise(x, rng) - tracker)
    return x - h * tracker, tracker


COUPLING = 0.98


def curie_weiss(magnetisation, n, rng):
    """Redraw all n spins at once, just above the critical temperature.

    By the central limit theorem, √n m tends to the chain X′ = βX + N(0, 1). That is an OU process
    seen at intervals of −log β. The cubic term of tanh matters until n is far above (1 − β)⁻².
    """
    up = rng.binomial(int(n), (1 + np.tanh(COUPLING * magnetisation)) / 2)
    return 2 * up / n - 1


def rare_gradients(x, h, rng):
    """One example in 500 carries all of the noise, whose variance is 1.

    The usual limit OU(1, 1) holds for x/√h, but only once h is far below 1/500.
    """
    chance = 0.002
    rare = rng.random(len(x)) < chance
    noise = (rare - chance) / np.sqrt(chance * (1 - chance))
    return x - h * (x + noise)


def rumour(informed, n, rng):
    """Each round, everyone who has not heard the rumour asks one random person.

    The number who know grows as W 2ᵏ until it is of the order n, by the Kesten–Stigum theorem. So
    its logarithm to the base n tends to t, for t = k/log₂ n < 1. The error is log W/log n.
    """
    return informed + rng.binomial(int(n) - informed, informed / n)


def one_informed(n, replicas, rng):
    return np.ones(replicas, dtype=np.int64)


def rounded_sgd(x, h, rng):
    """SGD is rounded at random, without bias, to a grid with the spacing δ = √h.

    A step is ±δ with the chance h|g|/δ, so x/√δ tends to OU(1, E|g|), where g is N(0, 1) at the
    optimum. On that scale the grid has the spacing h^¼.
    """
    spacing = h**0.5
    gradient = x + rng.standard_normal(len(x))
    cells = np.floor(-h * gradient / spacing + rng.random(len(x)))
    return x + spacing * cells


def fading_ridge(x, h, rng):
    """SGD has a lopsided loss, and a ridge of the strength h^0.65 that pulls towards −0.2.

    The curvature at 0 is 1, so x/√h tends to OU(1, 1). The loss shifts its mean by about 0.75 √h
    and the ridge by about −0.2 h^0.15, so the bias changes sign.
    """
    gradient = -np.expm1(-3 * x) / 3
    ridge = h**0.65 * (x + 0.2)
    return x - h * (gradient + ridge + flat_noise(x, rng))


class CriticalGraph:
    """The breadth-first walk of G(n, 1/n) tends to W(t) − t²/2, by Aldous's theorem.

    Time is in units of n^⅔ vertices, and height in units of n^⅓.
    """

    def start(self, size, replicas, rng):
        walk = np.zeros(replicas, dtype=int)
        queue = np.zeros(replicas, dtype=int)
        return walk, queue

    def step(self, state, n, size, rng):
        walk, queue = state
        queue = np.maximum(queue - 1, 0)  # With an empty queue, a new component begins.
        children = rng.binomial(int(size) - n - queue, 1 / size)
        return walk + children - 1, queue + children

    def clock(self, n, size):
        return n / np.cbrt(size) ** 2

    def rescale(self, state, n, size):
        return state[0] / np.cbrt(size)


SPINS = Chain(at(0), curie_weiss, lambda m, n: n**0.5 * m, lambda n: -np.log(COUPLING))
RUMOUR = Chain(one_informed, rumour, lambda k, n: np.log(k) / np.log(n), lambda n: 1 / np.log2(n))

CLAIMS = [
    Claim(
        "normal-maximum",
        samples(normal_maximum, (10**2, 10**4, 10**6, 10**8)),
        right=stats.gumbel_r(),
        wrong=None,
    ),
    Claim(
        "permutation-cycles",
        samples(permutation_cycles, (10**2, 10**4, 10**6, 10**8)),
        right=stats.norm(),
        wrong=None,
    ),
    Claim(
        "prime-factors",
        samples(prime_factors, (10**3, 10**5, 10**7, 10**9)),
        right=stats.norm(),
        wrong=None,
    ),
    Claim(
        "borderline-sum",
        samples(borderline_sum, (10, 100, 1000, 10_000)),
        right=stats.norm(),
        wrong=None,
    ),
    Claim(
        "ginibre-radius",
        samples(ginibre_radius, (10**3, 10**4, 10**5, 10**6)),
        right=stats.gumbel_r(),
        wrong=None,
    ),
    Claim(
        "cluster-share",
        samples(cluster_share, (10**2, 10**3, 10**4)),
        right=stats.rv_discrete(values=([0, GIANT], [1 - GIANT, GIANT])),
        wrong=None,
    ),
    Claim(
        "planar-returns",
        samples(planar_returns, (10**2, 10**4, 10**6)),
        right=stats.expon(),
        wrong=None,
    ),
    Claim(
        "kernel-density",
        samples(kernel_density, (10**2, 10**3, 10**4, 10**5)),
        right=stats.norm(),
        wrong=None,
    ),
    Claim(
        "long-services",
        samples(long_services, (0.1, 0.01, 0.001)),
        right=stats.expon(scale=1 / 0.3),
        wrong=None,
        options={"parameter": "1 − ρ"},
    ),
    Claim(
        "hodges",
        samples(hodges, (10**2, 10**3, 10**4, 10**5)),
        right=stats.norm(),
        wrong=None,
    ),
    Claim(
        "elephant-walk",
        runs(Elephant(), (100, 1000, 10_000), "steps", lag=1),
        right=OrnsteinUhlenbeck(0.15, 1),
        wrong=None,
    ),
    Claim(
        "falling-steps",
        runs(FallingSteps(), (100, 1000, 10_000), "steps"),
        right=OrnsteinUhlenbeck(1, 1),
        wrong=None,
    ),
    Claim(
        "kiefer-wolfowitz",
        runs(Chain(at(0), kiefer_wolfowitz, lambda x, h: x / h**0.3), times=[1, 2]),
        right=OrnsteinUhlenbeck(1, 0.5),
        wrong=None,
    ),
    Claim(
        "two-time-scales",
        runs(Chain(at(0, 0), two_time_scales, lambda state, h: state[0] / h**0.5), burn_in=4),
        right=OrnsteinUhlenbeck(1, 1),
        wrong=None,
    ),
    Claim(
        "curie-weiss",
        runs(SPINS, (64, 256, 1024, 4096), "dimension", burn_in=4),
        right=OrnsteinUhlenbeck(1, 2 / (1 - COUPLING**2)),
        wrong=None,
    ),
    Claim(
        "rare-gradients",
        runs(Chain(at(0), rare_gradients, over_root), (0.05, 0.005, 0.0005), times=[1, 2]),
        right=OrnsteinUhlenbeck(1, 1),
        wrong=None,
    ),
    Claim(
        "rumour",
        runs(RUMOUR, (2**10, 2**20, 2**30), "horizon", times=[0.4, 0.8], lag=0.2),
        right=JumpDiffusion(drift=1),
        wrong=None,
    ),
    Claim(
        "rounded-sgd",
        runs(Chain(at(0), rounded_sgd, lambda x, h: x / h**0.25), times=[1, 2]),
        right=OrnsteinUhlenbeck(1, (2 / np.pi) ** 0.5),
        wrong=None,
    ),
    Claim(
        "fading-ridge",
        runs(Chain(at(0), fading_ridge, over_root), burn_in=4),
        right=OrnsteinUhlenbeck(1, 1),
        wrong=None,
    ),
    Claim(
        "critical-graph",
        runs(CriticalGraph(), (6**3, 14**3, 30**3), "horizon", times=[1, 2]),
        right=JumpDiffusion(drift="-t", diffusion=1),
        wrong=None,
    ),
]
