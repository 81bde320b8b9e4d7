"""What limitlab raises and warns with."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and a remedy.

    It is a `ValueError`.

    Examples
    --------
    >>> from limitcore import InputError, Schedule
    >>> try:
    ...     Schedule(eta0=-1, alpha=0.7)
    ... except InputError as error:
    ...     print(error)
    eta0 must be above 0, but is -1.
    """


class DivergenceError(InputError):
    """A replica became infinite or NaN, so these settings cannot be simulated.

    The usual cause is a step that is too long. It is an `InputError`, whose message says where the
    run failed and what to change.

    Examples
    --------
    >>> import discrete
    >>> from limitcore import DivergenceError, Quadratic, Schedule
    >>> problem, too_long = Quadratic([[1]], noise_cov=1), Schedule.constant(100)
    >>> try:
    ...     discrete.lpsa(problem, too_long, save_at=[500], replicas=4, rng=0, compiled=False)
    ... except DivergenceError as error:
    ...     print(error)
    Replica ... the steps are unstable. Lower eta0, the first step size, to about 1.
    """


class LimitWarning(UserWarning):
    """The work can go on, but the theory promises less than you may expect.

    It is a `UserWarning`, so Python's warning filters can silence it or make it an error.

    Examples
    --------
    exp(−x) has no finite integral, so this chain has no target to settle in.

    >>> import warnings
    >>> import discrete
    >>> from limitcore import ProductTarget
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     run = discrete.rwm(
    ...         ProductTarget("x"), dim=2, x0=0, ell=1, save_at=[1], replicas=4, compiled=False
    ...     )
    >>> caught[0].category.__name__
    'LimitWarning'
    """
