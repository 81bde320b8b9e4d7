"""The limits of an update rule, from the mean field that is measured from its code."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_continuous_lyapunov

from limitcore import inputs, text
from limitcore.description import Description, detail, formula, joined, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.laws import Gaussian, principal_axes, root
from limitcore.rules.measuring.equilibrium import Equilibrium, rough_equilibrium
from limitcore.rules.measuring.errors import copies, from_copies, standard_error, without_dust
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.programs import prepare
from limitcore.rules.rule import UpdateRule
from limitcore.rules.step_sizes import checked_schedule, in_words
from limitcore.schedule import Schedule
from limits.processes.fluctuations import centred
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.rules.bias import measured_bias
from limits.rules.flow import Flow, measure_flow
from limits.rules.recursion import Recursion, rough_bias

_SLOPE_ERROR = 0.003
_BLOCKS = 2e5
"""So many windows of the memory give Σ to about half a percent."""
_MOST_DRAWS = 2**28
_SYMBOLS = {"optimum": "x*", "jacobian": "J", "noise_cov": "Σ"}


@dataclass(frozen=True, eq=False, repr=False)
class RuleLimit:
    """The limits of x ← x + η · direction, on the clock Σ η. Print it for its numbers and errors.

    With x held still, h(x) is the mean direction, J its Jacobian, and Σ the sum of the directions'
    autocovariances over all lags. At the zero x* of h, (x − x*)/√η tends to the OU process
    du = J u dt + Σ^½ dW. For η = η₀/n, its drift has a further u/(2η₀).

    Attributes
    ----------
    optimum : ndarray
        x*.
    jacobian : ndarray
        J at x*, with J[i, j] = ∂hᵢ/∂xⱼ.
    noise_cov : ndarray
        Σ at x*.
    optimum_error, jacobian_error, noise_cov_error : ndarray
        The standard error of each entry. It is 0 for one that you stated.
    bias, bias_error : ndarray
        b and its standard errors, where a constant step η leaves the mean at x* + ηb. It is
        measured from the code when you first ask for it or print the limit, which takes a second or
        two.
    settling_time : int
        The steps after which the memory has forgotten its past.
    u_process : OrnsteinUhlenbeck
        The limit of (x − x*)/√η.
    u : Gaussian
        Its stationary law.
    average : Gaussian
        The limit N(0, J⁻¹ΣJ⁻ᵀ) of √n (x̄ₙ − x*), for ½ < α < 1. With a constant step it is that of
        √n (x̄ₙ − x* − ηb).
    notes : tuple of str
        Why the rule is not compiled, if it is not.

    Methods
    -------
    path(times)
        The ODE from the rule's start.
    fluctuation(time)
        The law of the rescaled distance from that ODE.

    Examples
    --------
    >>> import limits
    >>> from limitcore import UpdateRule
    >>> def sgd(x, memory, eta, rng):
    ...     return 6 - 2 * x + rng.standard_normal(x.shape), {}
    >>> limit = limits.rule_limit(UpdateRule(sgd, x0=[0.0]))
    >>> limit.optimum.round(2), limit.u.var().round(2)
    (array([3.]), array([0.25]))
    """

    pinned: Pinned
    schedule: Schedule | None
    stated: dict[str, Array]
    """The user's own values, by the name of the attribute."""

    @cached_property
    def measured(self) -> Equilibrium:
        found = rough_equilibrium(self.pinned)
        return found.refined(default_draws(found.pinned), _SLOPE_ERROR)

    def with_measured(self, found: Equilibrium) -> "RuleLimit":
        other = RuleLimit(self.pinned, self.schedule, self.stated)
        other.__dict__["measured"] = found
        return other

    @property
    def optimum(self) -> Array:
        return copy(self.stated.get("optimum", self.measured.optimum))

    @property
    def jacobian(self) -> Array:
        return copy(self.stated.get("jacobian", self.measured.jacobian))

    @property
    def noise_cov(self) -> Array:
        return copy(self.stated.get("noise_cov", self.measured.noise_cov))

    @property
    def optimum_error(self) -> Array:
        return standard_error(self.measured.optima) * ("optimum" not in self.stated)

    @property
    def jacobian_error(self) -> Array:
        return standard_error(self.measured.jacobians) * ("jacobian" not in self.stated)

    @property
    def noise_cov_error(self) -> Array:
        return standard_error(self.measured.noise_covs) * ("noise_cov" not in self.stated)

    @property
    def settling_time(self) -> int:
        return self.measured.pinned.window

    @property
    def notes(self) -> tuple[str, ...]:
        return self.pinned.program.notes

    @property
    def shift(self) -> float:
        """What dividing by a √η that falls like n^(−½) takes from the mean reversion."""
        return 0.5 / self.schedule.eta0 if self.schedule and self.schedule.alpha == 1 else 0.0

    @cached_property
    def u_process(self) -> OrnsteinUhlenbeck:
        slowest = -np.linalg.eigvals(self.jacobian).real.max()
        if slowest <= self.shift * (1 + 3 * self.measured.slope_error):
            raise InputError(
                f"With alpha = 1 and eta0 = {0.5 / self.shift:g}, the start is forgotten more "
                "slowly than √η falls, so (x − x*)/√η has no limit. The slowest rate of J is "
                f"{slowest:.3g}: take eta0 clearly above {0.5 / slowest:.3g}, or alpha below 1."
            )
        pull = -self.jacobian - (shift := self.shift * np.eye(self.pinned.dim))
        if root(self.noise_cov).shape[1] == len(pull):
            return OrnsteinUhlenbeck(pull, self.noise_cov)
        covs = [solve_continuous_lyapunov(j + shift, -c) for j, c in self.variants]
        return _confined(pull, self.noise_cov, np.array(covs))

    @property
    def variants(self) -> list[tuple[Array, Array]]:
        """J and Σ, each moved by its standard errors unless it was stated."""
        found = self.measured
        jacobians, covs = (
            copies(groups * (name not in self.stated), getattr(self, name))
            for name, groups in (("jacobian", found.jacobians), ("noise_cov", found.noise_covs))
        )
        return list(zip(jacobians, covs, strict=True))

    @property
    def u(self) -> Gaussian:
        return self.u_process.stationary

    @cached_property
    def average_process(self) -> OrnsteinUhlenbeck:
        """Of √n (x̄ₙ − x*), on the clock log n, as for any mean of n terms."""
        if self.schedule and not 0.5 < self.schedule.alpha < 1:
            raise InputError(
                f"The average has Polyak and Ruppert's limit only for alpha strictly between ½ and "
                f"1, but alpha is {self.schedule.alpha:g}. Choose one in between, such as 0.7."
            )
        factor = np.linalg.solve(self.jacobian, root(self.noise_cov))
        return OrnsteinUhlenbeck(np.eye(self.pinned.dim) / 2, factor @ factor.T)

    @property
    def average(self) -> Gaussian:
        return self.average_process.stationary

    @cached_property
    def _rough_bias(self) -> Array:
        return rough_bias(self.measured)

    @property
    def bias(self) -> Array:
        return copy(measured_bias(self.measured).value)

    @property
    def bias_error(self) -> Array:
        return copy(measured_bias(self.measured).error)

    def recursion(self, schedule: Schedule, *, average: bool = False) -> Recursion:
        """Of the code as it was measured, whatever was stated."""
        found = self.measured
        parts = found.jacobian, found.noise_cov, found.deficit, self._rough_bias
        return Recursion(*parts, schedule, average)

    def flow(self, end: float, draws: float = 0.0) -> Flow:
        if self.stated:
            raise InputError(
                f"{next(iter(self.stated))} describes the limit at x*, not along the ODE from x0. "
                "Leave it out, or claim the ODE itself as a JumpDiffusion."
            )
        key, known = (end, draws or default_draws(self.pinned) / 4), self._flows
        if key not in known:
            known[key] = measure_flow(self.pinned, *key)
        return known[key]

    @cached_property
    def _flows(self) -> dict[tuple[float, float], Flow]:
        return {}

    def path(self, times: ArrayLike) -> Array:
        """Solve the ODE x′ = h(x) from the rule's x0, which x itself tends to.

        Parameters
        ----------
        times : array_like
            Increasing times on the clock Σ η.

        Returns
        -------
        ndarray
            The solution, as (times, dim).

        Examples
        --------
        >>> import limits
        >>> from limitcore import UpdateRule
        >>> def sgd(x, memory, eta, rng):
        ...     return -x + rng.standard_normal(x.shape), {}
        >>> limits.rule_limit(UpdateRule(sgd, x0=[1.0])).path([0, 1]).round(2).tolist()
        [[1.0], [0.37]]
        """
        clock = inputs.increasing("times", times)
        return self.flow(inputs.positive("The last of times", clock[-1])).path(clock)

    def fluctuation(self, time: float) -> Gaussian:
        """Give the limit N(0, V) of (x − the ODE)/√η, where V′ = JV + VJᵀ + Σ along the ODE.

        Parameters
        ----------
        time : float
            On the clock Σ η, from the rule's x0.

        Returns
        -------
        Gaussian
            The law at that time.

        Examples
        --------
        >>> import limits
        >>> from limitcore import UpdateRule
        >>> def sgd(x, memory, eta, rng):
        ...     return -x + rng.standard_normal(x.shape), {}
        >>> limits.rule_limit(UpdateRule(sgd, x0=[1.0])).fluctuation(1).var().round(2)
        array([0.43])
        """
        end = inputs.positive("time", time)
        return centred(self.flow(end).fluctuations.between(0.0, end)[1])

    @property
    def title(self) -> Description:
        steps = words(", with ", formula(in_words(self.schedule))) if self.schedule else ""
        return words(f"the rule {self.pinned.program.name}", steps)

    @property
    def description(self) -> Description:
        if "measured" not in self.__dict__:
            return sentences(words("The ODE of ", self.title, ", and its Gaussian fluctuations"))
        drift = "(J + I/(2η₀)) u" if self.shift else "J u"
        return self.describe(quantity="u = (x − x*)/√η", limit=f"du = {drift} dt + Σ^½ dW")

    def describe(self, quantity: str, limit: str, *more: Description) -> Description:
        """Say that one formula tends to the other, and list the values of x*, J and Σ."""
        claim = words("For ", self.title, ", ", formula(quantity), " tends to ", formula(limit))
        if stated := [formula(_SYMBOLS[name]) for name in _SYMBOLS if name in self.stated]:
            claim = words(claim, detail(short=words(", with your ", joined(" and ", stated))))
        lines = [claim, *map(self.describe_value, _SYMBOLS), *more]
        if self.settling_time:
            lines.append(detail(f"The memory settles within {self.settling_time:,} steps"))
        return sentences(*lines)

    def describe_value(self, name: str) -> Description:
        """Give the "optimum", "jacobian", "noise_cov" or "bias", and say how well it is known."""
        value = getattr(self, name)
        error = getattr(self, f"{name}_error").max()
        if name in self.stated:
            how = "as you stated"
        elif error <= 1e-9 * np.abs(value).max():
            how = "exact but for rounding"
        else:
            how = f"with standard errors up to {error:.1g}"
        shown = text.numbers(_tidy(value, error))
        return detail(formula(f"{_SYMBOLS.get(name, 'b')} = {shown}"), f", {how}")

    def __repr__(self) -> str:
        """The bias takes a further simulation, so only the printed form has it."""
        whole = str(self.description)
        if "measured" not in self.__dict__ or self.shift:
            return whole
        try:
            return f"{whole}\nThe mean of x is near x* + ηb, where {self.describe_value('bias')}."
        except InputError as error:
            return f"{whole}\nThe bias b was not measured. {error}"


