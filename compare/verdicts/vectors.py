"""Reduce samples of a vector, and its claimed law, to scalar comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space

from compare.distances.draws import like
from compare.distances.samples import ObservedVector
from compare.verdicts import rounding, search, thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.forecast_fit import (
    Moment,
    MomentForecast,
    mean_error,
    square_error,
)
from limitcore import inputs
from limitcore.inputs import Array
from limitcore.laws import (
    Distribution,
    Gaussian,
    Normal,
    Simulated,
    SimulatedVector,
    VectorLaw,
    oriented,
    principal_axes,
)
from limitcore.moment_gaps import MomentGap, directions, gaps_from, mean_distance

_MOST_WITHOUT_NOISE = 8


class Scales(NamedTuple):
    """A unit for each coordinate."""

    units: Array
    arbitrary: NDArray[np.bool_]
    """Where the limit neither spreads nor moves, and so has no scale of its own."""


def along(
    about: Comparison,
    samples: Sequence[Array],
    laws: Sequence[Distribution],
    direction: Array,
    words: str = "",
    moments: MomentForecast | None = None,
) -> Comparison:
    """The samples' component along a direction, against one scalar law for each rung."""
    values = [sample @ direction for sample in samples]
    found = about.named_for(direction, words).of("", values, laws)
    if moments is None or not all(0 < law.var() < np.inf for law in laws):
        return found

    def projected(moment: Moment) -> tuple[float, float]:
        return float(moment.mean @ direction), moment.spread.along(direction)

    rungs = zip(values, map(projected, moments.rungs), laws, strict=True)
    errors = [
        (mean_error(x, mean, variance, law.std()), square_error(x - mean, variance, law.std()))
        for x, (mean, variance), law in rungs
    ]
    gap = gaps_from(laws[-1])
    fit = moments.fit(errors, lambda moment: gap(*projected(moment)), 1 / laws[-1].std())
    found = replace(found, forecast=fit)
    if found.kind != "marginal":
        return found
    return _with_shape(found, list(map(_standardised, values, laws)))


def along_each(
    about: Comparison,
    samples: Sequence[Array],
    laws: Sequence[VectorLaw],
    named: dict[str, Array],
    moments: MomentForecast | None = None,
) -> list[Comparison]:
    """Along each of the `directions`, against one vector law for each rung."""
    found = []
    for words, direction in named.items():
        projections = {law: law.project(direction) for law in dict.fromkeys(laws)}
        found.append(
            along(about, samples, [*map(projections.__getitem__, laws)], direction, words, moments)
        )
    return found


def marginals(
    about: Comparison,
    samples: Sequence[Array],
    law: VectorLaw | Sequence[VectorLaw],
    moments: MomentForecast | None = None,
    *,
    zero_unit: float = 1.0,
    point: str = "the limit",
    scales: Callable[[], Scales] | None = None,
) -> list[Comparison]:
    """Principal axes, mixes of them, the Mahalanobis radius, and mass outside the support.

    `law` may be one for each rung. Where it has no spread, `scales` gives each coordinate's unit.
    Without that, `zero_unit` is the unit against a point mass at the origin, and `point` is what to
    call a point mass.
    """
    if isinstance(law, Gaussian) and law.dim > 1 and moments is None:
        about, samples, law = rounding.allow_in_vectors(about, samples, law)
    laws = list(law) if isinstance(law, Sequence) else [law] * len(samples)
    pilot = law = laws[-1]
    if isinstance(law, ObservedVector):
        pilot, law = law.parts()
        laws = [law] * len(samples)
    mean, (deviations, axes) = pilot.mean(), pilot.principal
    rank, named = len(deviations), directions(pilot)
    if moments and moments.destination and rank >= search.LEAST_RANK:
        named |= search.by_moments(*moments.destination, law)
    found = along_each(about, samples, laws, named, moments)
    if moments is None:
        found += searched(about, samples, laws, pilot) + search.dependence(
            about, samples, laws, pilot
        )
    if rank >= 2 and laws[0] is law and (law_of_radius := law._radius()):
        radius = about.of(", Mahalanobis radius", (), [law_of_radius] * len(samples))
        radius = _norm(radius, samples, mean, axes / deviations, moments)
        if moments and min(map(len, samples)) >= thresholds.DRAWS_FOR_EACH_AXIS * rank:
            radius = _with_shape(radius, [_own_radius(sample @ axes) for sample in samples])
        found.append(radius)
    if rank < len(mean) and scales:
        centres = [each.mean() for each in laws]
        coarse = [each.coarse if isinstance(each, SimulatedVector) else None for each in laws]
        errors = [
            0 * c if x is None else x.mean(axis=0) - c for x, c in zip(coarse, centres, strict=True)
        ]
        found += without_noise(about, samples, centres, errors, complement(axes), scales())
    elif rank < len(mean) and (not isinstance(pilot, ObservedVector) or pilot.spans_its_support):
        unit = float(np.linalg.norm(deviations) or np.linalg.norm(mean) or zero_unit)
        words = f", distance from {'the limit’s support' if rank else point}"
        outside = replace(about.of(words, (), [Normal(0.0, 0.0)] * len(samples)), unit=unit)
        outside = _norm(outside, samples, mean, axes, moments, across=True)
        # Where the rescaling itself keeps the samples on the support, there is nothing to check.
        roundings = [1e-7 * unit + 1e-12 * np.abs(sample).max() for sample in samples]
        if rank == 0 or any(x.max() > r for x, r in zip(outside.samples, roundings, strict=True)):
            found.append(outside)
    # Moments that are still far from the limit in any direction can leave their mark on all.
    gap = max((each.forecast.moment_gap for each in found if each.forecast), default=0.0)
    return [
        replace(c, shape=c.shape and c.shape.excused(gap, c.shape.excuse.reason)) for c in found
    ]


