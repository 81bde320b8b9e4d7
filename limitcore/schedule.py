"""LPSA's step sizes, projection probabilities and clocks."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.variants import VARIANTS, Variant

_SUMMED_TERMS = 4096
LONGEST_INTERVAL = 10_000
# Far beyond this, double precision cannot tell n + offset from n + 1 + offset.
LARGEST_OFFSET = 1e15
# With a larger one, the steps would not begin to fall within most runs.
_LONGEST_ADVISED_OFFSET = 1e9


class ProjectionOptions(TypedDict, total=False):
    beta: float
    gamma: float
    variant: str
    interval: int | None


@dataclass(frozen=True, kw_only=True)
class PowerLaws:
    """ηₙ = η₀/(n + offset)^α and pₙ = min(γ ηₙ^β, 1). Arrays make many schedules at once."""

    eta0: float | Array
    alpha: float | Array
    beta: Any = 0.0
    gamma: float | Array = 1.0
    variant: str = "plain"
    interval: int | None = None
    offset: float = 0.0

    @property
    def form(self) -> Variant:
        return VARIANTS[self.variant]

    def step_size(self, n: ArrayLike) -> Array:
        return self.eta0 * (np.asarray(n, float) + self.offset) ** -self.alpha

    def probability(self, n: ArrayLike) -> Array:
        if self.interval:
            return 1.0 * (np.asarray(n) % self.interval == 0)
        return np.minimum(self.gamma * self.step_size(n) ** self.beta, 1.0)

    def lookahead(self, n: ArrayLike) -> Array:
        """Debiased LPSA takes its gradient this many sampled gradients away from the iterate."""
        return self.step_size(n) ** (1 - self.beta) / self.gamma

    @property
    def stays_feasible(self) -> bool:
        """Whether steps that are sure to be projected take their gradients on the feasible set."""
        return (self.interval or 1) == 1 and not self.form.looks_ahead

    def gain(self, n: ArrayLike, curvature: float | Array) -> Array:
        """The share of an error that a step removes, at this curvature. Above 2 it is unstable."""
        ahead = self.lookahead(n) if self.form.looks_ahead else 0.0
        return self.step_size(n) * curvature * (1 + curvature * ahead)

    def advice_for_first_step(self, wanted: float) -> str:
        """Say which η₀, or which offset, would bring the first step down to this size."""
        advice = f"Lower eta0, the first step size, to about {wanted:.2g}."
        if self.offset:
            advice = f"Lower eta0 to about {wanted * (1 + self.offset) ** self.alpha:.2g}."
        excess = float(self.eta0 / wanted)
        if self.step_size(1) <= wanted or excess > _LONGEST_ADVISED_OFFSET**self.alpha:
            return advice
        offset = text.round_up(excess ** float(1 / self.alpha) - 1, 2)
        return f"{advice} Or raise offset to about {offset:.10g}, which keeps the limit as it is."


@dataclass(frozen=True, kw_only=True)
class Schedule(PowerLaws):
    """Step sizes ηₙ = η₀/(n + offset)^α and LPSA's projection probabilities pₙ = min(γ ηₙ^β, 1).

    With the defaults every step is projected. β decides the kind of limit: a diffusion below ½,
    and a jump process between ½ and 1.

    Parameters
    ----------
    eta0
        η₀, which scales the steps. With no offset it is the first step size.
    alpha
        α, the power at which the steps fall. It is above 0 and at most 1.
    beta
        β, from 0 to 1. The larger it is, the rarer projections become.
    gamma
        γ, which scales the probability of a projection.
    variant
        "plain", "debiased" or "proxskip". The last two correct the bias of rare projections:
        debiased LPSA by a second gradient, and ProxSkip by a control variate.
    interval
        If given, a projection follows every so many steps and is not random. This is classical
        Local SGD. It cannot be combined with `beta`, `gamma` or `variant`.
    offset
        A number of steps, 0 or more, that is added to n. It need not be whole. It keeps the first
        steps small where the limit needs a large η₀, and it does not change the limit.

    Attributes
    ----------
    eta0, alpha, beta, gamma, variant, interval, offset
        As given.

    Methods
    -------
    constant
        A schedule whose step size does not fall.
    projections
        The expected number of projections in n steps.
    clock
        The limit's time after n steps.

    References
    ----------
    Liang, Han, Li and Zhang, *Asymptotic Behaviors of Projected Stochastic Approximation: A Jump
    Diffusion Perspective*, NeurIPS 2022.

    Liang and others, arXiv 2304.12953, for debiased LPSA. Mishchenko and others (2022), for
    ProxSkip.

    Examples
    --------
    >>> from limitcore import Schedule
    >>> print(Schedule(eta0=0.5, alpha=0.8, beta=0.2))
    η₀ = 0.5, α = 0.8, β = 0.2, γ = 1
    >>> print(Schedule(eta0=30, alpha=1, offset=100))
    η₀ = 30, α = 1, offset = 100, β = 0, γ = 1
    """

    eta0: float
    alpha: float
    beta: float = 0.0
    gamma: float = 1.0

    def __post_init__(self) -> None:
        for name in ("eta0", "alpha", "gamma"):
            object.__setattr__(self, name, inputs.positive(name, getattr(self, name)))
        object.__setattr__(self, "beta", inputs.nonnegative("beta", self.beta))
        object.__setattr__(self, "offset", inputs.nonnegative("offset", self.offset))
        if self.offset > LARGEST_OFFSET:
            raise InputError(
                f"offset must be at most {LARGEST_OFFSET:g}, but is {self.offset:g}. For steps "
                "that do not fall, use Schedule.constant."
            )
        for name in ("alpha", "beta"):
            if getattr(self, name) > 1:
                raise InputError(f"{name} must be at most 1, but is {getattr(self, name):g}.")
        if not isinstance(self.variant, str) or self.variant not in VARIANTS:
            hint = inputs.suggestion(str(self.variant), VARIANTS)
            raise InputError(f"variant cannot be {inputs.shown(self.variant)}. {hint}")
        if self.interval is not None:
            interval = inputs.count("interval", self.interval, most=LONGEST_INTERVAL)
            object.__setattr__(self, "interval", interval)
            if (self.beta, self.gamma, self.variant) != (0, 1, "plain"):
                raise InputError(
                    "interval replaces the random projections, on which beta, gamma and variant "
                    "act. Leave those out, or interval."
                )

    @classmethod
    def constant(cls, eta: float, **options: Unpack[ProjectionOptions]) -> "Schedule":
        """A schedule with α = 0. It can be run and forecast, but it has no limit as n grows.

        Parameters
        ----------
        eta
            The size of every step.
        **options
            `beta`, `gamma`, `variant` or `interval`, as for `Schedule`.

        Returns
        -------
        Schedule
            The schedule.

        Examples
        --------
        >>> from limitcore import Schedule
        >>> print(Schedule.constant(0.1, interval=5))
        η₀ = 0.1, α = 0, projecting every 5 steps
        """
        schedule = cls(eta0=eta, alpha=1.0, **options)
        if schedule.offset:
            raise InputError("An offset has no effect on a constant step size. Leave it out.")
        object.__setattr__(schedule, "alpha", 0.0)
        return schedule

    def __str__(self) -> str:
        steps = f"η₀ = {self.eta0:.4g}, α = {self.alpha:.4g}"
        if self.offset:
            steps += f", offset = {self.offset:,.10g}"
        if self.interval:
            return f"{steps}, projecting every {self.interval:,} steps"
        variant = "" if self.variant == "plain" else f", {self.variant}"
        return f"{steps}, β = {self.beta:.4g}, γ = {self.gamma:.4g}{variant}"

    def projections(self, n: ArrayLike) -> Array:
        """The expected number of projections in n steps, p₁ + … + pₙ.

        In federated learning each projection is a round of communication.

        Parameters
        ----------
        n
            A number of steps, or an array of them.

        Returns
        -------
        ndarray
            The expected numbers, in the shape of `n`.

        Examples
        --------
        >>> from limitcore import Schedule
        >>> Schedule(eta0=1, alpha=1, beta=0.5).projections([100, 10_000]).round()
        array([ 19., 199.])
        """
        steps = np.asarray(n, float)
        if self.interval:
            return steps // self.interval
        if self.alpha * self.beta == 0:
            return steps * self.probability(1)
        # The chance is 1 up to this step.
        reach = np.log(self.gamma * self.eta0**self.beta) / (self.alpha * self.beta)
        certain = np.clip(np.floor(np.exp(min(reach, 50.0)) - self.offset), 0, steps)
        later = clock_between(self, certain, steps, self.beta)
        return certain + self.gamma * later

    def clock(self, n: ArrayLike, *, power: float = 1.0) -> Array:
        """The limit's time after n steps: the sum of ηₖ^power over k = 1, …, n.

        Parameters
        ----------
        n
            A number of steps, or an array of them.
        power
            1 gives the time of the diffusion limit, and β that of the jump limit.

        Returns
        -------
        ndarray
            The times, in the shape of `n`.

        Examples
        --------
        >>> from limitcore import Schedule
        >>> Schedule(eta0=1, alpha=1).clock([1, 2, 10**6]).round(2)
        array([ 1.  ,  1.5 , 14.39])
        """
        return clock_between(self, 0, n, power)


def clock_between(
    schedule: Schedule, first: ArrayLike, last: ArrayLike, power: float = 1.0
) -> Array:
    """The sum of ηₖ^power over first < k ≤ last. A difference of two clocks would lose digits."""
    s, ends = schedule.alpha * power, [np.asarray(n, float) for n in (first, last)]
    sums = _first_sums(float(s), schedule.offset)
    before, head = (sums[np.minimum(n, _SUMMED_TERMS).astype(int)] for n in ends)
    # Euler–Maclaurin about the midpoints gives the other terms to rounding.
    low, high = (np.maximum(n, _SUMMED_TERMS) + 0.5 for n in ends)
    a = low + schedule.offset
    b = high + schedule.offset
    span = np.log1p((high - low) / a)
    integral = a ** (1 - s) * span * exprel((1 - s) * span)
    tail = integral + s / 24 * (b ** (-s - 1) - a ** (-s - 1))
    return schedule.eta0**power * (head - before + tail)


@lru_cache(maxsize=16)
def _first_sums(s: float, offset: float) -> Array:
    """Sum (k + offset)^(−s) up to each small k. A bisection on the clock asks for these often."""
    terms = (np.arange(1.0, _SUMMED_TERMS + 1) + offset) ** -s
    return inputs.frozen(np.concatenate([[0.0], np.cumsum(terms)]))