def _tidy(values: Array, error: float) -> Array:
    """Without the digits that are only noise."""
    error = max(error, 1e-9 * np.abs(values).max())
    return values.round(-int(np.floor(np.log10(error)))) + 0.0 if error else values


def default_draws(pinned: Pinned) -> float:
    """About a second's work, or up to eight for a memory that is slow."""
    usual = min(1.25 * pinned.program.draws_a_second, _MOST_DRAWS)
    return max(usual, min(_BLOCKS * pinned.window, (8 if pinned.program.compiled else 2) * usual))


def _confined(pull: Array, noise_cov: Array, variants: Array) -> OrnsteinUhlenbeck:
    """A singular noise is kept out of the directions that only the errors of J and Σ let it reach.

    `variants` are stationary covariances, from values that are moved by those errors.
    """
    cov = solve_continuous_lyapunov(pull, noise_cov)
    real = without_dust(from_copies(variants, (cov + cov.T) / 2))
    sizes = np.sqrt(np.where(real.diagonal() > 0, real.diagonal(), 1.0))
    axes = principal_axes(real / np.outer(sizes, sizes), np.inf)[1]
    if not 0 < axes.shape[1] < len(pull):
        return OrnsteinUhlenbeck(pull, noise_cov)
    inside = sizes[:, None] * (axes @ axes.T) / sizes
    leak = (np.eye(len(pull)) - inside) @ pull @ inside
    return OrnsteinUhlenbeck(pull - leak, inside @ noise_cov @ inside.T)


