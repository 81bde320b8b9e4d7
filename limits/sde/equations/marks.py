"""The random marks of jumps. Each is a function of standard normal scores."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import ndtri

from limitcore import inputs
from limitcore.adapters import Discrete
from limitcore.description import Description, joined
from limitcore.errors import InputError
from limitcore.expressions.graph import call
from limitcore.inputs import Array
from limitcore.laws import (
    Distribution,
    Gaussian,
    Normal,
    VectorLaw,
    describe_law,
    from_scipy,
    is_law,
    is_scipy_normal,
    root,
    scalar_law,
)
from limitcore.starts import REACH, StartLaw
from limitcore.tracing.array import Symbols

MarkLaw = Distribution | VectorLaw | Sequence[Distribution]
"""The law of a mark, or the laws of its independent coordinates."""

EDGE, GUIDES = 9.0, 2**15
"""No normal of the engine's is as large as the edge. A guide points into each cell up to it."""
_MOST_ATOMS = 10**6


class Quantiles:
    """A law's quantile at a normal score: steps if it is discrete, else lines between knots."""

    def __init__(self, law: Distribution) -> None:
        if isinstance(law, Discrete):
            self.values = _atoms(law)
            knots, self.slopes = ndtri(law.cdf(self.values[:-1])), 0 * self.values
        else:
            quantiles = StartLaw(law).quantiles
            knots = np.linspace(-REACH, REACH, len(quantiles))
            self.values = np.append(quantiles[0], quantiles)
            self.slopes = np.concatenate([[0.0], np.diff(quantiles) / np.diff(knots), [0.0]])
        self.knots = np.append(-EDGE, knots.clip(-EDGE, EDGE))
        if not np.isfinite([self.knots, self.values, self.slopes]).all():
            raise InputError(
                f"The marks' {describe_law(law)} has quantiles that are infinite or undefined. "
                "Give a law with lighter tails."
            )

    def __call__(self, scores: Array) -> Array:
        i = np.searchsorted(self.knots, scores, side="right") - 1
        return self.values[i] + self.slopes[i] * (scores - self.knots[i])

    def table(self, first: int) -> Array:
        """For a kernel, placed at `first`: the guides, then each knot with its value and slope."""
        edges = np.linspace(-EDGE, EDGE, GUIDES, endpoint=False)
        guides = first + GUIDES + 3 * (np.searchsorted(self.knots, edges, side="right") - 1)
        rows = np.column_stack([self.knots, self.values, self.slopes])
        return np.concatenate([guides, rows.ravel(), [np.inf]])


def _atoms(law: Discrete) -> Array:
    """The values of a discrete law, as far as they have any mass to speak of."""
    if (values := law.support_points(_MOST_ATOMS)) is None:
        raise InputError(
            f"The marks' {describe_law(law)} takes over {_MOST_ATOMS:,} values. Give a continuous "
            "law."
        )
    return values


class Marks:
    """mark = shift + mix · scores, except in the coordinates that have `quantiles`."""

    def __init__(self, marks: MarkLaw | None) -> None:
        self.quantiles: dict[int, Quantiles] = {}
        given = [] if marks is None else from_scipy(marks)
        self._laws = list(map(from_scipy, given)) if isinstance(given, list | tuple) else [given]
        if isinstance(given, Gaussian):
            self.shift, self.mix = given.mean(), root(given.cov())
            return
        self.shift, self.mix = np.zeros(len(self._laws)), np.eye(len(self._laws))
        for i, law in enumerate(self._laws):
            if not is_law(law) or (isinstance(law, VectorLaw) and law.dim > 1):
                raise InputError(
                    "marks must be a frozen SciPy law such as scipy.stats.norm(0, 1), a list of "
                    f"them, or a limitcore.Gaussian, but is {inputs.shown(given)}."
                )
            law = scalar_law(law)
            if isinstance(law, Normal) or is_scipy_normal(law):
                self.shift[i], self.mix[i, i] = law.mean(), law.std()
            else:
                self.quantiles[i] = Quantiles(law)

    @property
    def dim(self) -> int:
        return len(self.shift)

    @property
    def scores(self) -> int:
        return self.mix.shape[1]

    def __call__(self, scores: Array, places: dict[Quantiles, int]) -> Array | None:
        """(replicas, dim). In a kernel, `places` says where each table of quantiles starts."""
        columns = []
        for i, weights in enumerate(self.mix):
            if (table := self.quantiles.get(i)) is None:
                terms = (weight * scores[:, j] for j, weight in enumerate(weights))
                columns.append(sum(terms, np.full(len(scores), self.shift[i])))
            elif isinstance(scores, Symbols):
                lookup = f"quantile(table, {places[table]}, {{}})"
                columns.append(scores.each(partial(call, lookup), scores[:, i], dtype=float))
            else:
                columns.append(table(scores[:, i]))
        return np.stack(columns, axis=1) if columns else None

    @property
    def description(self) -> Description:
        return joined(" and the ", map(describe_law, self._laws))
