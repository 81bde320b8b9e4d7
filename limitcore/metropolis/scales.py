"""The scales of a product target's coordinates, which are independent draws from one law.

A solver replaces that law by a few scales with weights, which are Gauss's rule for the law of
log s. A law with no more atoms than the rule has nodes is its own rule. So a target without scales
is the case of the one node 1.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, words
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import (
    Distribution,
    RandomVariable,
    ScalarLaw,
    Simulated,
    describe_law,
    is_law_object,
)
from limitcore.starts import StartLaw

ScalesLike = ArrayLike | Distribution | RandomVariable
"""Scales as a user gives them."""

_RAREST = 1e-9
"""The scales beyond this level of a tail are merged into one."""
_MOST_NAMED = 6
_NODE_COUNTS = (4, 8, 16, 32, 64, 128, 256)
_TABLE_POINTS = 2**15
_TABLE_ERROR = 1e-6
_SOLVER_ERROR = 5e-5


class Nodes(NamedTuple):
    """A few increasing scales with their weights, in place of the law of the scales."""

    scales: Array
    weights: Array


class Scales:
    """The law of a coordinate's scale s."""

    def __init__(self, given: ScalesLike) -> None:
        if is_law_object(given):
            self._law = StartLaw(given)
            self.description = words("scales from the ", describe_law(self._law.law))
            self._require_positive_law(given)
        else:
            values = _listed(given)
            self._law = StartLaw(Simulated(values))
            self.description = _describe_list(values)
        self._nodes: dict[int, Nodes] = {}

    def _require_positive_law(self, given: object) -> None:
        law = self._law.law
        lowest = float(self._law.quadrature.points()[0][0])
        if hasattr(given, "support") and not hasattr(law, "pmf"):
            is_positive = given.support()[0] >= 0
        else:
            is_positive = lowest > 0 and not law.cdf(0.0)
        if not is_positive:
            raise InputError(
                f"scales must be above 0, but the {describe_law(law)} can give 0 or less. Use a "
                "law on the positive numbers, such as scipy.stats.lognorm(0.5), or shift this one."
            )

    @cached_property
    def _key(self) -> bytes:
        return np.concatenate(self._law.quadrature.points()).tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scales) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def are_one(self) -> bool:
        """Whether every scale is 1, as for a target that was given none."""
        return self._law.quadrature.points()[0].tolist() == [1.0]

    @property
    def law(self) -> StartLaw:
        return self._law

    @cached_property
    def ends(self) -> Array:
        """The least and the greatest scale that a run can draw."""
        return self._law.quadrature.points(1e-14)[0][[0, -1]]

    def moment(self, power: float) -> float:
        """E s^power, which may be infinite."""
        return self._law.quadrature.mean(lambda s: s**power)

    def draw(self, streams: Streams, dim: int) -> Array:
        """Draw as (replicas, dim), from streams of their own, which no other draw moves."""
        if self.are_one:
            return np.ones((1, 1))
        return self._law.draw(streams.sibling("scales"), dim)

    @cached_property
    def _atoms(self) -> Nodes:
        """Many scales that stand for the law. The smallest is placed so that E s⁻² is kept."""
        quadrature = self._law.quadrature
        scales, masses = quadrature.points(_RAREST)
        lower = quadrature.tails[0]
        if (rare := lower.levels <= _RAREST).any():
            mass = lower.levels[rare][0]
            share = lower.terms(lambda s: s**-2.0)[rare].sum()
            smallest = (mass / share) ** 0.5 if share < np.inf else scales[0]
            scales, masses = np.append(smallest, scales), np.append(mass, masses)
        distinct, places = np.unique(scales, return_inverse=True)
        return Nodes(distinct, np.bincount(places, masses) / masses.sum())

    def nodes(self, count: int) -> Nodes:
        """Give at most `count` scales and their weights."""
        atoms = self._atoms
        if len(atoms.scales) <= count:
            return atoms
        if count not in self._nodes:
            logs, weights = _gauss_rule(np.log(atoms.scales), atoms.weights, count)
            self._nodes[count] = Nodes(np.exp(logs), weights)
        return self._nodes[count]

    def are_exactly(self, count: int) -> bool:
        """Whether `count` nodes are the law itself."""
        return len(self._atoms.scales) <= count