def rule_limit(
    rule: UpdateRule,
    schedule: Schedule | None = None,
    *,
    optimum: ArrayLike | None = None,
    jacobian: ArrayLike | None = None,
    noise_cov: ArrayLike | None = None,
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

    Parameters
    ----------
    rule : UpdateRule
        The algorithm. x* is the zero that the flow of h reaches from its x0.
    schedule : Schedule, optional
        Falling steps η₀/n^α. Leave it out for constant steps that tend to 0.
    optimum : array_like, optional
        Your own x*, in place of the measured one.
    jacobian : array_like, optional
        Your own J, with J[i, j] = ∂hᵢ/∂xⱼ.
    noise_cov : array_like, optional
        Your own Σ.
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
        settle, or if the noise has no variance or does not come from `rng`.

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
    if schedule is not None:
        schedule = checked_schedule(schedule) if checked_schedule(schedule).alpha else None
    pinned, stated = Pinned(prepare(rule, compiled=compiled), inputs.seed(rng), threads), {}
    if optimum is not None:
        stated["optimum"] = inputs.vector("optimum", optimum, pinned.dim)
    if jacobian is not None:
        stated["jacobian"] = inputs.square("jacobian", jacobian, pinned.dim)
        if np.linalg.eigvals(stated["jacobian"]).real.max() >= 0:
            raise InputError(
                "jacobian must have eigenvalues with negative real parts. For a descent it is "
                "minus the Hessian, so check its sign."
            )
    if noise_cov is not None:
        slack = inputs.TYPED_ROUNDING
        stated["noise_cov"] = inputs.semidefinite("noise_cov", noise_cov, pinned.dim, slack)
    limit = RuleLimit(pinned, schedule, stated)
    if stationary:
        limit.u.mean()  # A rule with no such limit is refused now.
    return limit
