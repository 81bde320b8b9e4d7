"""LPSA's mean and covariance at finite n, with no Monte Carlo error.

A step is unstable if ηλ > 2, where λ is the largest curvature. Errors then grow until the step size
has fallen far enough. If they grow more than a thousandfold, the forecast cannot be trusted for a
while, and its `reliable` is false at those sizes.

- If the gradient is linear, the forecast's rounding errors grow too. It is reliable again once they
  have faded.
- For any other problem, the linearisation explodes although the problem itself may not. So the
  forecast starts afresh from x* at the first stable step, and is NaN before that. It is reliable
  once the slowest direction has forgotten 99% of that start.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs, text
from limitcore.curves import log_spaced
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.inputs import Array
from limitcore.laws import Covariance
from limitcore.moment_gaps import DEFAULT_KS, DEFAULT_W1, arrival
from limitcore.projected import Problem
from limitcore.projected.problem import stiffest
from limitcore.schedule import PowerLaws, Schedule
from limits.projected.arrival import Gaps, gaps_to
from limits.projected.curvature import SecondOrderMean
from limits.projected.linear_model import LinearModel, linear_model
from limits.projected.linearisation import linearise
from limits.projected.log_steps import FEWEST_STEPS, Integrator, State
from limits.projected.recursion import Recursion
from limits.projected.regimes import lpsa_limit

_SINGLE_STEPS, _SINGLE_NUMBERS = 1024, 2**21
"""Steps are taken one by one for this long, or until they have touched this many numbers."""
DAMPED_GAIN = 1.8
"""Below this ηλ a direction is damped, and soon smooth in n."""
_MOST_UNDAMPED_STEPS = 2**16
_MILD_GROWTH = np.log(1e3)
_LARGE_MODEL = 256
_LARGEST_SHIFT = 0.5
"""The second-order shift of x, over its distance from x*, beyond which the expansion fails."""


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """The moments of LPSA's iterate at some step counts, which `lpsa_forecast` returns.

    Each array has a first axis with an entry for each save. The iterate is x, its projection onto
    the constraints is u = P x, and the rest is v = x − u.

    Attributes
    ----------
    times
        The step counts n.
    mean
        E x, as (saves, dim).
    cov
        Cov x, as (saves, dim, dim). It is refused if v is too large to be followed in all its
        directions.
    u_mean, u_cov
        The mean and covariance of u. In a federated problem that is the clients' consensus model.
    mse
        The mean squared error, E‖u − x*‖².
    v_square
        E‖v‖². In a federated problem, the clients' average squared distance from u.
    excess_loss
        E f(u) − f(x*), to second order. It is refused for a field that is no gradient.
    reliable
        False at a save that unstable early steps, or the distance from x*, may have spoilt.
    exact
        True for a quadratic, unless v is too large to be followed in all its directions.
    method
        A few words that name the approximations that were made.
    reaches_limit_at
        The n from which the mean and the variances stay within the default tolerance of the
        limit's. None if that is beyond 10¹⁵. It does not depend on `times`. A run agrees somewhat
        later, since its sampling error must fit within the tolerance too.

    Methods
    -------
    cross_cov
        The covariance between the iterates at two saves.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
    >>> schedule = Schedule.constant(0.25)
    >>> forecast = limits.lpsa_forecast(problem, schedule, save_at=[1, 2])
    >>> print(forecast.method, forecast.u_mean[:, 0].round(3), forecast.mse.round(4))
    exact [0.5  0.75] [0.3125 0.1406]
    """

    times: NDArray[np.int64]
    exact: bool
    method: str
    reliable: NDArray[np.bool_]
    _model: LinearModel
    _integrator: Integrator
    _optimum: Array
    _means: Array
    _covs: Array
    _start: Array

    @cached_property
    def reaches_limit_at(self) -> float | None:
        recursion = self._integrator.recursion
        assert isinstance(recursion.schedule, Schedule)
        sizes, gaps = gaps_ahead(self._model.local.problem, recursion.schedule, self._start)
        w1 = np.maximum(gaps.w1, gaps.outside)
        return arrival(sizes, np.maximum(gaps.ks / DEFAULT_KS, w1 / DEFAULT_W1))

    @property
    def mean(self) -> Array:
        model, spread = self._model, self._model.local.problem.feasible.spread
        return spread(self.u_mean) + self._means[:, model.rank : model.dim] @ model.across

    @property
    def cov(self) -> Array:
        return np.array([self.cross_cov(i, i) for i in range(len(self.times))])

    @property
    def u_mean(self) -> Array:
        return self._optimum + self._means[:, : self._model.rank] @ self._model.local.axes.T

    @property
    def u_cov(self) -> Array:
        axes, r = self._model.local.axes, self._model.rank
        return axes @ self._covs[:, :r, :r] @ axes.T

    @property
    def mse(self) -> Array:
        return self._squares[:, : self._model.rank].sum(axis=1)

    @property
    def v_square(self) -> Array:
        return self._squares[:, self._model.rank : self._model.dim].sum(axis=1)

    @property
    def excess_loss(self) -> Array:
        self._model.local.require_gradient("An excess loss", "Use mse.")
        return self._squares[:, : self._model.rank] @ self._model.local.curvatures / 2

    @cached_property
    def _squares(self) -> Array:
        return self._means**2 + np.maximum(np.diagonal(self._covs, axis1=1, axis2=2), 0)

    def cross_cov(self, later: int, earlier: int) -> Array:
        """The covariance between the iterates at two saves.

        Like `cov`, it is refused if v is too large to be followed in all its directions.

        Parameters
        ----------
        later, earlier
            The positions of the two saves in `times`.

        Returns
        -------
        ndarray
            Of shape (dim, dim), with a row for each coordinate at the save `later`.

        Examples
        --------
        >>> import limits
        >>> from limitcore import Quadratic, Schedule
        >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
        >>> schedule = Schedule.constant(0.25)
        >>> forecast = limits.lpsa_forecast(problem, schedule, save_at=[1, 2])
        >>> print(f"{forecast.cross_cov(1, 0)[0, 0]:.5f}")
        0.03125
        """
        model = self._model
        if not model.complete:
            raise InputError(
                f"A state of {model.local.problem.dim:,} numbers is too large for a forecast of "
                "its whole covariance. Use u_cov, mean, mse or v_square."
            )
        inputs.within_memory(model.local.problem.dim, len(self.times), model.local.problem.dim)
        return model.basis.T @ self._cross(later, earlier)[: model.dim, : model.dim] @ model.basis

    def _cross(self, later: int, earlier: int) -> Array:
        """The coins are independent of the past, so it follows the mean's recursion."""
        if later < earlier:
            return self._cross(earlier, later).T
        if (later, earlier) not in self._crosses:
            first, last = self.times[[earlier, later]].tolist()
            with np.errstate(all="ignore"):
                moved = self._integrator.follow((self._covs[earlier],), first, [last])
                self._crosses[later, earlier] = next(moved)[0]
        return self._crosses[later, earlier]

    @cached_property
    def _crosses(self) -> dict[tuple[int, int], Array]:
        return {}

    def __repr__(self) -> str:
        columns = (map(text.numbers, values) for values in (self.mse, self.u_mean))
        rows = zip(map(text.size, self.times), *columns, strict=True)
        return f"Forecast ({self.method})\n{text.table([('n', 'MSE', 'mean of u'), *rows])}"


