"""`check`: runs against a limit."""

from collections.abc import Sequence
from functools import cache, partial
from numbers import Real
from types import FunctionType, MethodType

import numpy as np
from numpy.typing import ArrayLike

from compare.inquiry import Inquiry
from compare.measures import ToleranceLike, as_tolerance
from compare.pairing import ForEachSize, Request
from compare.registry import pair
from compare.results import Result
from compare.summaries import Paths
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Seed
from limitcore.laws import from_scipy
from limitcore.run import Run


def check(
    runs: Run | Sequence[Run],
    limit: object,
    *,
    tolerance: ToleranceLike = None,
    expected_rate: float | None = None,
    of: str | None = None,
    direction: ArrayLike | None = None,
    x0: object = None,
    parameter: str | None = None,
    toward: float | None = None,
    rng: Seed = 0,
    over: str | None = None,
    threads: int | None = None,
) -> Result:
    """Judge whether runs follow a limit, in their laws and in their dynamics.

    The runs form a ladder of sizes. At each size, scalar quantities of the rescaled runs are
    compared with their laws under the limit, in the Kolmogorov–Smirnov (KS) and Wasserstein (W₁)
    distances. It agrees if the last distances are small, and any gap that is left is closing.

    Parameters
    ----------
    runs : Run or sequence of Run
        One LPSA run, whose saves are the sizes, or one run for each size.
    limit : limit, process or law
        From `lpsa_limit`, `rwm_limit` or `mala_limit`. Or your own claim: an `OrnsteinUhlenbeck`,
        a `PoissonReset`, a `JumpDiffusion`, a `Gaussian` or a frozen SciPy law. A claim that
        changes along the ladder is a function that takes the size and returns one of those. An
        `Expectation` claims only a mean, of the state as the runs hold it.
    tolerance : Tolerance, float or dict, optional
        How close is close enough. One number is the KS tolerance, and W₁'s is then 2.5 times it.
        For an `Expectation` it is a share of the term, or with no term a gap in the mean.
    expected_rate : float, optional
        The power of the size at which distances should fall, if you know it.
    of : {"u", "v"}, optional
        The part of an LPSA iterate that your claim is about: the feasible part u, or the rest v.
    direction : array_like, optional
        The direction along which a vector is compared with a scalar law.
    x0 : array_like or law, optional
        Where your own paths were at time 0, if they did not start in stationarity.
    parameter : str, optional
        The symbol for the sizes in sentences and figures.
    toward : {0, inf}, optional
        Where the sizes tend. By default they tend to 0 only if they are step sizes.
    rng : int or numpy.random.Generator
        Seeds the bootstrap, and the simulation of a limit that has no closed form.
    over : {"steps", "horizon", "dimension", "step size"}, optional
        What the sizes of your own paths are, as for `judge`. Our simulators' runs know that.
    threads : int, optional
        How many threads measure the distances and simulate the limit. By default there is one for
        each core. The numbers do not depend on it.

    Returns
    -------
    Result
        The verdict, with every check behind it.

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem, schedule = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 1_000], rng=0)
    >>> compare.check(run, limits.lpsa_limit(problem, schedule)).verdict
    'agrees'
    >>> compare.check(run, limits.OrnsteinUhlenbeck(0.5, 1.0)).verdict
    'disagrees'
    """
    listed, claim = _subjects(runs, limit)
    request = Request(
        runs=listed,
        limit=claim,
        of=of,
        direction=direction,
        x0=x0,
        over=over,
        parameter=parameter,
        toward=toward,
        tolerance=as_tolerance(tolerance, claim),
        seed=inputs.seed(rng),
    )
    rate = None if expected_rate is None else inputs.positive("expected_rate", expected_rate)
    return Inquiry(request, rate, threads).result()


def sample_paths(
    runs: Run | Sequence[Run],
    limit: object,
    *,
    of: str | None = None,
    direction: ArrayLike | None = None,
    x0: object = None,
) -> Paths:
    """Simulate a few rescaled paths at the largest size, and a few of the limit.

    Parameters
    ----------
    runs, limit
        As for `check`.
    of : {"u", "v", "path"}, optional
        As for `check`. On a `Bridge`, "path" gives whole paths of the bridge at the last save.
    direction, x0
        As for `check`.

    Returns
    -------
    Paths
        What `figures.paths` draws.

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem, schedule = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1)
    >>> run = discrete.lpsa(problem, schedule, save_at=[1_000], replicas=32, rng=0)
    >>> paths = compare.sample_paths(run, limits.lpsa_limit(problem, schedule))
    >>> paths.quantity, paths.run.shape
    ('(u − x*)/√η', (2, 400))
    """
    if (paths := pair(Request(*_subjects(runs, limit), of, direction, x0)).paths) is None:
        raise InputError("A claim about a mean has no paths. Use figures.mean_path on its result.")
    return paths()


def _subjects(runs: Run | Sequence[Run], limit: object) -> tuple[list[Run], object]:
    listed = list(runs) if isinstance(runs, Sequence) else [runs]
    if not listed or not all(isinstance(run, Run) for run in listed):
        raise InputError(
            f"runs must be a Run or a list of them, but is {inputs.shown(runs)}. For plain samples "
            "use compare.judge."
        )
    return listed, as_claim(limit, listed[-1].size or 1.0)


def as_claim(limit: object, size: float) -> object:
    """At a size, a distribution function gives a number, and a claim for each size a limit."""
    if isinstance(limit, FunctionType | MethodType | partial):
        function = cache(limit)
        if not isinstance(function(size), Real | np.ndarray):
            return ForEachSize(function)
    return from_scipy(limit)
