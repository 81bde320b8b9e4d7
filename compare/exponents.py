"""The power of the size that rescales an error, when the user does not know it.

The error is measured by the mean of ‖x − `centre`‖^¼, because so low a power suits heavy tails too.
It needs at least three sizes, and its value is the slope between the last two. Its interval is a
jackknife interval, widened by the last change in the slope. That covers any bias that at least
halves from one rung to the next.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from compare.judging import rungs_of
from compare.markup import html_table
from compare.measures import Estimate
from compare.verdicts import rates
from compare.verdicts.thresholds import FEWEST_DRAWS, RATE_TOLERANCE
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import Run

_MOMENT = 0.25
"""So low a moment of the norm has a finite variance even under Cauchy's tails."""


@dataclass(frozen=True, repr=False)
class Exponent:
    """The power of the size at which an error shrinks, as `exponent` measures it.

    The error scales like size^(−value), or like size^value if the sizes tend to 0.

    Attributes
    ----------
    value
        The slope between the last two sizes, on log scales.
    low, high
        A 95% interval for it, widened by as much as the last two slopes differ.
    sizes
        The sizes, with the one nearest the limit last.
    slopes
        The slope from each size to the next, with an interval for its sampling error alone.
    summary
        The finding as a sentence, with a warning if the slopes have not settled.

    Examples
    --------
    >>> import numpy as np, compare
    >>> rng = np.random.default_rng(0)
    >>> errors = {n: rng.gamma(n, size=20_000) / n - 1 for n in (100, 1_000, 10_000)}
    >>> found = compare.exponent(errors)
    >>> found.low < 0.5 < found.high, len(found.slopes)
    (True, 2)
    """

    value: float
    low: float
    high: float
    sizes: tuple[float, ...]
    slopes: tuple[Estimate, ...]
    summary: str

    def _rows(self) -> list[tuple[str, ...]]:
        steps = zip(pairwise(map(text.size, self.sizes)), self.slopes, strict=True)
        return [("from", "to", "slope"), *((*pair, str(slope)) for pair, slope in steps)]

    def __repr__(self) -> str:
        return f"{self.summary}\n{text.table(self._rows())}"

    def _repr_html_(self) -> str:
        return html_table(self._rows(), self.summary)


def exponent(
    errors: Mapping[float, ArrayLike] | Sequence[Run],
    *,
    centre: ArrayLike | None = 0.0,
    toward: float | None = None,
) -> Exponent:
    """Find r such that size^r × error has a limit, when theory does not give it.

    If the error scales like size^(−r), then log E‖error‖^¼ falls with log size at the slope r/4.
    So low a moment can be estimated even under heavy tails.

    Parameters
    ----------
    errors
        Independent draws of the error, not rescaled, by size. It needs three sizes or more. Runs of
        `discrete.simulate` serve too, each with its last save.
    centre
        The point from which the error is measured. With None it is each size's own median, which
        measures the spread and leaves out a bias.
    toward
        0 if the limit is at size 0, as for a step size. By default the sizes tend to infinity,
        unless the runs say otherwise.

    Returns
    -------
    Exponent
        r with its interval, and the slope between each two sizes.

    Examples
    --------
    The error of a mean of n draws shrinks like n^(−1/2).

    >>> import numpy as np, compare
    >>> rng = np.random.default_rng(0)
    >>> errors = {n: rng.gamma(n, size=20_000) / n - 1 for n in (100, 1_000, 10_000)}
    >>> round(compare.exponent(errors).value, 1)
    0.5
    """
    if isinstance(errors, Sequence) and errors and all(isinstance(run, Run) for run in errors):
        if toward is None and (setup := errors[0].setup) and setup.over == "step size":
            toward = 0
        errors = {run.size or 0: run.values[:, -1] for run in errors}
    ladder, draws = rungs_of(errors, "size", toward)
    if len(draws) < 3 or min(map(len, draws)) < FEWEST_DRAWS:
        raise InputError(
            f"An exponent needs three sizes, to see whether it has settled, with {FEWEST_DRAWS} "
            "draws at each. Add more."
        )
    if any(each.chains or each.weights is not None for each in draws):
        raise InputError(
            "An exponent needs independent draws with equal weights. Thin them, or if a file's "
            "rows are independent, read it with independent=True."
        )
    norms = [_norms(each.values.reshape(len(each), -1), centre) for each in draws]
    x = _MOMENT * np.log(ladder.reach)
    slopes = [rates.fit(x[i : i + 2], norms[i : i + 2]).interval() for i in range(len(x) - 1)]
    last, before = slopes[-1], slopes[-2]
    # If each slope's bias is at most half the one before, the last change bounds what is left.
    radius = last.high - last.value + (change := abs(last.value - before.value))
    found = Estimate(last.value, last.value - radius, last.value + radius)
    power = f"{-last.value if ladder.toward_zero else last.value:.2f}"
    summary = f"The exponent is {found}: multiply the error by size^{power}."
    if change > max(2 * (last.high - last.low), RATE_TOLERANCE):
        summary += " The slopes have not settled, so add a size nearer the limit."
    return Exponent(*found, tuple(ladder.sizes), tuple(slopes), summary)


def _norms(x: Array, centre: ArrayLike | None) -> Array:
    middle = np.median(x, axis=0) if centre is None else inputs.array("centre", centre)
    if middle.shape not in ((), x.shape[1:]):
        raise InputError(
            f"centre must be one number or {x.shape[1]}, but is {inputs.shown(centre)}."
        )
    norms = np.linalg.norm(x - middle, axis=1)
    if np.count_nonzero(norms) < 2:
        raise InputError("At one size the errors are all 0, so they have no scale. Check centre.")
    return norms**_MOMENT