def far_steps(problem: Problem) -> NDArray[np.int64]:
    """Where a forecast is compared with the limit."""
    each = 2 if problem.feasible.size > _LARGE_MODEL else 6
    return log_spaced(1, inputs.LARGEST_SIZE, each * round(np.log10(inputs.LARGEST_SIZE)) + 1)


def gaps_ahead(problem: Problem, schedule: Schedule, x0: Array) -> tuple[Array, Gaps]:
    """Many sizes, and the gaps between the forecast and the limit at each."""
    limit, sizes = lpsa_limit(problem, schedule), far_steps(problem)
    forecast = from_start(problem, schedule, sizes, x0)
    with np.errstate(all="ignore"):
        gaps = gaps_to(limit, x0, sizes.astype(float), partial(part_moments, forecast))
    return sizes.astype(float), Gaps(*(np.where(forecast.reliable, g, np.inf) for g in gaps))


def part_moments(
    forecast: Forecast, part: str, index: int, centre: Array | float = 0.0
) -> tuple[Array, Covariance]:
    """The mean less `centre`, and the covariance, of "u" or of "v" at one save."""
    inputs.one_of("part", part, ("u", "v"))
    model, r, cov = forecast._model, forecast._model.rank, forecast._covs[index]
    if part == "u":
        mean = (forecast._optimum - centre) + model.local.axes @ forecast._means[index, :r]
        return mean, Covariance(model.local.axes, cov[:r, :r])
    v = slice(r, model.dim)
    rest = model.rest_weight * cov[model.dim - 1, model.dim - 1]
    mean = forecast._means[index, v] @ model.across - centre
    return mean, Covariance(model.across.T, cov[v, v], rest)