def complement(axes: Array) -> Array:
    """Unit columns that span what these leave out. They are coordinate axes where they can be."""
    untouched = np.linalg.norm(axes, axis=1) < 1e-7
    own = np.eye(len(axes))[:, untouched]
    rest = null_space(np.hstack([axes, own]).T, 1e-7)
    return np.hstack([own, oriented(rest)])


def without_noise(
    about: Comparison,
    samples: Sequence[Array],
    centres: Sequence[Array],
    errors: Sequence[Array],
    columns: Array,
    scales: Scales,
) -> list[Comparison]:
    """Along directions in which the limit is one point, known to within its solver's `errors`.

    The run's spread there vanishes along the ladder, so the unit comes from the limit's `scales`.
    """
    parts, dim = (scales.units[:, None] * columns) ** 2, len(columns)
    units = np.sqrt(parts.sum(axis=0))
    arbitrary = scales.arbitrary @ parts > units**2 / 2

    def compared(
        named: Comparison, measure: Callable[[Array], Array], unit: float, arbitrary: bool
    ) -> Comparison:
        points = zip(
            map(measure, centres),
            (measure(c + e) for c, e in zip(centres, errors, strict=True)),
            strict=True,
        )
        laws = [Simulated(np.full(2, fine), np.full(2, coarse)) for fine, coarse in points]
        found = named.of("", list(map(measure, samples)), laws)
        return replace(found, unit=unit, arbitrary_unit=arbitrary)

    if len(units) > _MOST_WITHOUT_NOISE:
        samples, centres = (
            [x - c for x, c in zip(samples, centres, strict=True)],
            [0 * c for c in centres],
        )
        named = about.of(", largest gap where the limit has no noise", (), ())

        def largest(x: Array) -> Array:
            return np.abs(x @ columns / units).max(axis=-1)

        return [compared(named, largest, 1.0, bool(arbitrary.all()))]
    if dim > 1 and not about.coordinates and about.label:
        about = replace(about, coordinates=[f"{about.label}[{j}]" for j in range(dim)])
    return [
        compared(
            about.named_for(d, f" along direction {j + 1} without noise" if len(d) > 1 else ""),
            partial(np.dot, b=d),
            float(units[j]),
            bool(arbitrary[j]),
        )
        for j, d in enumerate(columns.T)
    ]


def searched(
    about: Comparison,
    samples: Sequence[Array],
    laws: Sequence[VectorLaw],
    pilot: VectorLaw | None = None,
) -> list[Comparison]:
    """Along the directions in which a part of the last rung shows a gap."""
    rungs = [like(about.designs[i] if about.designs else None, x) for i, x in enumerate(samples)]
    named, rest = search.by_draws(rungs, laws[-1], pilot or laws[-1])
    return along_each(replace(about, designs=rest), [each.values for each in rest], laws, named)


def _norm(
    about: Comparison,
    samples: Sequence[Array],
    centre: Array,
    axes: Array,
    moments: MomentForecast | None,
    *,
    across: bool = False,
) -> Comparison:
    """‖(x − centre) axes‖, or the norm across orthonormal axes. A forecast gives its square."""

    def norm(x: Array) -> Array:
        inside = (x - centre) @ axes
        return np.linalg.norm(x - centre - inside @ axes.T if across else inside, axis=-1)

    found, law = replace(about, samples=list(map(norm, samples))), about.laws[-1]
    if moments is None:
        return found
    unit, claimed = found.unit or law.std(), np.sqrt(law.var() + law.mean() ** 2)

    def mean_square(moment: Moment) -> float:
        inside = moment.spread.along(axes)
        spread = max(moment.spread.total - inside, 0.0) if across else inside
        return float(norm(moment.mean)) ** 2 + spread

    def gap(moment: Moment) -> MomentGap:
        return MomentGap(0.0, abs(np.sqrt(mean_square(moment)) - claimed) / unit)

    def expected(moment: Moment) -> MomentGap:
        return MomentGap(0.0, mean_distance(moment.mean - centre, moment.spread, axes) / unit)

    pairs = zip(found.samples, moments.rungs, strict=True)
    errors = [(square_error(x, mean_square(moment), unit),) for x, moment in pairs]
    gain = 1.0 if across else np.linalg.norm(axes, axis=0).max()
    fit = moments.fit(errors, gap, gain / unit, expected if across else None)
    return replace(found, forecast=fit)


def _with_shape(found: Comparison, standardised: Sequence[Array]) -> Comparison:
    assert found.forecast is not None
    shape = replace(found.of(", shape", standardised, found.laws), kind="shape", forecast=None)
    reason = "the mean and variance are themselves still that far from the limit's"
    return replace(found, shape=shape.excused(found.forecast.moment_gap, reason))


def _standardised(values: Array, law: Distribution) -> Array:
    """Moved and stretched to the law's own mean and variance."""
    spread = values.std()
    stretch = law.std() / spread if spread > inputs.ROUNDING * law.std() else 0.0
    return law.mean() + (values - values.mean()) * stretch


def _own_radius(sample: Array) -> Array:
    centred = sample - sample.mean(axis=0)
    deviations, axes = principal_axes(centred.T @ centred / len(sample), np.inf)
    return np.linalg.norm(centred @ axes / deviations, axis=1)
