"""The two sides of a distance on the line: a sample, and another sample or a law."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compare.distances import effective
from compare.distances.draws import Chains, Draws, as_draws, like, scalar_draws, split
from limitcore.adapters import ATOM_ROUNDING, ATOM_SPACING, Inverted
from limitcore.curves import midpoints
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import (
    Distribution,
    Drawn,
    LawLike,
    Simulated,
    SimulatedVector,
    VectorLaw,
    from_scipy,
    is_law,
    principal_axes,
    scalar_law,
)

DrawsOrLaw = ArrayLike | LawLike

_WORTH_A_THREAD = 2**17
_FEW_DIMENSIONS = 8


@dataclass(frozen=True, eq=False)
class Sample:
    values: Array
    """Sorted."""
    effective: float
    """How many independent draws it is worth."""
    levels: Array | None = None
    """If the draws are weighted: the weight of the first 0, 1, …, n of them."""
    error: float = 0.0
    """If a solver made the draws: its error in KS that a coarser solver would not show."""

    @classmethod
    def of(cls, draws: Draws) -> "Sample":
        count = len(draws)
        size = count if draws.chains is None else effective.of_chains(draws.values, draws.chains)
        if draws.weights is None:
            return cls(np.sort(draws.values), size)
        order = np.argsort(draws.values)
        order = order[draws.weights[order] > 0]
        values, weights = draws.values[order], draws.weights[order]
        levels = np.append(0.0, np.cumsum(weights))
        worth = max(effective.of_weights(values, weights) * size / count, 1.0)
        return cls(values, worth, levels / levels[-1])

    @property
    def plain(self) -> bool:
        return self.levels is None and self.effective == len(self.values)

    @cached_property
    def underflow(self) -> float:
        return _underflow(self.values)

    def level(self, ranks: NDArray[np.intp]) -> Array:
        return ranks / len(self.values) if self.levels is None else self.levels[ranks]

    def cdf(self, x: Array) -> Array:
        return self.level(np.searchsorted(self.values, x, side="right"))

    def ppf(self, q: Array) -> Array:
        ranks = np.searchsorted(self.level(np.arange(len(self.values) + 1)), q)
        return self.values[np.clip(ranks - 1, 0, len(self.values) - 1)]

    @cached_property
    def even(self) -> "Sample":
        """With equal weights, for resampling and for pictures."""
        if self.levels is None:
            return self
        count = max(len(self.values), 1024)
        return Sample(self.ppf(midpoints(count)), self.effective)


Side = Sample | Distribution
"""What a sample is compared with."""


class Observed(Drawn):
    """The law of a user's reference draws."""

    def __init__(self, draws: Draws) -> None:
        self._draws, self.sample = draws, Sample.of(draws)
        self.draws, self.coarse, self.weights = self.sample.even.values, None, draws.weights

    def mean(self) -> float:
        return float(self._draws.mean())

    def var(self) -> float:
        return float(self._draws.cov().item())

    def __repr__(self) -> str:
        return f"of {len(self._draws):,} draws, with mean {self.mean():.4g} and sd {self.std():.4g}"


class ObservedVector(SimulatedVector):
    def __init__(self, draws: Draws, rounding: float = 0.0) -> None:
        """An axis is null if its deviation is below this share of the largest."""
        super().__init__(draws.values, draws.mean())
        self._draws, self._rounding = draws, rounding

    def cov(self) -> Array:
        deviations, axes = principal_axes(self._draws.cov(), np.inf)
        factor = axes * deviations * (deviations > self._rounding * deviations.max(initial=0.0))
        return factor @ factor.T

    def parts(self) -> tuple["ObservedVector", "ObservedVector"]:
        """One to choose directions by, and one to compare with along them.

        A sample is too wide along its own leading axes. In a few dimensions that is well within
        its sampling error, and it serves for both.
        """
        few, rest = split(self._draws) if self.dim > _FEW_DIMENSIONS else (None, None)
        if few is None or rest is None or len(few) < 2:
            return self, self
        return ObservedVector(few, self._rounding), ObservedVector(rest, self._rounding)

    @property
    def spans_its_support(self) -> bool:
        """Too few draws lie in a subspace, whatever their law is."""
        rank = len(self.principal[0])
        return len(np.unique(self.draws, axis=0)) > 2 * rank or len(self.draws) > 100 * self.dim

    def _project(self, direction: Array) -> Observed:
        return Observed(like(self._draws, self.draws @ direction))

    def __repr__(self) -> str:
        return f"of {len(self.draws):,} draws in {self.dim} dimensions"