def u_pair(forecast: Forecast, saves: tuple[int, int], weights: tuple[Array, Array]) -> Covariance:
    """The covariance of weights[0] @ u at the first save + weights[1] @ u at the second."""
    (i, j), r, axes = saves, forecast._model.rank, forecast._model.local.axes
    cross, covs = forecast._cross(i, j)[:r, :r], forecast._covs[:, :r, :r]
    core = np.block([[covs[i], cross], [cross.T, covs[j]]])
    return Covariance(np.hstack([each @ axes for each in weights]), core)


def lpsa_forecast(
    problem: Problem, schedule: Schedule, *, save_at: ArrayLike, x0: ArrayLike | None = None
) -> Forecast:
    """Compute the mean and covariance of LPSA's iterate after n steps, with no simulation.

    A limit says where the iterates end up, and a forecast says how far they have come at a given n.
    For a quadratic, the mean m and covariance C of x − x* follow a recursion exactly. With the step
    size η, the probability p of a projection P, B = I − ηH and Q = I − P, one step is

        m′ = B m − η g,      C′ = B C Bᵀ + η² Σ,
        m ← m′ − p Q m′,     C ← (1 − p) C′ + p P C′ P + p (1 − p) (Q m′)(Q m′)ᵀ.

    g, H and Σ are the gradient, the Hessian and the noise's covariance at the optimum x*. Any other
    problem is expanded about x*. The recursion is solved in strides in log n, so a large n costs
    little more than a small one. There is a warning if the result is not reliable.

    Parameters
    ----------
    problem
        The objective, its noise and its constraints, such as a `limitcore.Quadratic`.
    schedule
        The step sizes, the projection probabilities and the variant. The step may be constant.
    save_at
        The increasing step counts n, up to 10¹⁵.
    x0
        The starting point. By default that of `discrete.lpsa`.

    Returns
    -------
    Forecast
        The moments at each of the step counts.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem = Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
    >>> schedule = Schedule(eta0=0.5, alpha=0.8, beta=0.2)
    >>> forecast = limits.lpsa_forecast(problem, schedule, save_at=[10**3, 10**12])
    >>> print(*(f"{mse:.1e}" for mse in forecast.mse))
    5.7e-04 3.1e-11
    """
    linearise(problem)
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    saves, start = inputs.steps("save_at", save_at, last=inputs.LARGEST_SIZE), problem.start(x0)
    forecast = from_start(problem, schedule, saves, start)
    if not forecast.reliable.all():
        cause = "rounding, because the early steps are unstable"
        if not problem.linear_gradient:
            cause = "the linearisation, because the iterates are or were far from the optimum"
        message = (
            f"The forecast at n = {inputs.shown(saves[~forecast.reliable])} may be spoilt by "
            f"{cause}. Simulate those sizes, or change eta0 = {schedule.eta0:g} or the offset."
        )
        warnings.warn(message, LimitWarning, stacklevel=2)
    return forecast


def from_start(
    problem: Problem, schedule: Schedule, saves: NDArray[np.int64], x0: Array
) -> Forecast:
    """The forecast for replicas that all begin with the model x0."""
    return propagate(problem, schedule, saves, 0, problem.feasible.spread(x0)[None])


