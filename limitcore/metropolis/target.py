"""Product targets for Metropolis: a potential, the scales of the coordinates, and their starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from limitcore import inputs
from limitcore.curves import midpoints
from limitcore.description import Description, words
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, RandomVariable, ScalarLaw, is_law_object
from limitcore.memos import kept_on_the_model
from limitcore.metropolis.chain import Chain, Energy, KernelCode, Move, start_chain
from limitcore.metropolis.observables import Observables, Quantity
from limitcore.metropolis.potential import NO_THEOREM, Potential
from limitcore.metropolis.scales import Nodes, ScaleMixture, Scales, ScalesLike
from limitcore.metropolis.target_law import thinned
from limitcore.starts import StartLaw, refuse_word

Start = float | Literal["stationary"] | StartLaw

KINDS = "a ProductTarget, a SciPy law, a HilbertTarget or a Bridge"
_MOST_SHARES = 5
"""However many scales a quadrature has, each keeps a fifth of its points."""
_START_POINTS = 64


class Stratum(NamedTuple):
    """The coordinates of one scale: increasing points x, and masses that sum to their share."""

    scale: float
    x: Array
    masses: Array


class Coordinates(NamedTuple):
    """A quadrature for the joint law of a coordinate x and its scale."""

    x: Array
    scales: Array
    weights: Array

    @property
    def u(self) -> Array:
        """x/s, which is the argument of V."""
        return self.x / self.scales


@dataclass(frozen=True, eq=False)
class ProductTarget(Potential):
    """A target density with independent coordinates, π(x) ∝ exp(−V(x₁)) ⋯ exp(−V(x_N)).

    The dimension N is not part of the target. A sampler is given it, and its limit lets N grow.

    Parameters
    ----------
    potential
        V, minus the log density of one coordinate, up to a constant. A formula in x is
        differentiated exactly and compiled. A callable must act on each element of an array, and
        is slower. A frozen SciPy law, such as `scipy.stats.gamma(5)`, gives both V and the support.
    support
        The ends of the interval on which a coordinate lies, such as (0, inf) or (0, 1). A proposal
        outside it is rejected. A sampler has its limit only if the density vanishes fast enough at
        an edge: for the random walk, faster than the distance to it.
    scales
        Unequal scales: coordinate i has the density f(x/sᵢ)/sᵢ, where f ∝ exp(−V) and the sᵢ are
        independent. Give their law, which may be discrete, or a list of equally likely values, or
        one number. Each replica of a run draws its own, and `support` is that of x/sᵢ. Proposals
        keep one size in all coordinates, so the small scales set the best step.

    Attributes
    ----------
    potential, support, scales
        As given.
    law : ScalarLaw
        The law of one coordinate under π. With scales it is the mixture over them.

    References
    ----------
    Roberts, Gelman and Gilks (1997). For unequal scales, Roberts and Rosenthal (2001).

    Examples
    --------
    >>> from limitcore import ProductTarget
    >>> double_well = ProductTarget("x**4/4 - x**2/2")
    >>> round(double_well.law.var(), 2)
    1.04
    >>> gamma = ProductTarget("x - 4*log(x)", support=(0, float("inf")))
    >>> round(gamma.law.mean(), 2)
    5.0
    >>> unequal = ProductTarget("x**2/2", scales=[1, 3])
    >>> round(unequal.law.var(), 2)
    5.0
    """

    scales: ScalesLike | None = None
    default_keep = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.scaling

    @cached_property
    def scaling(self) -> Scales:
        """The law of the scales, which are all 1 if none were given."""
        return Scales(1.0 if self.scales is None else self.scales)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ProductTarget):
            return NotImplemented
        mine, theirs = (each.formula or each.potential for each in (self, other))
        same_potential = bool(mine == theirs) and self.interval == other.interval
        return same_potential and self.scaling == other.scaling

    def __hash__(self) -> int:
        # A user's callable need not have a hash.
        return hash((self.formula, self.interval, self.scaling))

    @property
    def description(self) -> Description:
        """What V and the scales are, for a sentence."""
        if self.scaling.are_one:
            return super().description
        return words(super().description, " at ", self.scaling.description)

    @property
    @kept_on_the_model
    def _unit_start(self) -> StartLaw:
        return StartLaw(self.unit_law)

    @property
    @kept_on_the_model
    def law(self) -> ScalarLaw:
        """The law of one coordinate under π."""
        if self.scaling.are_one:
            return self.unit_law
        return ScaleMixture(self._unit_start, self.scaling)

    @property
    def node_count(self) -> int:
        """How many scales a solver needs, to stand for all of them in stationarity."""
        return law.enough if isinstance(law := self.law, ScaleMixture) else 1

    @property
    def information(self) -> float:
        """I = E V′(x/s)²/s² under π."""
        return self.unit_information * self._inverse_square

    @cached_property
    def _inverse_square(self) -> float:
        return self.scaling.moment(-2)

    @property
    def width(self) -> float:
        """Half the interquartile range of a coordinate, at the scale that sets the best step."""
        return self.unit_law.spread * self._inverse_square**-0.5

    @property
    def is_gaussian(self) -> bool:
        """Whether its formula says so, and it has no scales."""
        whole = self.formula is not None and not self.interval.edges
        return whole and self.scaling.are_one and isinstance(self.derivative_exprs[1], float)

    def quadrature(self, count: int, strata: Sequence[Stratum]) -> Coordinates:
        """Thin the many points of some strata, which then share `count` of them, or a few more."""
        each = count // min(len(strata), _MOST_SHARES)
        columns = []
        for scale, x, masses in strata:
            inside = self.interval.room(x / scale) > 0
            u, kept = x[inside] / scale, masses[inside]
            with np.errstate(all="ignore"):
                u, weights = thinned(u, kept / kept.sum(), np.square(self.derivatives(u)), each)
            columns.append([scale * u, np.full(len(u), scale), weights * masses.sum()])
        x, scales, weights = np.hstack(columns)
        return Coordinates(x, scales, weights / weights.sum())

    def strata(self, nodes: Nodes) -> list[Stratum]:
        """Give those of π, at these scales."""
        u, masses = self.unit_law.grid
        return [Stratum(s, s * u, weight * masses) for s, weight in zip(*nodes, strict=True)]

    def energy(self, scales: Array, code: KernelCode | None = None) -> Energy:
        """Give Σ V(xᵢ/sᵢ), for scales that broadcast against the states."""
        if self.scaling.are_one:
            return Energy(lambda x: self(x).sum(axis=1), code, self.slope)
        inverse = 1 / scales
        return Energy(
            value=lambda x: self(x * inverse).sum(axis=1),
            code=code,
            gradient=lambda x: self.slope(x * inverse) * inverse,
            inverse_scales=inverse,
        )

    def require_density(self) -> None:
        _ = self.unit_law

    def chains(
        self, move: Move, x0: object, dim: int, *, compiled: bool
    ) -> Callable[[Streams], Chain]:
        """A function that starts one group of chains in `dim` dimensions."""
        start, code = self.start(x0), self._code(move.needs_gradient) if compiled else None

        def started(streams: Streams) -> Chain:
            x, scales = self.draw(start, streams, dim)
            return start_chain(self.energy(scales, code), move, x, streams)

        return started

    def deviations(self, dim: int) -> Array | None:
        """There is no Gaussian reference measure, so a chain holds x itself and not x/λ."""
        return None

    def quantities(self, observables: Observables) -> dict[str, Quantity]:
        if observables != Observables():
            raise InputError("points and functionals are for Hilbert targets. Leave them out.")
        return {}

    def start(self, x0: object) -> Start:
        """A number, "stationary", a law, or a function of t that is read at uniform points."""
        if isinstance(x0, str) and x0 == "stationary":
            return "stationary"
        refuse_word(x0, ("stationary",), "a number, a law or a function of t")
        start: float | StartLaw
        if isinstance(x0, StartLaw):
            start = x0
        elif is_law_object(x0):
            start = StartLaw(x0)
        elif isinstance(x0, str) or callable(x0):
            start = StartLaw.of_profile(x0)
        else:
            start = inputs.number("The start x0", x0)
        points = start.quantiles if isinstance(start, StartLaw) else np.array([start])
        inside = np.isfinite(self(points / self.scaling.ends[:, None])).all(axis=0)
        if (outside := points[~inside]).size:
            found = f"{outside[np.abs(outside - np.median(points)).argmin()]:g}"
            place = f"= {found} is" if len(points) == 1 else f"can be {found}, which is"
            scales = "" if self.scaling.are_one else " at some of its scales"
            raise InputError(
                f"The start x0 {place} outside the target's support{scales}: V is not finite "
                "there. Start where the density is positive."
            )
        return start if np.ptp(points) else float(points[0])

    def unit_start(self, x0: Start, scales: Array) -> tuple[float | StartLaw, Array]:
        """Give the start of x/s, as a number or a law and its factor at each of these scales."""
        if isinstance(x0, str):
            return self._unit_start, np.ones_like(scales)
        return x0, 1 / scales

    def draw(self, x0: Start, streams: Streams, dim: int) -> tuple[Array, Array]:
        """Draw the first state and its scales: one for all replicas, or one for each."""
        scales = self.scaling.draw(streams, dim)
        if isinstance(x0, str):
            return scales * self._unit_start.draw(streams, dim), scales
        return x0.draw(streams, dim) if isinstance(x0, StartLaw) else np.full(dim, x0), scales

    def start_mean(
        self, x0: float | StartLaw, function: Callable[[Array], Array], order: int
    ) -> float:
        """Give E function(x/s)/s^order at a cold start. It is infinite if there is none."""
        if not isinstance(x0, StartLaw):
            return self.scaling.law.quadrature.mean(lambda s: function(x0 / s) / s**order)
        total = 0.0
        for scale, weight in zip(*self.scaling.nodes(max(self.node_count, 16)), strict=True):
            mean = x0.quadrature.mean(lambda x, s=scale: function(x / s))  # type: ignore[misc]
            total += weight * mean / scale**order
        return total

    def unseen_share(self, x0: Start, count: float) -> float:
        """Give the share of a = E V′² at the start that `count` coordinates are too few to show.

        It comes from starts, or from scales, that are rarer than one in that many.
        """
        share = self.scaling.law.quadrature.share_beyond(lambda s: s**-2.0, 1 / count)
        if not isinstance(x0, StartLaw):
            return share
        usual = self._inverse_square**-0.5
        return max(
            share, x0.quadrature.share_beyond(lambda x: self.slope(x / usual) ** 2, 1 / count)
        )

    def require_scales(self, sampler: str, order: int) -> None:
        """Refuse scales that are so often small that E s^−order is infinite."""
        if self.scaling.moment(-order) == np.inf:
            raise InputError(
                f"The scales are too often near 0: {sampler}'s limit needs a finite mean of "
                f"1/s^{order}, and the {self.scaling.description} have none. The few narrowest "
                f"coordinates then decide acceptance. {NO_THEOREM} Keep the scales away from 0, as "
                "uniform(0.5, 1) does."
            )

    def require_start_mean(
        self, x0: Start, size: Callable[[Array], Array], order: int, name: str
    ) -> None:
        """Refuse a start at which size(x/s)/s^order has no mean. `name` is that of the mean."""
        if isinstance(x0, str):
            return
        points = np.array([x0])
        if isinstance(x0, StartLaw):
            smallest = self.scaling.nodes(4).scales[0]
            if not x0.has_moment(lambda x: size(x / smallest)):
                raise InputError(
                    f"The start's tails are too heavy: {name} is infinite, or rests on values "
                    f"too rare to compute it from. {NO_THEOREM} Start from a law with lighter "
                    "tails."
                )
            points = x0.law.ppf(midpoints(_START_POINTS))

        def given_the_scale(s: Array) -> Array:
            return np.mean(size(points[:, None] / s), axis=0) / s**order

        if not self.scaling.are_one and self.scaling.law.quadrature.mean(given_the_scale) == np.inf:
            raise InputError(
                f"The scales are too often near 0 for this start: it lies so far out in the "
                f"narrowest coordinates that {name} is infinite. {NO_THEOREM} Keep the scales away "
                "from 0, or start in stationarity."
            )

    def require_theorem(self, x0: object) -> tuple[str, ...]:
        """Refuse what has no diffusion limit. Returns notes on what is only not proved."""
        x0 = self.start(x0)
        start, factors = self.unit_start(x0, self.scaling.nodes(4).scales)
        reached = start.law.ppf([1e-6, 1 - 1e-6]) if isinstance(start, StartLaw) else [start]
        self.require_second_derivative(np.outer(factors, reached).ravel())
        if isinstance(x0, StartLaw) and not x0.has_moment(np.square):
            raise InputError(
                "The start's tails are too heavy: its variance is infinite, or rests on values too "
                f"rare to compute it from. {NO_THEOREM} Start from a law with lighter tails."
            )
        self.require_start_mean(x0, lambda u: self.slope(u) ** 2, 2, "E V′²")
        if self.scaling.are_exactly(1) or x0 == "stationary":
            return self.unproved
        return (
            *self.unproved,
            "With unequal scales, the published limit is for a stationary start. From a cold one "
            "it is expected, but not proved.",
        )


TargetLike = ProductTarget | Distribution | RandomVariable
"""A product target, or the SciPy law of its coordinates."""
