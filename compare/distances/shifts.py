"""Evidence that a law has changed, from the same replicas before and after.

Each *score* is a function of one replica's state, with values in [−1, 1]. It is built from a
reference sample that the test does not use again. If the law is unchanged, the halved changes d of
a score are independent, lie in [−1, 1] and have mean 0, however the two states depend on each
other. For 0 ≤ λ < 1 and ψ(λ) = −log(1 − λ) − λ, exp(λd − ψ(λ)d²) is at most 1 + λd. So

    exp(λ Σd − ψ(λ) Σd²)

is a positive supermartingale in the number of replicas. So is any average of these over λ, signs
and scores. By Ville's inequality, the chance that the average ever reaches 1/α is at most α.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, ndtri

from limitcore.inputs import Array

BLOCK = 128
"""Dependence is sought within blocks of so many coordinates, to keep the cost linear in dim."""
ENERGY = "the mean of z² over the coordinates"
"""It stands in for minus the log density, which an error in accepting proposals moves most."""
_BETS = 0.75 / 2.0 ** np.arange(6)
"""The λ. The best is near 5/√Σd², which these cover up to about 250,000 replicas."""
_ROUNDING = 256
"""Values that are within so many roundings of each other are tied, as a lattice's points are."""
_MEASURES = (
    "mean rank",
    "mean of |2 × rank − 1|",
    "share in the outer 2%",
    "share beyond all reference draws",
)


class Shift(NamedTuple):
    """How the mean of one score changed."""

    statistic: str
    measure: str
    before: float
    after: float
    z: float
    log_evidence: float


@dataclass(frozen=True)
class Sums:
    """Of some scores over the replicas: their values before and after, and d²."""

    before: Array
    after: Array
    squares: Array
    replicas: int

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.before + other.before,
            self.after + other.after,
            self.squares + other.squares,
            self.replicas + other.replicas,
        )

    @property
    def z(self) -> Array:
        return (self.after - self.before) / 2 / np.sqrt(np.maximum(self.squares, 1e-6))

    @property
    def log_evidence(self) -> Array:
        total, cost = (self.after - self.before) / 2, -np.log1p(-_BETS) - _BETS
        gain, loss = np.outer(_BETS, total), np.outer(cost, self.squares)
        return logsumexp(np.concatenate([gain - loss, -gain - loss]), axis=0, b=0.5 / len(_BETS))


class Ranks:
    """Places each column's values among those of a reference, from −1 below all to 1 above all."""

    def __init__(self, reference: Array, precision: float, slack: float = 0.0) -> None:
        self.sorted, self.relative = np.sort(reference.T), _ROUNDING * precision
        sizes = [np.median(np.abs(row[row != 0])) if row.any() else 0.0 for row in self.sorted]
        self.slack = slack + self.relative * np.array(sizes)

    def __call__(self, values: Array) -> Array:
        places = np.empty(values.shape[::-1])
        for place, row, x, slack in zip(places, self.sorted, values.T, self.slack, strict=True):
            order = np.argsort(x)  # Sorted keys are found several times as fast.
            x = x[order]
            width = slack + self.relative * np.abs(x)
            place[order] = row.searchsorted(x - width) + row.searchsorted(x + width, "right")
        return places.T / self.sorted.shape[1] - 1


class Columns(NamedTuple):
    """Named statistics of each replica, and their ranks."""

    names: Sequence[str]
    values: Array
    ranks: Array

    def scores(self) -> Array:
        """One for each of `_MEASURES` and each column."""
        far = np.abs(self.ranks)
        return np.hstack([self.ranks, 2 * far - 1, 2.0 * (far > 0.98) - 1, 2.0 * (far == 1) - 1])


