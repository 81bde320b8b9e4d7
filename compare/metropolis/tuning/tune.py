"""The public function: check the input, warm up, find the peak and judge the limit's rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from compare.metropolis.tuning import gradients
from compare.metropolis.tuning.peak import (
    Peak,
    Prober,
    elongation,
    hamiltonian_peak,
    smooth_peak,
    standard_error,
)
from compare.metropolis.tuning.result import Tuning
from compare.metropolis.tuning.rule import KINDS, rule_on
from compare.metropolis.tuning.warm_up import WarmUp, warm_up
from discrete.metropolis.densities import density as densities
from discrete.metropolis.densities.density import Density
from discrete.metropolis.densities.sweeps import Chains
from limitcore import inputs
from limitcore.engine.executor import Progress, thread_count
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.inputs import Array, Seed
from limitcore.posterior import HasPosterior

LARGEST_DIMENSION = 512
REPLICAS, PRECISION, MAX_STEPS = 256, 0.01, 100_000
_FEWEST_REPLICAS, _MOST_REPLICAS, _MOST_NUMBERS = 64, 2**14, 2**19
_FEWEST_STEPS, _USUAL_STEPS = 1000, 3000
_FINEST = 0.002


def tune(
    log_density: StateFunction | HasPosterior,
    *,
    x0: ArrayLike | None = None,
    sampler: str = "rwm",
    cov: ArrayLike | str | None = None,
    length: float | None = None,
    gradient: Callable[[Array], Array] | None = None,
    precision: float = PRECISION,
    max_steps: int = MAX_STEPS,
    replicas: int = REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Tuning:
    """Find the most efficient step of RWM, MALA or HMC on any log density.

    Efficiency is the mean squared jump E min(1, e^Q) ‖y − x‖² in stationarity, in the metric of
    `cov`. For HMC it is divided by the number of leapfrog steps. No limit is assumed: chains are
    warmed up and tested for mixing, and then try a grid of steps. The result also says whether the
    limit's acceptance rate is the best on this target, and if not, which condition fails.

    Parameters
    ----------
    log_density
        log π up to a constant: a formula in x[0], x[1], …, or a callable from (replicas, dim) to
        (replicas,). A point where it is not finite is outside the support. Or it is a
        `LeastSquares`, `Logistic` or `Softmax` of n rows, which stands for the posterior
        exp(−Σ loss − ½ n · ridge ‖w‖²).
    x0
        A point in the support, of up to 512 coordinates. If you know of several modes, give a
        row in each. For a regression it is 0 by default.
    sampler
        "rwm", "mala" or "hmc".
    cov
        The covariance of the proposals' noise for a step of 1, which for HMC is the inverse mass: a
        matrix, a list of variances, or "target" for the target's own as the warm-up estimates it.
        By default it is the identity.
    length
        The length of HMC's trajectories, which a whole number of leapfrog steps fills.
        By default it is 1.
    gradient
        The gradient of a callable log density, from (replicas, dim) to the same shape. It is used
        only if the density cannot be compiled. Differences serve if there is no other.
    precision
        The radius of the step's interval to aim at, as a share of the step, for RWM and MALA.
    max_steps
        The most proposals and leapfrog steps that a chain's warm-up may take, roughly.
    replicas
        The number of independent chains, from 64 to 16,384. Times dim it may be up to 2¹⁹.
    rng
        A seed or a NumPy generator. The result records its seed, so that it can be repeated.
    threads
        By default all cores, or one for a density that runs in NumPy.
    progress
        A function that is called now and then with a rough share of the work that is done.
    compiled
        False runs the same chains in NumPy.

    Returns
    -------
    Tuning
        The best step, its acceptance rate, the efficiency curve and the state of the limit's rule.

    Raises
    ------
    MixingError
        If the chains do not mix. They cannot see a mode that none of them is drawn to.
    InputError
        If the efficiency has no clear peak, as with very heavy tails, or if the density's values
        are too coarsely rounded, as float32 values of a million are.

    Examples
    --------
    In three dimensions the best rate is 0.315, and not the limit's 0.234.

    >>> import compare
    >>> tuned = compare.tune(lambda x: -(x**2).sum(axis=1) / 2, x0=[0, 0, 0], rng=0)
    >>> print(f"{tuned.step.value:.1f}, {tuned.acceptance.value:.1f}, {tuned.rule.holds}")
    1.4, 0.3, False
    """
    inputs.one_of("sampler", sampler, tuple(KINDS))
    if sampler == "hmc":
        length = 1.0 if length is None else inputs.positive("length", length)
    elif length is not None:
        raise InputError(f'length is for sampler="hmc", and {sampler} has none. Leave it out.')
    if not _FINEST <= inputs.positive("precision", precision) <= 0.1:
        raise InputError(f"precision must be from {_FINEST} to 0.1, but is {precision:g}.")
    if inputs.count("max_steps", max_steps, most=inputs.MOST_STEPS) < _FEWEST_STEPS:
        raise InputError(f"max_steps must be at least {_FEWEST_STEPS:,}, but is {max_steps}.")
    if progress is not None:
        inputs.instance("progress", progress, Callable, "a function of the share that is done")
    plain, starts = _density_and_starts(log_density, gradient, x0, replicas, compiled=compiled)
    job = _Job(
        sampler=sampler,
        starts=starts,
        metric=_metric(cov, plain.dim),
        length=length,
        precision=float(precision),
        max_steps=int(max_steps),
        seed=inputs.seed(rng),
        threads=None if threads is None else thread_count(threads),
        progress=progress or (lambda share: None),
    )
    # The matrices are small, and BLAS's waiting threads would take the cores from the kernels.
    with threadpool_limits(1):
        if isinstance(log_density, HasPosterior):
            return job.tuned(job.warmed(plain))
        density = densities.traced(plain, log_density, compiled=compiled)
        warm = job.warmed(density)
        if not _matches(plain, warm.chains):
            reason = "The function behaves otherwise on symbols than on numbers."
            warm = job.warmed(replace(plain, in_numpy=reason))
        return job.tuned(warm)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Job:
    """The checked arguments of `tune`."""

    sampler: str
    starts: Array
    metric: Array | None
    """The Cholesky factor of `cov`, or None if that is to be the target's."""
    length: float | None
    precision: float
    max_steps: int
    seed: int
    threads: int | None
    progress: Progress

    def warmed(self, density: Density) -> WarmUp:
        chains = Chains(density, self.starts.copy(), self.seed, self.threads, self._report)
        guess = np.eye(density.dim) if self.metric is None else self.metric
        return warm_up(chains, guess, self.max_steps)

    def leapfrogs(self, step: float) -> int:
        if self.length is not None:
            return round(self.length / step)
        return int(self.sampler == "mala")

    def tuned(self, warm: WarmUp) -> Tuning:
        kind = KINDS[self.sampler]
        chains = warm.chains
        target_cov = np.atleast_2d(np.cov(warm.states.reshape(-1, chains.density.dim).T))
        metric = _cholesky(target_cov) if self.metric is None else self.metric
        prober = Prober(warm, metric, self.leapfrogs)
        chains.density = self._with_gradient(warm, metric, prober.widths[-1])
        if self.length is None:
            peak = smooth_peak(prober, kind.rate, kind.ratio, self.precision)
        else:
            peak = hamiltonian_peak(prober, kind.rate, self.length)
        leapfrogs = self.leapfrogs(peak.step.value)
        rule = rule_on(warm, metric, kind, peak, leapfrogs)
        scan = peak.scan
        columns = scan.steps, scan.rates, scan.means, standard_error(scan.efficiencies)
        self.progress(1.0)
        return Tuning(
            sampler=kind.name,
            step=peak.step,
            acceptance=peak.acceptance,
            efficiency=peak.efficiency,
            length=self.length,
            leapfrog_steps=None if self.length is None else leapfrogs,
            rule=rule,
            curve=np.column_stack(columns),
            cov=metric @ metric.T,
            target_cov=target_cov,
            states=chains.states,
            r_hat=warm.r_hat,
            warm_up_steps=warm.steps,
            steps=chains.steps,
            gradient=chains.density.gradient_from,
            in_numpy=chains.density.in_numpy,
            seed=self.seed,
            notes=tuple(self._notes(peak, prober.widths)),
            tried=tuple(prober.tried),
        )

    def _with_gradient(self, warm: WarmUp, metric: Array, narrowest: float) -> Density:
        """Supply any missing gradient, and refuse a density that is too coarsely rounded."""
        density = warm.chains.density
        states = warm.chains.states
        most = gradients.LARGEST_NOISE if self.length is None else gradients.LARGEST_NOISE_FOR_HMC
        gradients.require_precise_values(density, states, warm.factor, most)
        if density.gradient is not None:
            return density
        noise = gradients.noise_for_differences(density, states, warm.factor)
        if self.sampler != "rwm":
            # A step is about as long as the narrowest width, and the steps' errors add in squares.
            leapfrogs = max((self.length or 0.0) / narrowest, 1.0)
            reach = narrowest * leapfrogs**0.5 * metric
            gradients.require_precise_differences(density, states, warm.factor, noise, reach)
        return density.with_differences(warm.factor, noise)

    def _report(self, steps: int) -> None:
        """Give a share that nears 1, since the number of steps is not known before the end."""
        self.progress(steps / (steps + _USUAL_STEPS))

    def _notes(self, peak: Peak, widths: Array) -> list[str]:
        notes = []
        if widths[0] > 3 * widths[-1]:
            notes.append(
                f"The target is about {elongation(widths)} times wider in one direction "
                "than in another, so the chain is slow along it at any step. Give the proposals "
                'its shape, with cov="target".'
            )
        if self.length is not None and self.length < widths[-1] / 2:
            notes.append(
                f"The length {self.length:g} is short for a target whose standard deviations are "
                f"{widths[-1]:.2g} or more. A longer one would move farther for each gradient."
            )
        radius = np.log(peak.step.high / peak.step.low) / 2
        if self.length is None and radius > self.precision:
            notes.append(
                f"The peak is flat or noisy, so the step is known only to {radius:.1%}, and not to "
                f"the {self.precision:.1%} that was asked for."
            )
        return notes