def propagate(
    problem: Problem,
    schedule: Schedule,
    saves: NDArray[np.int64],
    step: int,
    states: Array,
    model: LinearModel | None = None,
) -> Forecast:
    """The forecast from the moments of some states, as rows, at a step up to the first save."""
    local, feasible = linearise(problem), problem.feasible
    own, model = model is None, model or linear_model(local)
    recursion, exact = Recursion(model, schedule), problem.exactly_linear and model.complete
    inputs.within_memory(recursion.dim, len(saves), recursion.dim)
    optimum = local.optimum_from(start := feasible.model(states.mean(axis=0)))
    state = recursion.state(*_moments(model, states - feasible.spread(optimum)))
    undamped, growth = _instability(model, schedule, step, int(saves[-1]))
    rates = model.eigenvalues.real
    slowest = rates[rates > inputs.ROUNDING * rates[-1]][0]
    decay = 2 * slowest * np.maximum(schedule.clock(saves) - schedule.clock(undamped), 0)
    if growth < _MILD_GROWTH:
        reliable = np.full(len(saves), True)
    elif problem.linear_gradient:
        # Rounding errors arise at the peak, and fade no faster than the slowest direction.
        fall = np.log(schedule.step_size(1) / schedule.step_size(saves))
        reliable = 2 * growth - decay + 2 * fall < np.log(1e-6 / 2e-16)
    else:
        # The linearisation would explode where the problem does not, so it starts afresh.
        step, state, reliable = undamped, (0 * state[0], 0 * state[1]), decay > np.log(100)
    cost = recursion.dim * (recursion.dim + recursion.period)
    single = int(np.clip(_SINGLE_NUMBERS // cost, FEWEST_STEPS, _SINGLE_STEPS))
    tolerance = 1e-6 if exact else 1e-4
    integrator = Integrator(recursion, undamped // recursion.period + single, tolerance)
    curvature = None
    if own and not problem.linear_gradient and step <= saves[-1]:
        curvature = SecondOrderMean(model, schedule, optimum, step, int(saves[-1]))
    with np.errstate(all="ignore"):
        means, covs = _follow(integrator, state, step, saves, curvature)
        if curvature is not None:
            shifts, x = np.zeros_like(means), slice(model.dim)
            shifts[saves >= step] = curvature.shifts(integrator, saves[saves >= step])
            square = np.sum(means[:, x] ** 2, axis=1) + np.einsum("kii->k", covs[:, x, x])
            small = np.sum(shifts[:, x] ** 2, axis=1) <= _LARGEST_SHIFT**2 * square + 1e-30
            means[small], reliable = (means + shifts)[small], reliable & small
    method = "exact" if exact else "linear" if problem.exactly_linear else "linearised"
    method += ", with a second-order mean" if curvature else ""
    method += "" if model.complete else ", v reduced"
    return Forecast(saves, exact, method, reliable, model, integrator, optimum, means, covs, start)


def _follow(
    integrator: Integrator,
    state: State,
    step: int,
    saves: NDArray[np.int64],
    curvature: SecondOrderMean | None,
) -> tuple[Array, Array]:
    """The means and covariances, which are NaN at saves before `step`."""
    recursion, nodes = integrator.recursion, curvature.steps if curvature else set()
    means = np.full((len(saves), recursion.dim), np.nan)
    covs = np.full((*means.shape, recursion.dim), np.nan)
    places = {n: i for i, n in enumerate(saves.tolist()) if n >= step}
    stops = sorted({*places, *nodes})
    for n, (mean, cov) in zip(stops, integrator.follow(state, step, stops), strict=True):
        if not np.abs(cov).max() < 1e250 or not np.abs(mean).max() < 1e125:
            raise _unstable(recursion.model, recursion.schedule, f"overflows by step {n:,}")
        if n in places:
            means[places[n]], covs[places[n]] = mean[:, 0], cov
        if curvature and n in nodes:
            curvature.note(n, (mean, cov))
    return means, covs


def _moments(model: LinearModel, errors: Array) -> tuple[Array, Array]:
    z = model.coordinates(errors)
    centred = z - z.mean(axis=0)
    cov = centred.T @ centred / max(len(z) - 1, 1)
    if model.rest_weight:
        whole = model.local.problem.feasible.square(errors) - np.sum(z**2, axis=1)
        cov[-1, -1] = max(whole.mean(), 0.0)
    return z.mean(axis=0), cov


def _instability(model: LinearModel, schedule: Schedule, step: int, last: int) -> tuple[int, float]:
    """The last step that is not well damped, and the log of the growth up to it."""
    n = step + np.arange(1, min(last - step, _MOST_UNDAMPED_STEPS + 1) + 1)
    # While every step is projected, only the feasible curvatures count.
    always = (schedule.probability(n) == 1) & schedule.stays_feasible
    if model.local.symmetric:
        steepest = np.where(always, model.local.curvatures[-1], model.spectrum[0][-1])
        gains = rates = schedule.gain(n, steepest)
    else:
        feasible = stiffest(np.linalg.eigvals(model.local.drift))
        gains = schedule.gain(n, np.where(always, feasible, stiffest(model.eigenvalues)))
        rates = np.abs(gains) ** 2 / np.maximum(gains.real, 1e-12 * np.abs(gains))
    undamped = int(n[rates > DAMPED_GAIN].max(initial=step))
    if undamped - step > _MOST_UNDAMPED_STEPS and rates[-1] > 1.999:
        raise _unstable(model, schedule, f"is still not damped at step {undamped:,}")
    return undamped, float(np.log(np.abs(gains[rates > 2] - 1)).sum())


def _unstable(model: LinearModel, schedule: PowerLaws, symptom: str) -> DivergenceError:
    advice = model.local.problem.step_advice(model.local.optimum, schedule)
    return DivergenceError(f"The forecast {symptom}: the steps are unstable. {advice}")