class Statistics:
    """The statistics of a state, in groups. Ranks make them free of scale and of heavy tails."""

    def __init__(self, reference: Array, own: Mapping[str, Array], precision: float) -> None:
        self.centre, spread = reference.mean(axis=0), reference.std(axis=0)
        rounding = _ROUNDING * precision * np.abs(self.centre)
        self.spread = np.where(spread > rounding, spread, np.inf)
        standard, dim = (reference - self.centre) / self.spread, reference.shape[1]
        self.blocks = [slice(i, min(i + BLOCK, dim)) for i in range(0, dim - 1, BLOCK)]
        self.axes = [
            np.linalg.eigh(standard[:, part].T @ standard[:, part])[1][:, ::-1]
            for part in self.blocks
        ]
        # Along an axis that a constraint holds still, the spread is rounding error alone.
        slack = precision**0.5 + float((rounding / self.spread).max())
        self.precision, self.slacks = precision, {"pooled": precision**0.5, "axes": slack}
        self.ranks: dict[str, Ranks] = {}
        self(reference, own)

    def __call__(self, x: Array, own: Mapping[str, Array]) -> dict[str, Columns]:
        named = {f"x[{i}]": column for i, column in enumerate(x.T)}
        groups = {"coordinates": self._ranked("coordinates", named)}
        if self.blocks:
            groups["axes"] = self._ranked("axes", dict(self._along_axes(x)))
            z, w = (self._normal(groups[name].ranks) for name in ("coordinates", "axes"))
            pooled = {
                ENERGY: (z * z).mean(axis=1),
                "the mean of z over the coordinates": z.mean(axis=1),
                "the mean of |z| over the coordinates": np.abs(z).mean(axis=1),
                "the mean of z³ over the coordinates": (z * z * z).mean(axis=1),
                "the largest |z| of a coordinate": np.abs(z).max(axis=1),
                "the mean of z[i] z[i + 1]": (z[:, 1:] * z[:, :-1]).mean(axis=1),
                "the mean of z² over the principal axes": (w * w).mean(axis=1),
            }
            groups["pooled"] = self._ranked("pooled", pooled)
        return groups | ({"own": self._ranked("own", own)} if own else {})

    def _ranked(self, group: str, named: Mapping[str, Array]) -> Columns:
        """The first state to be seen is the reference."""
        values = np.array(list(named.values())).T
        if group not in self.ranks:
            self.ranks[group] = Ranks(values, self.precision, self.slacks.get(group, 0.0))
        return Columns(list(named), values, self.ranks[group](values))

    def _along_axes(self, x: Array) -> Iterator[tuple[str, Array]]:
        standard = (x - self.centre) / self.spread
        for part, axes in zip(self.blocks, self.axes, strict=True):
            of = f" of x[{part.start}:{part.stop}]" if len(self.blocks) > 1 else ""
            for k, column in enumerate(axes.T @ standard[:, part].T, 1):
                yield f"principal axis {k}{of}", column

    def _normal(self, ranks: Array) -> Array:
        """Normal scores: what the values would be if each column's law were N(0, 1)."""
        count = self.ranks["coordinates"].sorted.shape[1]
        return ndtri((1 + ranks * count / (count + 1)) / 2)


class Changes:
    """The changes in a group of statistics, over batches of replicas."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.sums = Sums(np.zeros(1), np.zeros(1), np.zeros(1), 0)

    def add(self, before: Columns, after: Columns) -> None:
        a, b = before.scores(), after.scores()
        self.sums += Sums(a.sum(axis=0), b.sum(axis=0), ((b - a) ** 2).sum(axis=0) / 4, len(a))

    def described(self, k: int, means: Array) -> tuple[str, str, Array]:
        """The statistic and the measure of score k, and its means in the measure's own unit."""
        measure, column = divmod(k, len(self.names))
        return self.names[column], _MEASURES[measure], (means + 1) / 2

    def z_of(self, name: str) -> float:
        """The change in a statistic's mean rank, in standard errors."""
        return float(self.sums.z[self.names.index(name)])

    def largest(self) -> Shift:
        sums, evidence = self.sums, self.sums.log_evidence
        k = int(evidence.argmax())
        means = np.array([sums.before[k], sums.after[k]]) / sums.replicas
        name, measure, (before, after) = self.described(k, means)
        return Shift(name, measure, before, after, sums.z[k], evidence[k] - np.log(len(evidence)))

    @property
    def log_evidence(self) -> float:
        evidence = self.sums.log_evidence
        return float(logsumexp(evidence) - np.log(len(evidence)))

    @property
    def rough_pvalue(self) -> float:
        """By the normal approximation and Bonferroni's bound. It never decides a failure."""
        return float(2 * len(self.sums.z) * ndtr(-np.abs(self.sums.z).max()))


class PairChanges(Changes):
    """The same for products of two coordinates' ranks, or of their distances from the median."""

    def __init__(self, names: Sequence[str], blocks: Sequence[slice]) -> None:
        super().__init__(names)
        dim = len(names)
        self.blocks = [np.r_[part, dim + part.start : dim + part.stop] for part in blocks]
        self.pairs = [np.nonzero(i[:, None] % dim < i % dim) for i in self.blocks]

    def add(self, before: Columns, after: Columns) -> None:
        a, b = (np.hstack([x.ranks, 2 * np.abs(x.ranks) - 1]) for x in (before, after))
        squares = self._products(a * a) - 2 * self._products(a * b) + self._products(b * b)
        self.sums += Sums(self._products(a), self._products(b), squares / 4, len(a))

    def _products(self, scores: Array) -> Array:
        parts = (scores[:, block] for block in self.blocks)
        return np.concatenate([(x.T @ x)[at] for x, at in zip(parts, self.pairs, strict=True)])

    def described(self, k: int, means: Array) -> tuple[str, str, Array]:
        columns: NDArray[np.intp] = np.hstack(
            [block[np.array(at)] for block, at in zip(self.blocks, self.pairs, strict=True)]
        )
        labels = [*self.names, *(f"|{name} − its median|" for name in self.names)]
        # A uniform score on [−1, 1] has the variance ⅓.
        return " with ".join(labels[i] for i in columns[:, k]), "rank correlation", 3 * means