def as_law(name: str, given: object) -> Distribution | VectorLaw:
    """A law as it is, and a sample as its own law."""
    if is_law(law := from_scipy(given)):
        return law
    refuse_other_objects(name, given)
    draws = as_draws(name, given)
    return Observed(draws) if draws.dim == 1 else ObservedVector(draws)


def refuse_other_objects(name: str, other: object) -> None:
    if hasattr(other, "stationary") or hasattr(other, "law"):
        raise InputError(f"{name} is a process, not a law. Pass its .stationary or its .law(t).")
    if hasattr(other, "cdf"):
        raise InputError(f"{name} lacks one of cdf, ppf, mean and var. Pass its cdf alone.")
    if hasattr(other, "pdf") or hasattr(other, "pmf"):
        raise InputError(f"{name} has no cdf and no rvs. Pass a large sample of it instead.")


def reference(other: object) -> tuple[Side, Sample | None]:
    """A law or a `Sample`, and the coarse twin of a simulated law."""
    if not is_law(other := from_scipy(other)):
        refuse_other_objects("other", other)
        return Sample.of(scalar_draws("other", other)), None
    law = scalar_law(other)
    if isinstance(law, Observed):
        return law.sample, None
    if not isinstance(law, Simulated):
        return law, None
    count = len(law.draws)
    coarse = None if law.coarse is None else Sample(law.coarse, count)
    return Sample(law.draws, count, error=law.boundary_mass), coarse


def aligned(values: Array, law: object) -> Array:
    """The draws, with what their format cannot tell apart written as the law has it."""
    if isinstance(law, Drawn):
        return _on_atoms(values, law)
    if isinstance(law, Inverted) and law.period:
        return values - law.period * np.rint((values - law.centre) / law.period)
    if not isinstance(law, Simulated) and (values == 0).any():
        return np.where(np.abs(values) < _underflow(values), 0.0, values)
    return values


def _on_atoms(values: Array, law: Drawn) -> Array:
    """An atom that was only written to another precision would be a full gap in KS."""
    drawn = law.sample.values if isinstance(law, Observed) else law.draws
    mine, theirs = (np.unique(x, return_counts=True) for x in (drawn, values))
    atoms, others = (x[n >= max(2, n.sum() / 1000)] for x, n in (mine, theirs))
    if not (atoms.size and others.size):
        return values
    nearest = atoms[np.abs(others[:, None] - atoms).argmin(axis=1)]
    rounding = np.minimum(ATOM_ROUNDING * np.abs(nearest), ATOM_SPACING * law.std())
    near = np.abs(others - nearest) <= rounding
    place = np.searchsorted(others, values).clip(max=len(others) - 1)
    return np.where(near[place] & (others[place] == values), nearest[place], values)


def _underflow(values: Array) -> float:
    """The size below which a draw may have become 0, in its own precision and before a scaling."""
    sizes = np.abs(values)
    scale = max(float(sizes.max()), 1.0)
    tiny = sizes[(sizes > 0) & (sizes < 1e-20)]
    single = tiny.size and (tiny.astype(np.float32) == tiny).all()
    return (1e-36 if single else 1e-300) * scale


def sides(
    sample: object, other: object, chains: Chains, weights: object
) -> tuple[Sample, Side, Sample | None]:
    """The sample, then the `reference`. Sorting is most of the work, so two go side by side."""
    law = from_scipy(other)

    def mine() -> Sample:
        draws = scalar_draws("sample", sample, chains, weights)
        return Sample.of(like(draws, aligned(draws.values, law)) if is_law(law) else draws)

    large = isinstance(sample, np.ndarray | Draws) and np.size(sample) >= _WORTH_A_THREAD
    if is_law(law) or not large:
        return mine(), *reference(law)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(mine), pool.submit(reference, law)
        return first.result(), *second.result()
