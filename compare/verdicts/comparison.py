"""Reduce samples and a claimed law to scalar quantities that can be checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from compare.distances.draws import Draws, like
from compare.distances.means import Expected
from compare.distances.samples import ObservedVector
from compare.verdicts import search
from compare.verdicts.forecast_fit import Gap, Miss, Outlook, gaps_from, mean_miss, square_miss
from limitcore import inputs
from limitcore.inputs import Array
from limitcore.laws import Covariance, Gaussian, Normal, SimulatedVector, VectorLaw, principal_axes

LEADING_AXES = 4
_MIXES = 2
_DRAWS_FOR_EACH_AXIS = 100
"""With fewer, whitening a sample by its own covariance distorts its radius."""
_NOWHERE = Gap(np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Probe:
    """One scalar quantity on every rung, with the law claimed for it there."""

    name: str
    samples: Sequence[Array]
    laws: Sequence[Any]
    kind: str = "marginal"
    time: float | None = None
    expected_rate: float = 0.1
    unit: float | None = None
    """Of W₁, where the law is a point mass and has no standard deviation."""
    use_ks: bool = True
    outlook: Outlook | None = None
    shape: "Probe | None" = None
    """The standardised sample. It is checked whenever this probe does not agree."""
    allowance: float = 0.0
    """A gap in W₁ that the ladder is too early to hold against the claim."""
    too_early: str = ""
    """Why, as a clause."""
    remedy: str = ""
    """What to do about it, if a longer ladder would not help."""
    ripe_at: float = 0.0
    """The size from which that no longer holds, if it is known."""
    expected: Expected | None = None
    """If given, only the samples' mean is checked, against this."""
    blind: str = ""
    """Why an agreement would show nothing, and what to do."""
    designs: Sequence[Draws] = ()
    """For a user's own draws: the chains and weights of each rung."""


class Moment(NamedTuple):
    mean: Array
    spread: Covariance

    @property
    def size(self) -> float:
        return float(np.sqrt(self.mean @ self.mean + self.spread.total))


def moment_of(law: VectorLaw) -> Moment:
    if isinstance(law, SimulatedVector):
        # Its projections are its draws', and beside a spike even their sampling error shows in KS.
        cov = np.atleast_2d(np.cov(law.draws.T, ddof=0))
        return Moment(law.draws.mean(axis=0), Covariance(np.eye(law.dim), cov))
    return Moment(law.mean(), Covariance.of(law))


@dataclass(frozen=True, eq=False)
class Moments:
    """A forecast of a vector on every rung, and where it goes."""

    rungs: Sequence[Moment]
    exact: bool
    destination: Moment | None
    """None if it leaves every bounded set."""
    ours: bool = True
    """Whether our own simulator made the run."""
    ahead: Mapping[int, Moment] = field(default_factory=dict)
    """At many sizes, from the first rung to far beyond the last."""
    origins: Sequence[Moment] = ()
    """If the vector is a difference, its first term on every rung."""

    def outlook(
        self, misses: Sequence[Sequence[Miss]], gap: Callable[[Moment], Gap], gain: float
    ) -> Outlook:
        """`gain` is the most by which a change of the vector moves the quantity, in its unit."""
        if self.exact:  # Along a very narrow direction, its numerical error could pass for a fault.
            sizes = gain * np.array([moment.size for moment in self.origins or self.rungs])
            # The error of a variance, which is 10⁻⁵ of the whole, grows under the square root.
            doubts = sizes * np.clip(1e-5 * sizes, 1e-4, 1e-5**0.5)
            misses = [
                [miss if miss.size > doubt else miss._replace(z=0.0) for miss in rung]
                for rung, doubt in zip(misses, doubts, strict=True)
            ]
        end = _NOWHERE if self.destination is None else gap(self.destination)
        ahead = (np.array(list(self.ahead), float), list(map(gap, self.ahead.values())))
        return Outlook(self.exact, self.ours, misses, gap(self.rungs[-1]).w1, end, *ahead)