def _listed(given: object) -> Array:
    try:
        values = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not values.size or isinstance(given, bool | str):
        raise InputError(
            "scales must be a number, a list of equally likely values, or a law such as "
            f"scipy.stats.uniform(0.5, 1), but is {inputs.shown(given)}."
        )
    if not (valid := (values > 0) & (values < np.inf)).all():
        raise InputError(
            f"scales must be above 0 and finite, but one is {values[valid.argmin()]:g}. A scale "
            "multiplies a coordinate, as a standard deviation does. Correct it or leave it out."
        )
    return values


def _describe_list(values: Array) -> Description:
    if len(values) == 1:
        return words(f"the scale {values[0]:g}")
    if len(values) > _MOST_NAMED:
        return words(f"{len(values):,} scales from {values.min():.3g} to {values.max():.3g}")
    return words("the scales " + ", ".join(f"{value:g}" for value in values))


def _gauss_rule(points: Array, masses: Array, count: int) -> tuple[Array, Array]:
    """Give Gauss's nodes and weights for a discrete law, by Lanczos's method."""
    centre = masses @ points
    points = points - centre
    basis = np.zeros((count, len(points)))
    basis[0] = np.sqrt(masses)
    for k in range(1, count):
        vector = points * basis[k - 1]
        for _ in range(2):  # Once is not enough to keep the basis orthogonal.
            vector -= (basis[:k] @ vector) @ basis[:k]
        basis[k] = vector / np.linalg.norm(vector)
    nodes, vectors = np.linalg.eigh((basis * points) @ basis.T)
    return centre + nodes, vectors[0] ** 2


class ScaleMixture(ScalarLaw):
    """The law of s U, for a scale s and an independent U. Its distribution function is a table.

    `error` estimates the table's error in KS. With `enough` nodes, a solver is within 5 × 10⁻⁵ of
    it, in KS and as a share of E s⁻².
    """

    def __init__(self, unit: StartLaw, scales: Scales) -> None:
        self._unit, self._scales = unit.law, scales
        every = np.sort(np.outer(scales.nodes(32).scales, unit.quantiles), axis=None)
        self._x = np.unique(np.append(every[:: max(len(every) // _TABLE_POINTS, 1)], every[-1]))
        tables: dict[int, Array] = {}
        self.error = np.inf
        for count in _NODE_COUNTS:
            nodes = scales.nodes(count)
            tables[count] = nodes.weights @ self._unit.cdf(self._x / nodes.scales[:, None])
            if scales.are_exactly(count):
                self.error = 0.0
            elif count // 2 in tables:
                self.error = float(np.abs(tables[count] - tables[count // 2]).max())
            if self.error <= _TABLE_ERROR:
                break
        self._cdf = tables[count]
        self.enough = next((k for k in tables if self._is_enough(k, tables[k])), count)

    def _is_enough(self, count: int, table: Array) -> bool:
        scales, weights = self._scales.nodes(count)
        miss = abs(weights @ scales**-2 / self._scales.moment(-2) - 1)
        return bool(max(miss, np.abs(table - self._cdf).max()) <= _SOLVER_ERROR)

    def mean(self) -> float:
        scale = self._scales.moment(1)
        return scale * self._unit.mean() if scale < np.inf else np.nan

    def var(self) -> float:
        square, variance = self._scales.moment(2), self._unit.var()
        if np.isinf(square * variance):
            return np.inf
        return square * variance + (square - self._scales.moment(1) ** 2) * self._unit.mean() ** 2

    def cdf(self, x: ArrayLike) -> Array:
        return np.interp(np.asarray(x, float), self._x, self._cdf, left=0.0, right=1.0)

    def ppf(self, q: ArrayLike) -> Array:
        return np.interp(np.asarray(q, float), self._cdf, self._x)

    def __repr__(self) -> str:
        return f"ScaleMixture(mean {self.mean():.4g}, sd {self.std():.4g})"
