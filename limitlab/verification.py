"""`verify`: from an algorithm to a firm verdict, in one call."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from numpy.typing import ArrayLike

from compare.checking import as_claim
from compare.inquiry import Inquiry
from compare.measures import ToleranceLike, as_tolerance
from compare.pairing import Request
from compare.search.budget import Budget
from compare.search.climb import Search, usual_replicas
from compare.search.means import suited_to
from discrete.own import PerRung
from limitcore import inputs
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, default_threads
from limitcore.errors import InputError
from limitcore.functionals import Functionals
from limitcore.inputs import Seed
from limitcore.schedule import Schedule
from limitlab import terminal
from limitlab.algorithms import subject_of
from limitlab.constants import BUDGET
from limitlab.results import Result, with_methods


def verify(
    algorithm: object,
    claim: object = None,
    *,
    times: ArrayLike | None = None,
    tolerance: ToleranceLike = None,
    budget: float = BUDGET,
    rng: Seed = None,
    sizes: ArrayLike | None = None,
    expected_rate: float | None = None,
    of: str | None = None,
    direction: ArrayLike | None = None,
    x0: object = None,
    over: str | None = None,
    burn_in: PerRung | None = None,
    lag: float | None = None,
    names: Sequence[str] | None = None,
    log_ratio: Callable[..., ArrayLike] | None = None,
    functionals: Functionals | None = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: bool | Callable[[str], None] = True,
) -> Result:
    """Find out whether an algorithm follows its limit, and from what size on.

    It chooses the sizes and the replicas itself, and goes on until the verdict is `agrees` or
    `disagrees`. If the budget is too small for that, the result says what would come next, and at
    what cost. Ctrl-C stops it early, and returns what is known so far.

    Parameters
    ----------
    algorithm : UpdateRule, Iteration, LPSA, RWM, MALA, Barker, HMC, Population or four methods
        A rule by itself takes constant steps. Four methods are those of `discrete.Algorithm`.
    claim : limit, process, law or Expectation, optional
        As for `compare.check`. By default it is the limit that is derived for the algorithm. For
        an `Expectation` in stationarity, each replica is averaged over time.
    times : array_like, optional
        When to compare, on the limit's clock. A rule or a population then starts from its x0, and
        is otherwise stationary. For a sampler and for four methods the default is [1].
    tolerance : Tolerance, float or dict, optional
        How close is close enough. One number is the KS tolerance, and W₁'s is then 2.5 times it.
        For an `Expectation` it is a share of the term, or with no term a gap in the mean.
    budget : float
        About the most seconds to spend. It decides where the search stops, and nothing else.
    rng : int or numpy.random.Generator, optional
        One seed gives one ladder and the same numbers, on any number of threads.
    sizes : array_like, optional
        The first sizes to try, if the usual ones do not suit the algorithm.
    expected_rate, of, direction, x0
        For a claim of your own, as for `compare.check`.
    over : {"steps", "horizon", "dimension", "step size"}
        For four methods: what their size is.
    burn_in, lag, names, log_ratio, functionals
        For four methods, as for `discrete.simulate`. A rule takes `burn_in` and `functionals`, and
        a population `burn_in`.
    threads : int, optional
        By default one for each core.
    client : distributed.Client, optional
        Simulate on its workers.
    progress : bool or callable
        Whether to show what is being done, on standard error. A function gets those words instead.

    Returns
    -------
    Result
        With `verdict`, `agrees_from` and its interval, and the `sizes` and `replicas` to report.

    Examples
    --------
    >>> import limitlab as ll
    >>> def sgd(x, memory, eta, rng):
    ...     return -x + rng.standard_normal(x.shape), {}
    >>> rule = ll.UpdateRule(sgd, x0=[0.0])
    >>> ll.verify(rule, rng=0).verdict
    'agrees'
    >>> ll.verify(rule, ll.OrnsteinUhlenbeck(1, 2), rng=0).verdict
    'disagrees'
    """
    if isinstance(claim, Schedule):
        raise InputError("claim is a Schedule. Give Iteration(rule, schedule) as the algorithm.")
    clock = Budget(inputs.positive("budget", budget))
    seed = inputs.seed(rng)
    limits = as_tolerance(tolerance, claim)
    rate = None if expected_rate is None else inputs.positive("expected_rate", expected_rate)
    options = {
        "over": over,
        "burn_in": burn_in,
        "lag": lag,
        "names": names,
        "log_ratio": log_ratio,
        "functionals": functionals,
    }
    subject = subject_of(algorithm, {k: v for k, v in options.items() if v is not None})
    shown = (
        terminal.spinner("Starting")
        if progress is True
        else nullcontext(progress or (lambda _: None))
    )
    with shown as show, default_threads(threads):
        show("Deriving the limit")
        limit = subject._limit(times, seed) if claim is None else claim
        experiment = suited_to(claim, subject._against(claim)._experiment(times))
        first = [] if sizes is None else experiment.checked(sizes)
        limit = as_claim(limit, first[0] if first else experiment.first)
        request = Request([], limit, of, direction, x0, tolerance=limits, seed=seed)
        search = Search(
            experiment=experiment,
            inquiry=Inquiry(request, rate, threads),
            replicas=usual_replicas(limits, claim),
            budget=clock,
            seed=seed,
            where=Execution(threads=threads, client=client),
            show=show,
        )
        try:
            result = search.result(first)
        except KeyboardInterrupt:
            if (known := search.interrupted()) is None:
                raise
            result = known
    return with_methods(result)