def along(
    name: str,
    samples: Sequence[Array],
    laws: Sequence[Any],
    direction: Array,
    moments: Moments | None,
    **details: Any,
) -> Probe:
    """The samples' component along a direction, against one scalar law for each rung."""
    values = [sample @ direction for sample in samples]
    probe = Probe(name, values, laws, **details)
    if moments is None or not all(0 < law.var() < np.inf for law in laws):
        return probe

    def projected(moment: Moment) -> tuple[float, float]:
        return float(moment.mean @ direction), moment.spread.along(direction)

    misses = [
        (mean_miss(x, mean, variance, law.std()), square_miss(x - mean, variance, law.std()))
        for x, (mean, variance), law in zip(
            values, map(projected, moments.rungs), laws, strict=True
        )
    ]
    gap = gaps_from(laws[-1])
    probe = replace(
        probe, outlook=moments.outlook(misses, lambda m: gap(*projected(m)), 1 / laws[-1].std())
    )
    if probe.kind != "marginal":
        return probe
    return _with_shape(probe, [_standardised(x, law) for x, law in zip(values, laws, strict=True)])


def vector_probes(
    label: str,
    samples: Sequence[Array],
    law: VectorLaw,
    moments: Moments | None = None,
    *,
    zero_unit: float = 1.0,
    point: str = "the limit",
    **details: Any,
) -> list[Probe]:
    """Principal axes, mixes of them, the Mahalanobis radius, and mass outside the support.

    `zero_unit` is the unit of W₁ against a point mass at the origin, which has none of its own.
    `point` is what to call a point mass.
    """
    pilot, law = law.parts() if isinstance(law, ObservedVector) else (law, law)
    mean, (deviations, axes) = pilot.mean(), pilot.principal
    rank, dim = len(deviations), len(mean)
    named = directions(pilot)
    if moments and moments.destination and rank >= search.LEAST_RANK:
        named |= search.by_moments(*moments.destination, law)
    probes = [
        along(f"{label}{name}", samples, [law.project(d)] * len(samples), d, moments, **details)
        for name, d in named.items()
    ]
    if moments is None:
        probes += sought(label, samples, [law] * len(samples), pilot, **details)
    if rank >= 2 and isinstance(law, Gaussian):
        from scipy.stats import chi

        radius = _norm(
            f"{label}, Mahalanobis radius",
            samples,
            mean,
            axes / deviations,
            chi(rank),
            moments,
            **details,
        )
        if moments is not None and min(map(len, samples)) >= _DRAWS_FOR_EACH_AXIS * rank:
            radius = _with_shape(radius, [_own_radius(sample @ axes) for sample in samples])
        probes.append(radius)
    if rank < dim and (not isinstance(pilot, ObservedVector) or pilot.spans_its_support):
        unit = float(np.linalg.norm(deviations) or np.linalg.norm(mean) or zero_unit)
        name = (
            f"{label}, distance from the limit’s support"
            if rank
            else f"{label}, distance from {point}"
        )
        outside = _norm(
            name, samples, mean, axes, Normal(0.0, 0.0), moments, across=True, unit=unit, **details
        )
        # Where the rescaling itself keeps the samples on the support, there is nothing to check.
        roundings = [1e-7 * unit + 1e-12 * np.abs(sample).max() for sample in samples]
        if rank == 0 or any(x.max() > r for x, r in zip(outside.samples, roundings, strict=True)):
            probes.append(outside)
    # Moments that are still far from the limit in any direction can leave their mark on all.
    early = max((probe.outlook.unsettled for probe in probes if probe.outlook), default=0.0)
    return [replace(p, shape=p.shape and replace(p.shape, allowance=early)) for p in probes]


