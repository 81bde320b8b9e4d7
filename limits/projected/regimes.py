"""Which limit LPSA has, derived from the problem and the schedule."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs, text
from limitcore.description import Description, detail, formula, sentences, words
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array, Seed
from limitcore.laws import Gaussian, SimulatedVector, VectorLaw
from limitcore.projected import Problem
from limitcore.schedule import PowerLaws, Schedule
from limits.expectation import Expectation
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.projected.linear_model import linear_model
from limits.projected.linearisation import Linearisation, linearise
from limits.projected.projected_flow import ProjectedFlow

_NO_GRADIENT = (
    "The mean of sample is no gradient, so H is its Jacobian, which is not symmetric. The limit is "
    "that of stochastic approximation. LPSA's published proofs cover only gradients."
)


@dataclass(frozen=True, eq=False, repr=False)
class LPSALimit:
    """The limit of LPSA on one problem with one schedule, which `lpsa_limit` returns.

    The iterate x has two parts: its projection u = P x onto the constraints, and the rest,
    v = x − u. What converges in law is (u − x*)/η^u_power and v/η^(1−β), where η is the step size.
    In a federated problem, u is the clients' one consensus model, while v and the gradient have a
    block for each client.

    Attributes
    ----------
    regime
        "diffusion", "critical", "jump" or "stalled".
    optimum
        x*, the minimum under the constraints.
    gradient, hessian, noise_cov
        g, H and Σ: the gradient, the Hessian and the covariance of the gradient's noise at x*.
        For a field that is no gradient, H is its Jacobian.
    bias
        m, the centre of the rescaled u in the critical and jump regimes. Otherwise zero.
    u_power
        The power of η by which u − x* is divided.
    u
        The stationary law of the rescaled u.
    v
        That of the rescaled v. None at β = 0, for ProxSkip, and where there is no constraint.
    u_process
        The process of the rescaled u, or None where it tends to the constant m. In the stalled
        regime one process carries u and v together.
    v_process
        The process of the rescaled v, or None where `v` is.
    mse_rate
        E‖u − x*‖² falls like n^(−mse_rate). None where the rescaled limit is 0, and so gives only a
        bound.
    v_rate
        E‖v‖² falls like n^(−v_rate). None where v is 0, or the theory gives no rate.
    notes
        Sentences on what was estimated, and on where the problem is a special case.

    Methods
    -------
    mean_squared_error()
        The leading term of E‖u − x*‖², as an `Expectation`.
    mean_error(direction)
        That of the bias E u − x*.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
    >>> limit = limits.lpsa_limit(problem, Schedule(eta0=1, alpha=0.8, beta=0.75))
    >>> print(limit.regime, limit.u_power, limit.mse_rate)
    jump 0.25 0.4
    >>> print(limit.v_process)
    Poisson-reset process dY = c dt − Y₋ dN, c = [0, -1], resets at rate 1
    """

    _local: Linearisation
    schedule: Schedule
    regime: str
    u_power: float
    bias: Array
    u_process: OrnsteinUhlenbeck | ProjectedFlow | None
    v_process: PoissonReset | ProjectedFlow | None
    notes: tuple[str, ...]

    @property
    def problem(self) -> Problem:
        return self._local.problem

    @property
    def optimum(self) -> Array:
        return self._local.optimum.copy()

    def optimum_from(self, x0: Array) -> Array:
        return self._local.optimum_from(x0)

    @property
    def curvatures(self) -> Array:
        """The positive eigenvalues of the Hessian on the feasible subspace, lowest first.

        For a Jacobian that is not symmetric, they are the real parts.
        """
        return self._local.curvatures.copy()

    @property
    def gradient(self) -> Array:
        return self._local.gradient.copy()

    @property
    def hessian(self) -> Array:
        return self._local.hessian.copy()

    @property
    def noise_cov(self) -> Array:
        return self._local.noise_cov.copy()

    @cached_property
    def u(self) -> VectorLaw:
        if self.u_process is None:
            return Gaussian(self.bias, np.zeros_like(self.hessian))
        return _part(self.u_process.stationary, self.problem.feasible.along)

    @cached_property
    def v(self) -> VectorLaw | None:
        if self.v_process is None:
            return None
        return _part(self.v_process.stationary, self.problem.feasible.across)

    @property
    def mse_rate(self) -> float | None:
        if not (self.u.mean().any() or self.u.var().any()):
            return None
        return 2 * self.schedule.alpha * self.u_power

    @property
    def v_rate(self) -> float | None:
        schedule, model = self.schedule, linear_model(self._local)
        always = schedule.beta == 0 and schedule.gamma >= 1
        if always or schedule.form.has_control or model.dim == model.rank:
            return None
        if self._local.gradient.any():
            return 2 * schedule.alpha * (1 - schedule.beta)
        noises = np.diag(model.noise_cov)
        noisy = noises[model.rank :].sum() > inputs.ROUNDING * noises.sum()
        return schedule.alpha * (2 - schedule.beta) if noisy else None

    def mean_squared_error(self) -> Expectation:
        """State the leading term of E‖u − x*‖² as a claim, for `compare.check` or `verify`.

        Returns
        -------
        Expectation
            Its term is η^(2 u_power) times the mean square of the law `u`.

        Examples
        --------
        >>> import limits
        >>> from limitcore import Quadratic, Schedule
        >>> problem, schedule = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1)
        >>> print(limits.lpsa_limit(problem, schedule).mean_squared_error().term)
        1.8 * n**-1
        """

        def squared_error(x: Array) -> Array:
            return np.sum(self._error_of_u(x) ** 2, axis=1)

        level = float(np.sum(self.u.var() + self.u.mean() ** 2))
        return self._expectation(squared_error, "‖u − x*‖²", level, 2 * self.u_power)

    def mean_error(self, direction: ArrayLike | None = None) -> Expectation:
        """State the leading term of the bias E u − x*, along one direction, as a claim.

        Parameters
        ----------
        direction : array_like, optional
            It is scaled to length 1. By default it is that of the bias itself.

        Returns
        -------
        Expectation
            Its term is η^u_power times the component of the mean of the law `u`.

        Examples
        --------
        >>> import limits
        >>> from limitcore import Quadratic, Schedule
        >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
        >>> limit = limits.lpsa_limit(problem, Schedule(eta0=1, alpha=0.8, beta=0.75))
        >>> print(limit.mean_error([1, 0]).term)
        0.5 * n**-0.2
        """
        mean = self.u.mean()
        along = mean if direction is None else inputs.vector("direction", direction, len(mean))
        along = along / (np.linalg.norm(along) or 1.0)
        level = float(mean @ along)
        if abs(level) <= inputs.ROUNDING * np.linalg.norm(mean):
            level = 0.0
        name = f"u − x* along {text.numbers(along)}"
        return self._expectation(lambda x: self._error_of_u(x) @ along, name, level, self.u_power)

    def _error_of_u(self, x: Array) -> Array:
        feasible = self.problem.feasible
        return feasible.along(x - feasible.spread(self._local.optimum))

    def _expectation(
        self, of: Callable[[Array], Array], name: str, level: float, power: float
    ) -> Expectation:
        """Claim that a mean is level × η^power. In the stalled regime that is a constant."""
        if not level:
            raise InputError(
                f"In the {self.regime} regime, the limit gives {name} the mean 0 at its own scale, "
                "and so has no leading term for it. State a smaller one as an Expectation."
            )
        if not power:
            return Expectation(of, limit=level, name=name)
        constant, exponent = level * self.schedule.eta0**power, self.schedule.alpha * power
        base = f"(n + {self.schedule.offset:.16g})" if self.schedule.offset else "n"
        return Expectation(of, term=f"{constant:.6g} * {base}**-{exponent:.10g}", name=name)

    @property
    def description(self) -> Description:
        optimum = formula(f"x* = {text.numbers(self.optimum)}")
        whose = " for the clients' consensus" if self.problem.feasible.clients > 1 else ""
        lines = [detail(f"{self.regime.capitalize()} regime, with ", optimum, whose)]
        if self.problem.summary:
            lines.append(detail(self.problem.summary.removesuffix(".")))
        process = self.u_process
        u = formula(rescaled_name("u", self.u_power))
        if isinstance(process, OrnsteinUhlenbeck):
            covariance = formula(text.numbers(self.u.cov()))
            lines.append(words(u, " tends to the ", process.description))
            lines.append(detail("Its stationary covariance is ", covariance))
        elif process is None:
            bias = formula(f"m = {text.numbers(self.bias)}")
            if len(self.bias) > 1:
                bias = detail(bias, short=formula("m"))
            lines.append(words(u, " tends to the constant ", bias))
        else:
            stall = detail(". It stalls at ", formula(f"E u − x* = {text.numbers(self.u.mean())}"))
            lines.append(words(formula("x"), " tends to ", process.description, stall))
        if self.regime == "jump" and self.v_process is not None:
            v = formula(rescaled_name("v", 1 - self.schedule.beta))
            lines.append(words(v, " tends to the ", self.v_process.description))
        return sentences(*lines)

    def __repr__(self) -> str:
        return str(self.description)


def rescaled_name(part: str, power: float) -> str:
    name, numerator = {"u": ("u − x*", "(u − x*)"), "v": ("v", "v")}[part]
    scale = {0.5: "√η", 1: "η"}.get(power, f"η^{power:.3g}")
    return f"{numerator}/{scale}" if power else name


def _part(law: VectorLaw, take: Callable[[Array], Array]) -> VectorLaw:
    """The law of u or of v. Only the law of a flow holds both, and so needs splitting."""
    if not isinstance(law, SimulatedVector):
        return law
    draws, mean = take(law.draws), take(law.mean())
    rounding = 1e-9 * np.abs(law.draws).max()
    if np.ptp(draws, axis=0).max() > rounding:
        return SimulatedVector(draws, mean)
    return Gaussian(mean * (np.abs(mean) > rounding), np.zeros((len(mean),) * 2))


def lpsa_limit(problem: Problem, schedule: Schedule, *, rng: Seed = 0) -> LPSALimit:
    """Derive the limit of loopless projected stochastic approximation (LPSA).

    Step n of LPSA is x′ = x − η ∇f(x, ζ), with η = η₀/(n + offset)^α. With probability
    min(γ η^β, 1), x′ is then projected onto the constraints. Write u = P x for the projection of x,
    and v = x − u. At the constrained optimum x*, g is the gradient, H the Hessian and Σ the
    covariance of the noise. No limit depends on the offset.

    β decides the regime. Let s = 1/η₀ if α = 1, and 0 otherwise.

    - Diffusion, β < ½. (u − x*)/√η tends to dX = −P (H − s/2) P X dt + P Σ^½ dW.
    - Critical, β = ½. It tends to the same process, but around a bias m.
    - Jump, ½ < β < 1. (u − x*)/η^(1−β) tends to the constant m = {P (H − (1 − β) s) P}† P H g / γ,
      and v/η^(1−β) to dY = −g dt − Y₋ dN, where N is a Poisson process of rate γ.
    - Stalled, β = 1. x tends to a gradient flow that is projected at the times of N.

    The diffusion and jump limits are those of Liang and others (2022). The critical and stalled
    ones are not in that paper. The debiased and ProxSkip variants remove the bias.

    Parameters
    ----------
    problem
        The objective, its noise and its constraints, such as a `limitcore.Quadratic`.
    schedule
        The step sizes, the projection probabilities and the variant. A constant step has no limit.
    rng
        A seed or a generator. It matters only at β = 1, where the law is simulated.

    Returns
    -------
    LPSALimit
        The regime, with its processes and their laws. `compare.check` tests a run against it.

    References
    ----------
    Liang, Han, Li and Zhang (2022). Asymptotic Behaviors of Projected Stochastic Approximation: A
    Jump Diffusion Perspective. NeurIPS.

    Liang and others, arXiv 2304.12953, for the debiased variant.

    Mishchenko and others (2022), for ProxSkip.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
    >>> limit = limits.lpsa_limit(problem, Schedule(eta0=1, alpha=0.8, beta=0.2))
    >>> print(limit.regime, limit.u.var().round(3))
    diffusion [0.25 0.  ]
    >>> limit = limits.lpsa_limit(problem, Schedule(eta0=1, alpha=0.8, beta=0.75))
    >>> print(limit.regime, limit.bias.round(3))
    jump [0.5 0. ]
    """
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    local, beta, gamma = linearise(problem), schedule.beta, schedule.gamma
    regime, g, pull = regime_of(problem, schedule), local.gradient, local.pull
    _refuse_without_limit(schedule, regime)
    notes = _estimates(local) + (() if local.symmetric else (_NO_GRADIENT,))
    if regime == "stalled" and g.any():
        local.require_gradient("The stalled limit", "Take beta below 1, or use lpsa_forecast.")
        flow = ProjectedFlow(local, gamma, inputs.seed(rng))
        return LPSALimit(local, schedule, regime, 0.0, 0 * pull, flow, flow, notes)
    power = u_power(local, schedule)
    notes += _degeneracies(local, regime, power)
    notes += _check_first_step(schedule, local.curvatures[0], power)
    # At α = 1 the rescaling itself grows at a rate that counts on the limit's clock.
    shift = power / schedule.eta0 if schedule.alpha == 1 else 0.0
    debiased = schedule.form.looks_ahead and pull.any()
    biased = regime != "diffusion" and not debiased
    bias = local.solve(pull, shift) * (biased / gamma) + 0.0
    diffusion = None
    if power == 0.5 or debiased:
        noise = local.noise_cov * (power == 0.5)
        if debiased and beta >= 2 / 3:  # The resets' own noise, which the bias hides otherwise.
            noise = noise + 2 * np.outer(pull, pull) / gamma**3
        diffusion = _diffusion(local, shift, noise, bias)
    resets = problem.feasible.binds and beta > 0 and not schedule.form.has_control
    reset = PoissonReset(0.0 - g, gamma) if resets else None
    return LPSALimit(local, schedule, regime, power, bias, diffusion, reset, notes)


def regime_of(problem: Problem, schedule: PowerLaws) -> str:
    beta = schedule.beta * problem.feasible.binds
    if beta == 1:
        return "stalled"
    if beta < 0.5 or schedule.form.has_control:
        return "diffusion"
    if beta == 0.5:
        return "diffusion" if schedule.form.corrects_bias else "critical"
    return "jump"


def u_power(local: Linearisation, schedule: PowerLaws) -> float:
    """u − x* is of the order of η to this power, or smaller."""
    beta = schedule.beta
    if regime_of(local.problem, schedule) in ("diffusion", "critical"):
        return 0.5
    if local.pull.any():
        return min(0.5, 1.5 * (1 - beta)) if schedule.form.looks_ahead else 1 - beta
    # Without a bias the noise at √η is the largest term, until the resets' own noise overtakes it.
    return 0.5 if beta < (0.75 if local.gradient.any() else 1) else 1 - beta


def _diffusion(local: Linearisation, shift: float, noise: Array, mean: Array) -> OrnsteinUhlenbeck:
    drift = (local.axes * (local.curvatures - shift)) @ local.axes.T
    if not local.symmetric:
        drift = local.axes @ (local.drift - shift * np.eye(len(local.drift))) @ local.axes.T
    # The projection leaves rounding errors of the size of the whole Σ, which are not noise.
    variances, axes = np.linalg.eigh(local.axes.T @ noise @ local.axes)
    variances *= variances > 1e-15 * len(noise) * np.abs(noise).max()
    inside = (local.axes @ axes * variances) @ (local.axes @ axes).T
    return OrnsteinUhlenbeck(drift, inside, mean=mean)


def _refuse_without_limit(schedule: Schedule, regime: str) -> None:
    if schedule.alpha == 0:
        raise InputError(
            "A constant step size has no limit in n. Take alpha above 0, or use lpsa_forecast."
        )
    if regime == "stalled" and schedule.form.corrects_bias:
        raise InputError(
            f"No limit is known for the {schedule.variant} variant at beta = 1. Take beta below 1."
        )


def _estimates(local: Linearisation) -> tuple[str, ...]:
    if not (error := local.problem.gradient_error / local.curvatures[0]):
        return ()
    return (
        f"The optimum was estimated from draws, to about {error:.1g}, and the Hessian to about "
        f"{local.problem.hessian_error:.1g}. A run can show either error. Give the exact gradient "
        "as `mean` to avoid them.",
    )


def _degeneracies(local: Linearisation, regime: str, power: float) -> tuple[str, ...]:
    if regime == "diffusion" or local.pull.any():
        return ()
    cause = (
        "PHg = 0, as when all clients have the same Hessian, so the bias m is 0."
        if local.gradient.any()
        else "g = 0, as when all clients have the same optimum, so v's limit and m are 0."
    )
    return (f"{cause} u is compared at the scale √η." if power == 0.5 else cause,)


def _check_first_step(schedule: Schedule, curvature: float, power: float) -> tuple[str, ...]:
    if schedule.alpha < 1 or power == 0 or schedule.eta0 > 2 / curvature:
        return ()
    if schedule.eta0 * curvature <= power * (1 + 1e-9):
        raise InputError(
            f"With alpha = 1, eta0 = {schedule.eta0:g} is too small: the rescaled iterates have an "
            f"unstable drift and no limit. The smallest curvature is μ = {curvature:.4g}, so eta0 "
            f"must exceed {power / curvature:.4g}. Take eta0 above 2/μ = {2 / curvature:.4g}, or "
            "alpha below 1. If that makes the first steps unstable, add an offset."
        )
    note = (
        f"With alpha = 1, eta0 = {schedule.eta0:g} is at most 2/μ = {2 / curvature:.4g}, which the "
        "published rates assume. The limit exists, but the start may be forgotten slowly."
    )
    warnings.warn(note, LimitWarning, stacklevel=3)
    return (note,)
