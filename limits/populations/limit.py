"""The limits of a population, from its rates."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs, text
from limitcore.description import Description, detail, formula, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limitcore.populations.equilibrium import Equilibrium, equilibrium
from limitcore.populations.field import MeanField, mean_field
from limitcore.populations.model import Population
from limits.expectation import Expectation
from limits.populations.expectations import Quantity
from limits.populations.flow import Flow, flow_until
from limits.processes.fluctuations import centred
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck


@dataclass(frozen=True, eq=False, repr=False)
class PopulationLimit:
    """The limits of a population as its size N grows. Print it for its numbers.

    With the changes ℓₖ and the rates βₖ, let f = Σ ℓₖ βₖ, J = ∇f and Q = Σ ℓₖ ℓₖᵀ βₖ. The shares
    tend to the ODE x′ = f(x). Their distance from it, times √N, tends to du = J u dt + Q^½ dW,
    which is the linear noise approximation. Their mean is b/N from the ODE, which is the refined
    mean field.

    The attributes are those of the stable fixed point that the ODE reaches from x0. If there is
    none they raise an `InputError`, and the methods still work.

    Attributes
    ----------
    fixed_point : ndarray
        π, where f is 0.
    jacobian, noise_cov : ndarray
        J and Q at π, with J[i, j] = ∂fᵢ/∂xⱼ. A species that is absent at x0 and can never
        appear has a column of zeros.
    u_process : OrnsteinUhlenbeck
        The limit of √N (x − π) in stationarity.
    u : Gaussian
        Its stationary law N(0, W), where JW + WJᵀ + Q = 0.
    bias : ndarray
        b, where the stationary mean is π + b/N, up to smaller terms.

    Methods
    -------
    path(times)
        The ODE from x0.
    fluctuation(time)
        The law of √N (x − the ODE).
    refinement(times)
        The mean of N (x − the ODE).
    expectation(of)
        The refined mean of a quantity, as a claim to check.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Population
    >>> sis = Population({"I": 0.1}, [({"I": 1}, "2 * I * (1 - I)"), ({"I": -1}, "I")])
    >>> limit = limits.population_limit(sis)
    >>> print(limit.fixed_point.round(3), limit.u.var().round(3), limit.bias.round(3))
    [0.5] [0.5] [-1.]
    """

    model: Population

    @property
    def field(self) -> MeanField:
        return mean_field(self.model)

    @property
    def fixed_point(self) -> Array:
        return equilibrium(self.field).point.copy()

    @cached_property
    def at_rest(self) -> Equilibrium:
        """The fixed point, once it is known to have Gaussian fluctuations."""
        found = equilibrium(self.field)
        found.require_a_jacobian()  # A corner is named before any other cause.
        self.field.require_whole_powers(np.zeros(1), found.point[None])
        return found

    @property
    def jacobian(self) -> Array:
        return self.at_rest.jacobian.copy()

    @property
    def noise_cov(self) -> Array:
        return self.at_rest.noise_cov.copy()

    @cached_property
    def u_process(self) -> OrnsteinUhlenbeck:
        return OrnsteinUhlenbeck(-self.jacobian, self.noise_cov)

    @property
    def u(self) -> Gaussian:
        return self.u_process.stationary

    @property
    def bias(self) -> Array:
        return self.at_rest.bias + 0.0

    def flow(self, end: float) -> Flow:
        return flow_until(self.field, float(end))

    def path(self, times: ArrayLike) -> Array:
        """Solve the ODE x′ = f(x) from x0. It is the fluid limit, which the shares tend to.

        Parameters
        ----------
        times : array_like
            Increasing times.

        Returns
        -------
        ndarray
            The solution, as (times, species).

        Examples
        --------
        >>> import limits
        >>> from limitcore import Population
        >>> decay = Population({"A": 1}, [({"A": -1}, "A")])
        >>> limits.population_limit(decay).path([0, 1]).round(3).tolist()
        [[1.0], [0.368]]
        """
        clock = inputs.increasing("times", times)
        return self._flow_through(clock).path(clock)

    def fluctuation(self, time: float) -> Gaussian:
        """Give the limit N(0, V) of √N (x − the ODE), where V′ = JV + VJᵀ + Q along the ODE.

        Parameters
        ----------
        time : float
            Since the start at x0.

        Returns
        -------
        Gaussian
            The law at that time.

        Examples
        --------
        >>> import limits
        >>> from limitcore import Population
        >>> decay = Population({"A": 1}, [({"A": -1}, "A")])
        >>> limits.population_limit(decay).fluctuation(1).var().round(4)
        array([0.2325])
        """
        end = inputs.nonnegative("time", time)
        if not end:
            return centred(np.zeros((self.model.dim, self.model.dim)))
        return centred(self.flow(end).fluctuations.between(0.0, end)[1])

    def refinement(self, times: ArrayLike) -> Array:
        """Give b, where the mean from x0 is the ODE + b/N, up to smaller terms.

        It solves b′ = Jb + ½ ∇²f : V. Rates that hold N add their own term in 1/N.

        Parameters
        ----------
        times : array_like
            Increasing times.

        Returns
        -------
        ndarray
            b, as (times, species).

        Examples
        --------
        >>> import limits
        >>> from limitcore import Population
        >>> sis = Population({"I": 0.5}, [({"I": 1}, "2 * I * (1 - I)"), ({"I": -1}, "I")])
        >>> limits.population_limit(sis).refinement([1, 20]).round(3).tolist()
        [[-0.4], [-1.0]]
        """
        clock = inputs.increasing("times", times)
        return np.array(list(map(self._flow_through(clock).bias, clock.tolist())))

    def _flow_through(self, times: Array) -> Flow:
        """For the start alone, any short stretch will do."""
        return self.flow(times[-1] or 1e-9 * self.field.scale / self.field.typical_rate())

    def expectation(self, of: str, times: ArrayLike | None = None) -> Expectation:
        """State the refined mean of a quantity g: g at the limit, + (∇g · b + ½ ∇²g : V)/N.

        Parameters
        ----------
        of : str
            g, as a formula in the shares and the parameters. It must be smooth at the limit.
        times : array_like, optional
            For runs from x0, the times at which they are saved. By default they are stationary.

        Returns
        -------
        Expectation
            A claim for `compare.check` or `limitlab.verify`. It has no term if that is 0.

        Examples
        --------
        >>> import limits
        >>> from limitcore import Population
        >>> sis = Population({"I": 0.1}, [({"I": 1}, "2 * I * (1 - I)"), ({"I": -1}, "I")])
        >>> limits.population_limit(sis).expectation("I")
        Expectation: the mean of I is 0.5 - 1/N, up to smaller terms
        """
        quantity = Quantity(of, self.model)
        stated = partial(Expectation, quantity.text, name=None if quantity.text == of else of)
        if times is None:
            rest = self.at_rest
            constant = quantity.coefficient(rest.point, rest.cov, rest.bias)
            term = f"{constant:.7g}/N" if constant else None
            return stated(quantity.value(rest.point), term)
        clock = inputs.increasing("times", times)
        known = self._flow_through(clock)

        def flow_to(t: float) -> Flow:
            return known if t <= known.end else self.flow(t)

        def limit(t: float) -> float:
            return quantity.value(flow_to(t).path(t))

        def term_at(size: float, t: float) -> float:
            flow = flow_to(t)
            cov = flow.fluctuations.between(0.0, t)[1]
            return quantity.coefficient(flow.path(t), cov, flow.bias(t)) / size

        has_a_term = any(term_at(1.0, t) for t in clock.tolist())
        return stated(limit, term_at if has_a_term else None)

    @property
    def title(self) -> Description:
        names = self.model.names
        listed = ", ".join(names if len(names) <= 4 else [names[0], names[1], "…", names[-1]])
        return words(f"the population of {listed}")

    def describe_flow(self, end: float) -> Description:
        start, last = (self.model.in_words(x) for x in self.path([0.0, end]))
        ode = words("For ", self.title, ", the shares tend to the ODE ", formula("x′ = f(x)"))
        course = detail(f", which goes from {start} to {last} by ", formula(f"t = {end:g}"))
        noise = words(
            formula("u = √N (x − the ODE)"), " tends to ", formula("du = J u dt + Q^½ dW")
        )
        where = words(", with ", formula("J"), " and ", formula("Q"), " taken along the ODE")
        return sentences(words(ode, course), words(noise, where))

    def describe_rest(self) -> Description:
        u, process = formula("u = √N (x − π)"), formula("du = J u dt + Q^½ dW")
        values = {"π": self.fixed_point, "J": self.jacobian, "Q": self.noise_cov}
        lines = [detail(formula(f"{name} = {text.numbers(x)}")) for name, x in values.items()]
        return sentences(words("For ", self.title, ", ", u, " tends to ", process), *lines)

    def __repr__(self) -> str:
        try:
            bias = text.numbers(self.bias)
        except InputError as error:
            return f"The ODE of {self.title}, and the fluctuations about it.\n{error}"
        return f"{self.describe_rest()}\nThe mean of x is near π + b/N, where b = {bias}."


def population_limit(population: Population) -> PopulationLimit:
    """Derive a population's fluid limit, its fluctuations and its refinement, from its rates.

    The derivatives are exact, and nothing is simulated. Each part is computed when you first ask
    for it, and is refused only if that part does not exist.

    Parameters
    ----------
    population : Population
        The transitions, their rates and the start.

    Returns
    -------
    PopulationLimit
        The limits from x0, and those in stationarity.

    Raises
    ------
    InputError
        If a rate does not settle as N grows, or is negative or undefined at the start.

    References
    ----------
    Kurtz (1970, 1971), Journal of Applied Probability 7 and 8.
    Gast and Van Houdt (2017), A refined mean field approximation.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Population
    >>> sir = Population(
    ...     x0={"S": 0.9, "I": 0.1},
    ...     transitions=[({"S": -1, "I": 1}, "2 * S * I"), ({"I": -1}, "I")],
    ... )
    >>> limit = limits.population_limit(sir)
    >>> print(limit.path([2]).round(4), limit.fluctuation(2).var().round(4))
    [[0.4554 0.204 ]] [1.4416 0.4708]
    """
    inputs.instance("population", population, Population, "a Population")
    mean_field(population).require_a_start()
    return PopulationLimit(population)