def _density_and_starts(
    given: object,
    gradient: Callable[[Array], Array] | None,
    x0: ArrayLike | None,
    replicas: int,
    *,
    compiled: bool,
) -> tuple[Density, Array]:
    """Give the density with nothing traced, and a start in its support for each chain."""
    if isinstance(given, HasPosterior):
        if gradient is not None:
            raise InputError("A regression has its own gradient. Leave gradient out.")
        posterior = given.posterior()
        points = _points(np.zeros(posterior.dim) if x0 is None else x0)
        if points.shape[1] != posterior.dim:
            raise InputError(
                f"x0 has {points.shape[1]} coordinates, but the regression has {posterior.dim} "
                "weights. Give one for each, or leave x0 out."
            )
        density = densities.of_posterior(posterior, compiled=compiled)
    else:
        if not (isinstance(given, str) or callable(given)) or hasattr(given, "potential"):
            raise InputError(
                "log_density must be a formula in x[0], x[1], …, a callable, or a LeastSquares, "
                f"Logistic or Softmax, but is {inputs.shown(given)}. For a product or a Hilbert "
                "target, use limits.rwm_plan."
            )
        if x0 is None:
            raise InputError("Give x0, a point in the support. Its length is the dimension.")
        points = _points(x0)
        density = densities.of_function(given, gradient, points.shape[1])
    most = min(_MOST_REPLICAS, _MOST_NUMBERS // density.dim)
    count = inputs.count("replicas", replicas, most=most)
    if count < max(_FEWEST_REPLICAS, len(points)):
        raise InputError(
            f"replicas is {count}. The intervals need at least {_FEWEST_REPLICAS} chains, and each "
            "row of x0 needs one. Raise it."
        )
    starts = points[np.arange(count) * len(points) // count]
    if not np.isfinite(density.log(starts)).all():
        raise InputError(
            "The start x0 is outside the target's support: log_density is not finite there. Start "
            "where the density is positive and finite."
        )
    _require_a_function(density, starts[0])
    return density, starts


def _points(x0: ArrayLike) -> Array:
    points = np.atleast_2d(inputs.array("x0", x0))
    if points.ndim != 2 or not points.size:
        raise InputError(f"x0 must be one point, or several as rows, but has shape {points.shape}.")
    if points.shape[1] > LARGEST_DIMENSION:
        raise InputError(
            f"The target has {points.shape[1]:,} coordinates, and tune takes up to "
            f"{LARGEST_DIMENSION}. Tune a smaller model, or use limits.rwm_plan for a product."
        )
    return points


def _require_a_function(density: Density, start: Array) -> None:
    """Refuse a callable whose value at a point depends on chance, or on the other points."""
    shifts = np.random.default_rng(0).standard_normal((7, density.dim))
    points = start + np.geomspace(1e-9, 1, 7)[:, None] * (1 + np.abs(start)) * shifts
    with np.errstate(all="ignore"):
        if not _are_close(density.log(points)[:4], density.log(points[:4])):
            raise InputError(
                "log_density gives a point different values in different calls. It must draw no "
                "noise, and treat each row on its own: give each sum, mean and norm axis=1."
            )


def _matches(plain: Density, chains: Chains) -> bool:
    """Say whether the chains' own log densities are those of the user's function."""
    return _are_close(chains.log_densities, plain.log(chains.states))


def _are_close(found: Array, wanted: Array) -> bool:
    return np.allclose(found, wanted, rtol=1e-5, atol=1e-4, equal_nan=True)


def _metric(cov: ArrayLike | str | None, dim: int) -> Array | None:
    if cov is None:
        return np.eye(dim)
    if isinstance(cov, str):
        inputs.one_of("cov", cov, ("target",))
        return None
    matrix = inputs.array("cov", cov)
    if matrix.ndim < 2:
        matrix = np.diag(
            inputs.vector("cov", np.full(dim, matrix) if not matrix.ndim else cov, dim)
        )
    return _cholesky(inputs.semidefinite("cov", matrix, dim))


def _cholesky(cov: Array) -> Array:
    try:
        return np.asarray(np.linalg.cholesky(cov), float)
    except np.linalg.LinAlgError:
        raise InputError(
            "cov is singular, so the proposals could not reach the whole target. Give a positive "
            "definite matrix, or rescale the coordinates."
        ) from None
