"""A result that can plot and save itself. `compare` makes results, and knows of neither."""

import os
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import ParamSpec

from matplotlib.figure import Figure

from compare import checking, judging, results

_Arguments = ParamSpec("_Arguments")


class Result(results.Result):
    """A `compare.Result` that can also plot and save itself.

    Methods
    -------
    plot()
        The picture behind the verdict.
    save()
        Add it to a folder with a report.

    Examples
    --------
    >>> import limitlab as ll, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> ll.judge(normal.rvs(50_000, random_state=0), normal).verdict
    'agrees'
    """

    def plot(self) -> Figure:
        """Draw the leading check: its law at the last size, and its distances along the ladder.

        For an `Expectation`, draw the mean and its ratio to the term. A grey band marks the size
        from which all checks agree, where that was measured.

        Returns
        -------
        matplotlib.figure.Figure
            A figure of pyplot's, which a notebook shows and `savefig` writes.

        Examples
        --------
        >>> import limitlab as ll, scipy.stats
        >>> normal = scipy.stats.norm(0, 1)
        >>> len(ll.judge(normal.rvs(50_000, random_state=0), normal).plot().axes)
        2
        """
        from matplotlib import pyplot

        from figures.ladder import distances
        from figures.marginals import density
        from figures.means import mean, ratio

        figure, (left, right) = pyplot.subplots(1, 2, figsize=(9.0, 3.6), layout="constrained")
        if self.leading.kind == "expectation":
            mean(self, left)
            ratio(self, right)
        else:
            density(self, left)
            distances(self, right)
        low, high = self.agrees_from_interval or (None, None)
        if self.agrees_from and low and high:
            right.axvspan(low, high, color="0.5", alpha=0.15, linewidth=0)
            right.axvline(self.agrees_from, color="0.4", linewidth=0.8)
        return figure

    def save(
        self, out: str | os.PathLike[str] = "limitlab-out", *, title: str | None = None
    ) -> Path:
        """Add the result to a folder, with a report, figures and tables, as `limitlab.save` does.

        Parameters
        ----------
        out : str or path
            The folder. What it holds is kept.
        title : str, optional
            The result's name there.

        Returns
        -------
        pathlib.Path
            The report.

        Examples
        --------
        >>> import limitlab as ll, scipy.stats
        >>> normal = scipy.stats.norm(0, 1)
        >>> ll.judge(normal.rvs(50_000, random_state=0), normal).save("out").as_posix()
        'out/report.html'
        """
        from limitlab.folder import save

        return save(self if title is None else {title: self}, out)


def with_methods(result: results.Result) -> Result:
    return Result(**{each.name: getattr(result, each.name) for each in fields(result)})


def load(folder: str | os.PathLike[str]) -> dict[str, Result]:
    """Read the results that a run stored, for `figures` and for their tables.

    A check's law is kept as 2,049 quantiles, and its sample as up to 32,768 sorted draws.

    Parameters
    ----------
    folder : str or path
        The folder that `limitlab run`, `run` or `save` wrote, in this release or an earlier one.
        It may also be one of those in its `set-aside/`.

    Returns
    -------
    dict of Result
        By the studies' names.

    Examples
    --------
    >>> import compare, limitlab, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> _ = limitlab.save(compare.judge(normal.rvs(50_000, random_state=0), normal), "out")
    >>> limitlab.load("out")["result"].verdict
    'agrees'
    """
    from limitlab.store import records

    studies = records.read(Path(folder)).studies
    return {study.name: with_methods(records.restored(Path(folder), study)) for study in studies}


def _giving_methods(function: Callable[_Arguments, results.Result]) -> Callable[_Arguments, Result]:
    @wraps(function)
    def wrapped(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Result:
        return with_methods(function(*arguments, **options))

    return wrapped


check = _giving_methods(checking.check)
judge = _giving_methods(judging.judge)