def sought(
    label: str,
    samples: Sequence[Array],
    laws: Sequence[VectorLaw],
    pilot: VectorLaw | None = None,
    *,
    designs: Sequence[Draws] = (),
    **details: Any,
) -> list[Probe]:
    """Along the directions in which a part of the last rung shows a gap."""
    rungs = [like(designs[i] if designs else None, x) for i, x in enumerate(samples)]
    ways, rest = search.by_draws(rungs, laws[-1], pilot or laws[-1])
    values, details = [each.values for each in rest], details | {"designs": rest}
    return [
        along(label + words, values, [law.project(way) for law in laws], way, None, **details)
        for words, way in ways.items()
    ]


def directions(law: VectorLaw, *, mixes: bool = True) -> dict[str, Array]:
    """Unit vectors, keyed by the words that follow a quantity's name."""
    deviations, axes = law.principal
    rank = len(deviations)
    if rank == 1:
        # A law on a ray is drawn and quoted with the ray pointing right.
        sign = -1.0 if law.dim > 1 and law.mean() @ axes[:, 0] < 0 else 1.0
        return {"" if law.dim == 1 else " along the limit’s axis": sign * axes[:, 0]}
    found = {f" along axis {i + 1}": axes[:, i] for i in range(min(rank, LEADING_AXES))}
    if mixes and rank:
        # Axes alone miss correlations. Fixed random signs weigh every axis equally.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_MIXES, rank))
        signs[:, :2] = [[1, 1], [1, -1]]
        for i, mix in enumerate((signs / deviations) @ axes.T):
            found[f" along mix {i + 1} of the axes"] = mix / np.linalg.norm(mix)
    return found


def _norm(
    name: str,
    samples: Sequence[Array],
    centre: Array,
    axes: Array,
    law: Any,
    moments: Moments | None,
    *,
    across: bool = False,
    **details: Any,
) -> Probe:
    """‖(x − centre) axes‖, or the norm across orthonormal axes. A forecast gives its square."""

    def norm(x: Array) -> Array:
        inside = (x - centre) @ axes
        return np.linalg.norm(x - centre - inside @ axes.T if across else inside, axis=-1)

    values = list(map(norm, samples))
    probe = Probe(name, values, [law] * len(values), **details)
    if moments is None:
        return probe
    unit, claimed = probe.unit or law.std(), np.sqrt(law.var() + law.mean() ** 2)

    def mean_square(moment: Moment) -> float:
        inside = moment.spread.along(axes)
        spread = max(moment.spread.total - inside, 0.0) if across else inside
        return float(norm(moment.mean)) ** 2 + spread

    def gap(moment: Moment) -> Gap:
        return Gap(0.0, abs(np.sqrt(mean_square(moment)) - claimed) / unit)

    pairs = zip(values, moments.rungs, strict=True)
    misses = [(square_miss(x, mean_square(moment), unit),) for x, moment in pairs]
    gain = 1.0 if across else np.linalg.norm(axes, axis=0).max()
    return replace(probe, outlook=moments.outlook(misses, gap, gain / unit))


def _with_shape(probe: Probe, standardised: Sequence[Array]) -> Probe:
    assert probe.outlook is not None
    shape = replace(
        probe,
        name=f"{probe.name}, shape",
        samples=standardised,
        kind="shape",
        outlook=None,
        allowance=probe.outlook.unsettled,
        too_early="the mean and variance are themselves still that far from the limit",
    )
    return replace(probe, shape=shape)


def _standardised(values: Array, law: Any) -> Array:
    """Moved and stretched to the law's own mean and variance."""
    spread = values.std()
    stretch = law.std() / spread if spread > inputs.ROUNDING * law.std() else 0.0
    return law.mean() + (values - values.mean()) * stretch


def _own_radius(sample: Array) -> Array:
    centred = sample - sample.mean(axis=0)
    deviations, axes = principal_axes(centred.T @ centred / len(sample), np.inf)
    return np.linalg.norm(centred @ axes / deviations, axis=1)
