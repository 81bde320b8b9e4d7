"""A number that a sampler's limit predicts, such as the acceptance rate, against time."""

import numpy as np
from matplotlib.axes import Axes

from compare.results import Result
from figures import style
from limitcore import inputs, text
from limitcore.errors import InputError

_LOOKS = (("o", style.RUN), ("s", style.SECOND), ("^", "grey"))


def course(result: Result, ax: Axes | None = None, *, of: str = "acceptance rate") -> Axes:
    """Draw a number that a sampler's limit predicts, such as the acceptance rate, against time.

    The curve is the limit's. The marks are the chains at the last three sizes, with 95% intervals.

    Parameters
    ----------
    result
        A result of `compare.check` for a sampler.
    ax
        The Axes to draw on. By default a new figure is made.
    of
        The start of the name of one of `result.courses`, such as "acceptance" or "correlation".

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import compare, discrete, figures, limits
    >>> from limitcore import ProductTarget
    >>> target = ProductTarget("x**2/2")
    >>> run = discrete.rwm(target, ell=1, dim=16, x0=2.0, save_at=[0.5, 1], replicas=1024, rng=0)
    >>> result = compare.check(run, limits.rwm_limit(target, ell=1, x0=2.0))
    >>> figures.course(result).get_title()
    'acceptance rate'
    """
    inputs.instance("result", result, Result, "a result of compare.check")
    found = next((each for each in result.courses if each.name.startswith(of)), None)
    if found is None:
        names = ", ".join(repr(each.name) for each in result.courses) or "none"
        raise InputError(f"This result has no course {of!r}. Those that it has are: {names}.")
    checks = [check for check in result.checks if check.quantity == found.name]
    ax = style.prepare(ax, found.name, "time t", "value, with 95% interval")
    times, count = np.array([check.time for check in checks]), len(checks[0].rungs)
    for i in range(max(count - len(_LOOKS), 0), count):
        value, low, high = np.array([check.rungs[i].mean for check in checks]).T
        rung, back = checks[0].rungs[i], count - 1 - i
        label = f"{checks[0].parameter} = {text.size(rung.size)}" if checks[0].parameter else "run"
        marker, colour = _LOOKS[back]
        face = "none" if back else colour
        ax.plot(times, value, marker, color=colour, mfc=face, ms=5, label=label)
        ax.vlines(times, low, high, color=colour, linewidth=0.9 if back else 1.6)
    ax.plot(found.times, found.limit(), color=style.LIMIT, linewidth=1, label="limit")
    return style.finish(ax)
