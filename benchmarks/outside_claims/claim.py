"""A claim and its twin, stated through the public functions alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

import compare
import discrete

REPLICAS = 32_768
STEP_SIZES = (0.1, 0.01, 0.001)
POPULATIONS = (10**2, 10**4, 10**6)


@dataclass(frozen=True)
class Claim:
    """`data(seed)` gives runs, or samples by size. They tend to `right`, and not to `wrong`."""

    name: str
    data: Callable
    right: object
    wrong: object
    spoil: Callable = lambda data: data
    """For a twin whose mistake is in the runs, and not in the limit."""
    options: dict = field(default_factory=dict)

    def result(self, data, *, twin, seed):
        data, limit = (self.spoil(data), self.wrong) if twin else (data, self.right)
        function = compare.judge if isinstance(data, Mapping) else compare.check
        return function(data, limit, rng=seed, **self.options)


@dataclass(frozen=True)
class Chain:
    """The four methods that `discrete.simulate` asks for, of a chain with equal steps."""

    first: Callable
    """(size, replicas, rng) to the state."""
    move: Callable
    """(state, size, rng) to the next state."""
    scaled: Callable = lambda state, size: state
    tick: Callable = lambda size: size
    """The time that one step takes."""

    def start(self, size, replicas, rng):
        return self.first(size, replicas, rng)

    def step(self, state, n, size, rng):
        return self.move(state, size, rng)

    def clock(self, n, size):
        return n * self.tick(size)

    def rescale(self, state, n, size):
        x = self.scaled(state, size)
        return np.column_stack(x) if isinstance(x, tuple) else x


def at(*point):
    """A fixed start: an array for one coordinate, and a tuple of arrays for several."""

    def first(size, replicas, rng):
        state = tuple(np.full(replicas, float(x)) for x in point)
        return state if len(point) > 1 else state[0]

    return first


def counts(*shares):
    """The same for whole numbers, as shares of the size."""

    def first(n, replicas, rng):
        state = tuple(np.full(replicas, round(share * n)) for share in shares)
        return state if len(shares) > 1 else state[0]

    return first


def per_head(state, n):
    return np.transpose(state) / n


def over_root(state, h):
    return np.transpose(state) / h**0.5


def slot(n):
    """A time step that vanishes as fast as the fluctuations of a population of n."""
    return 2.5 / n**0.5


def skewed(x, rng):
    """Noise with mean 0 and variance 1 that is not Gaussian."""
    return rng.standard_exponential(np.shape(x)) - 1


@dataclass(frozen=True)
class Runs:
    """A chain on a fixed ladder. It is called with the seed."""

    chain: object
    sizes: tuple
    over: str
    options: dict

    def __call__(self, seed):
        options = {"over": self.over, "sizes": self.sizes, **self.options}
        return discrete.simulate(self.chain, rng=seed, **options)


def runs(chain, sizes=STEP_SIZES, over="step size", **options):
    return Runs(chain, sizes, over, options)


def samples(draw, sizes):
    """`draw(size, rng)` gives `REPLICAS` rescaled draws."""

    def data(seed):
        rng = np.random.default_rng(seed)
        return {size: draw(size, rng) for size in sizes}

    return data
