"""The limits of an update rule, from the mean field that is measured from its code."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limitcore.rules.step_sizes import StepSizes
from limits.processes.fluctuations import centred
from limits.rules import coupling, wording
from limits.rules.bias import measured_bias
from limits.rules.flow import Flow, measure_flow
from limits.rules.projected_flow import ProjectedFlow, measure_projected_flow
from limits.rules.recursion import Corrections, Recursion, rough_corrections
from limits.rules.stationary import StationaryLimit, default_draws


@dataclass(frozen=True, eq=False, repr=False)
class RuleLimit(StationaryLimit):
    """The limits of x ← x + η · direction, on the clock Σ η. Print it for its numbers and errors.

    With x held still, h(x) is the mean direction, J its Jacobian, and Σ the sum of the directions'
    autocovariances over all lags. At the zero x* of h, (x − x*)/√η tends to the OU process
    du = J u dt + Σ^½ dW. For η = η₀/n, its drift has a further u/(2η₀).

    With a prox, u stays in the tangent space of the constraints that are active at x*. With a list
    of schedules, each coordinate is divided by the root of its own step, and each time scale is an
    OU process on the clock of its largest steps.

    Attributes
    ----------
    optimum : ndarray
        x*.
    jacobian : ndarray
        J at x*, with J[i, j] = ∂hᵢ/∂xⱼ. With a prox it includes the curvature of the
        constraints, and is 0 across them.
    noise_cov : ndarray
        Σ at x*. With a prox it is 0 across the constraints.
    active : tuple of str
        A clause for each constraint that is active at x*.
    tangent : ndarray
        An orthonormal basis B of their tangent space, as columns. In it, J is Bᵀ · jacobian · B.
    optimum_error, jacobian_error, noise_cov_error : ndarray
        The standard error of each entry. It is 0 for one that you stated.
    bias, bias_error : ndarray
        b and its standard errors, where a constant step η leaves the mean at x* + ηb. It is
        measured from the code when you first ask for it or print the limit, which takes a second or
        two.
    settling_time : int
        The steps after which the memory has forgotten its past.
    u_process : OrnsteinUhlenbeck or JumpDiffusion
        The limit of (x − x*)/√η. It is reflected at a bound whose multiplier is 0.
    u : Gaussian or VectorLaw
        Its stationary law. That of a reflected process is simulated.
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

    @cached_property
    def _corrections(self) -> Corrections:
        if len(self.pinned.scales.parts) > 1:
            return Corrections(coupling.rough_bias(self.measured))
        return rough_corrections(self.measured)

    @property
    def bias(self) -> Array:
        return copy(measured_bias(self.measured).value)

    @property
    def bias_error(self) -> Array:
        return copy(measured_bias(self.measured).error)

    @cached_property
    def first_error(self) -> Array:
        """x0 − x*, along the active constraints. Across them it is lost within a finite time."""
        return self.linear.projector @ (self.measured.pinned.start - self.measured.optimum)

    def recursion(self, schedule: StepSizes, *, average: bool = False) -> Recursion:
        """Of the code as it was measured, whatever was stated."""
        found = self.measured
        bias, scatter = self._corrections
        parts = found.jacobian, found.noise_cov, found.deficit, bias
        return Recursion(*parts, schedule, average, scatter)

    def flow(self, end: float, draws: float = 0.0) -> Flow:
        self._refuse_stated()
        if self.pinned.program.has_prox:
            raise InputError(
                "With a prox, only the projected ODE is derived from a start, and not the "
                "fluctuations about it. Use path(times)."
            )
        key, known = (end, draws or default_draws(self.pinned) / 4), self._flows
        if key not in known:
            known[key] = measure_flow(self.pinned, *key)
        return known[key]

    def ode(self, end: float) -> Flow | ProjectedFlow:
        return self.projected_flow(end) if self.pinned.program.has_prox else self.flow(end)

    def projected_flow(self, end: float) -> ProjectedFlow:
        """The rungs of a ladder end at slightly different times, and share one solution."""
        self._refuse_stated()
        known = self._projected_flows
        if not any(end <= each <= 1.5 * end for each in known):
            known[end] = measure_projected_flow(self.pinned, end, default_draws(self.pinned) / 4)
        return known[min(each for each in known if each >= end)]

    def _refuse_stated(self) -> None:
        if self.stated:
            raise InputError(
                f"{next(iter(self.stated))} describes the limit at x*, not along the ODE from x0. "
                "Leave it out, or claim the ODE itself as a JumpDiffusion."
            )
        if self.pinned.program.layout.by_coordinate:
            raise InputError("The ODE from x0 is that of one step size. Leave the schedules out.")

    @cached_property
    def _flows(self) -> dict[tuple[float, float], Flow]:
        return {}

    @cached_property
    def _projected_flows(self) -> dict[float, ProjectedFlow]:
        return {}

    def path(self, times: ArrayLike) -> Array:
        """Solve the ODE x′ = h(x) from the rule's x0, which x itself tends to.

        With a prox it is the projected ODE.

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
        return self.ode(inputs.positive("The last of times", clock[-1])).path(clock)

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
    def description(self) -> Description:
        if not self.is_measured:
            ode = "projected ODE" if self.pinned.program.has_prox else "ODE"
            about = ", and its Gaussian fluctuations" * (not self.pinned.program.has_prox)
            return sentences(words(f"The {ode} of ", wording.title(self), about))
        if self.claimed:
            claim = words("Your claim about u, for ", wording.title(self))
            return sentences(claim, wording.value(self, "optimum"))
        return wording.of_u(self)

    def __repr__(self) -> str:
        """The bias takes a further simulation, so only the printed form has it."""
        whole = str(self.description)
        if not self.is_measured or self.obstacle or self.claimed or self.walls:
            return whole
        if self.linear.kappas.any() or self.pinned.program.layout.by_coordinate:
            return whole
        try:
            return f"{whole}\nThe mean of x is near x* + ηb, where {wording.value(self, 'bias')}."
        except InputError as error:
            return f"{whole}\nThe bias b was not measured. {error}"
