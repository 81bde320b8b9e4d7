"""`rule_limit`: from an update rule and what the user states of it, to its limit."""

from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.laws import from_scipy, is_law
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.programs import Program, prepare
from limitcore.rules.rule import UpdateRule
from limitcore.rules.step_sizes import ScheduleLike, StepSizes
from limits.processes.process import Process
from limits.rules.limit import RuleLimit
from limits.sde.equations.equation import SDE


def rule_limit(
    rule: UpdateRule,
    schedule: ScheduleLike | None = None,
    *,
    optimum: ArrayLike | None = None,
    jacobian: ArrayLike | None = None,
    noise_cov: ArrayLike | None = None,
    u: object = None,
    stationary: bool = True,
    rng: Seed = 0,
    threads: int | None = None,
    compiled: bool = True,
) -> RuleLimit:
    """Measure an update rule's mean field from its code, and so derive its limits.

    Many replicas are run with x held still. Their mean direction h, its zero x*, its Jacobian J
    and the long-run noise covariance Σ give the limits, by the averaging theorem of stochastic
    approximation. They are measured to about 1% or better. `compare.check` measures them again as
    finely as its ladder needs, and counts their errors in its intervals.

    A limit that comes from the code cannot show that the code is what you meant. So state your own
    `optimum`, `jacobian` or `noise_cov`, and `compare.check` holds each against the measured one.
    With all three, or with `optimum` and `u`, a rule that has no derived limit can be checked too.

    Parameters
    ----------
    rule : UpdateRule
        The algorithm. x* is the zero that the flow of h reaches from its x0.
    schedule : Schedule, callable or list, optional
        Falling steps: η₀/(n + offset)^α, a function of n, or a list with one of these for each
        coordinate. Leave it out for constant steps that tend to 0.
    optimum : array_like, optional
        Your own x*, in place of the measured one.
    jacobian : array_like, optional
        Your own J, with J[i, j] = ∂hᵢ/∂xⱼ. With a prox, only its part along the active constraints
        counts, and must include their curvature. It may be given in the basis `tangent`.
    noise_cov : array_like, optional
        Your own Σ, in the same way.
    u : law, process or JumpDiffusion, optional
        Your own limit of (x − `optimum`)/√η, in place of an OU process.
    stationary : bool
        If false, x* is not looked for unless you ask for it. The ODE from x0 needs none.
    rng : int or numpy.random.Generator
        A seed or a generator. The noise is never that of a run, even with the same seed.
    threads : int, optional
        By default all cores for a compiled rule, and one for a rule in NumPy.
    compiled : bool
        If false, do not try to compile the rule.

    Returns
    -------
    RuleLimit
        The measured values with their errors, and the limits.

    Raises
    ------
    InputError
        If h has no zero, or an unstable one, or no Jacobian there. Also if the memory does not
        settle, or if the noise has no variance or does not come from `rng`, or if the steps have no
        limit.

    References
    ----------
    Benveniste, Métivier and Priouret (1990), Adaptive Algorithms and Stochastic Approximations.
    Kushner and Yin (2003), Stochastic Approximation and Recursive Algorithms and Applications.

    Examples
    --------
    The sign of a noisy gradient is not smooth, but its mean is. J is −√(2/π).

    >>> import numpy as np, limits
    >>> from limitcore import UpdateRule
    >>> def sign_sgd(x, memory, eta, rng):
    ...     return -np.sign(x + rng.standard_normal(x.shape)), {}
    >>> limit = limits.rule_limit(UpdateRule(sign_sgd, x0=[2.0]))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-0.8]]), array([[1.]]))
    """
    program = prepare(rule, schedule, compiled=compiled)
    dim = len(rule.x0)
    steps = None if schedule is None else StepSizes.of(schedule, dim)
    size = None if rule.prox else dim
    stated: dict[str, Array] = {}
    if optimum is not None:
        stated["optimum"] = inputs.vector("optimum", optimum, dim)
    if jacobian is not None:
        stated["jacobian"] = inputs.square("jacobian", jacobian, size)
    if noise_cov is not None:
        rows = len(inputs.square("noise_cov", noise_cov, size))
        stated["noise_cov"] = inputs.semidefinite(
            "noise_cov", noise_cov, rows, inputs.TYPED_ROUNDING
        )
    claimed = from_scipy(u)
    if u is not None and not (isinstance(claimed, Process | SDE) or is_law(claimed)):
        raise InputError(f"u must be a law, a process or an equation, but is {inputs.shown(u)}.")
    if u is not None and stated.keys() != {"optimum"}:
        raise InputError("Give u with optimum, which is its centre, and no jacobian or noise_cov.")
    limit = unmeasured(program, steps, inputs.seed(rng), threads, stated, claimed)
    if stationary and u is None:
        limit.require_stationary()
    return limit


def unmeasured(
    program: Program,
    steps: StepSizes | None,
    seed: int,
    threads: int | None = None,
    stated: dict[str, Array] | None = None,
    claimed: object = None,
) -> RuleLimit:
    """Make a limit that measures itself when it is first asked. Steps with none are refused."""
    falling = steps if steps and steps.falls else None
    pinned = Pinned(program, seed, threads, time_scales=falling.time_scales if falling else None)
    return RuleLimit(pinned, falling, stated or {}, claimed)
