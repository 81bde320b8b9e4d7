"""Which figures a study gets."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes

from compare.measures import Check, Verdict
from compare.results import Result
from figures.courses import course
from figures.forecasts import forecast, of_a_sampler, rate
from figures.ladder import distances
from figures.marginals import cdf, density, qq
from figures.means import draw_mean_paths, mean, ratio
from figures.trajectories import paths

_MOST_MEAN_PATHS = 3


class Plot(NamedTuple):
    name: str
    caption: str
    draw: Callable[[Axes], Axes]


def of(result: Result, *, brief: bool) -> list[Plot]:
    """The one that shows the verdict comes first. `brief` is for one of many, in a sweep."""
    own = _of_a_mean if result.leading.kind == "expectation" else _of_a_law
    found = {plot.name: plot for plot in (*own(result), *_mean_paths(result))}
    rates = (f"rate-{i}" for i, r in enumerate(result.rates, 1) if r.verdict == Verdict.DISAGREES)
    ranked = ["mean", "ratio", "deciding-density", "deciding-distances", "density", "distances"]
    if result.deciding.verdict != result.verdict:
        ranked = [*rates, *ranked]
    leading = [name for name in ranked if name in found]
    return [found[name] for name in (leading[:2] if brief else dict.fromkeys([leading[0], *found]))]


def _of_a_mean(result: Result) -> Iterator[Plot]:
    caption = "The mean’s distance from its limit, against the size."
    yield Plot("mean", caption, partial(mean, result))
    yield Plot("ratio", "To agree, the band must end inside the tolerance.", partial(ratio, result))


def _mean_paths(result: Result) -> Iterator[Plot]:
    for i, each in enumerate(result._mean_paths()[:_MOST_MEAN_PATHS], 1):
        caption = "The mean path at each size, over the limit’s."
        yield Plot(f"mean-path-{i}", caption, partial(draw_mean_paths, each))


def _of_a_law(result: Result) -> Iterator[Plot]:
    """One check shows the limit's law. If another sets a verdict short of agreement, it follows."""
    deciding = result.leading
    is_shown = deciding.kind == "marginal" and (
        _spreads(deciding) or not _spreads(result.checks[0]) or result.verdict == Verdict.AGREES
    )
    lead = deciding if is_shown else result.checks[0]
    for name, caption, plot in (
        ("density", "The run’s law at the last size, with the limit over it.", density),
        ("distances", "To agree, each band must end below its tolerance.", distances),
        ("cdf", "The distribution functions. KS is the largest gap between them.", cdf),
        ("qq", "Q–Q plot: agreement puts the points on the line.", qq),
    ):
        yield Plot(name, caption, partial(plot, lead))
    for i, sample in enumerate(result._paths()):
        caption = "The run and the limit share no noise, so compare only the look of their paths."
        yield Plot(f"whole-paths-{i}" if i else "paths", caption, partial(paths, sample))
    for i, curve in enumerate(result.courses, 1):
        caption = "The value at each size, on the limit’s curve."
        yield Plot(f"course-{i}", caption, partial(course, result, of=curve.name))
    if deciding is not lead and result.verdict != Verdict.AGREES:
        words = "The check that sets the verdict"
        if not deciding.rungs[-1].mean:
            yield Plot(
                "deciding-density", f"{words}, at the last size.", partial(density, deciding)
            )
        yield Plot("deciding-distances", f"{words}, against size.", partial(distances, deciding))
    if result.forecast is not None:
        caption = "The forecast has only means and variances. The run also has a shape, and noise."
        if of_a_sampler(result):
            caption = "The forecast has the acceptance at each dimension. The run also has noise."
        yield Plot("forecast", caption, partial(forecast, result))
    for i, each in enumerate(result.rates, 1):
        yield Plot(f"rate-{i}", f"The rate: {each.verdict}.", partial(rate, each))


def _spreads(check: Check) -> bool:
    low, high = check.law.ppf([0.001, 0.999])
    return bool(low < high)
