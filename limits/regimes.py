"""Which limit LPSA has, derived from the problem and the schedule."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limitcore import Gaussian, InputError, LimitWarning, Schedule, inputs, text
from limitcore.inputs import Array, Seed
from limitcore.laws import SimulatedVector, VectorLaw
from limitcore.problems import Problem
from limits.linearisation import Linearisation, linearise
from limits.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.poisson_reset import PoissonReset
from limits.projected_flow import ProjectedFlow


@dataclass(frozen=True, eq=False, repr=False)
class LPSALimit:
    """The limits of (uₙ − x*)/η^u_power, with uₙ = P xₙ, and of vₙ/η^(1−β), with vₙ = xₙ − uₙ."""

    _local: Linearisation
    schedule: Schedule
    regime: str
    """"diffusion", "critical", "jump" or "stalled"."""
    u_power: float
    bias: Array
    """m, where the rescaled u is centred in the critical and jump regimes. Otherwise zero."""
    u_process: OrnsteinUhlenbeck | ProjectedFlow | None
    """None where u tends to the constant m. A flow carries u and v together."""
    v_process: PoissonReset | ProjectedFlow | None
    """None at β = 0, where v stays discrete, and where there is no constraint."""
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
        """The positive eigenvalues of the Hessian on the feasible subspace, lowest first."""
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
        return _part(self.u_process.stationary, self.problem.projector)

    @cached_property
    def v(self) -> VectorLaw | None:
        if self.v_process is None:
            return None
        return _part(self.v_process.stationary, np.eye(self.problem.dim) - self.problem.projector)

    def __repr__(self) -> str:
        # In a federated problem u holds one copy of the consensus value for each client.
        copies, process = self.problem.copies, self.u_process
        own = slice(self.problem.dim // copies)
        optimum = text.numbers(self.optimum[own])
        whose = " for the clients' consensus" if copies > 1 else ""
        lines = [f"{self.regime.capitalize()} regime, with x* = {optimum}{whose}."]
        u = rescaled_name("u", self.u_power)
        if isinstance(process, OrnsteinUhlenbeck):
            drift, noise = copies * process.mean_reversion[own, own], process.noise_cov[own, own]
            lines.append(
                f"{u} tends to the {OrnsteinUhlenbeck(drift, noise, mean=self.bias[own])}."
            )
            lines.append(f"Its stationary covariance is {text.numbers(self.u.cov()[own, own])}.")
        elif process is None:
            lines.append(f"{u} tends to the constant m = {text.numbers(self.bias[own])}.")
        else:
            lines.append(
                f"x tends to {process}. It stalls at E u − x* = {text.numbers(self.u.mean()[own])}."
            )
        if self.regime == "jump":
            lines.append(
                f"{rescaled_name('v', 1 - self.schedule.beta)} tends to the {self.v_process}."
            )
        return "\n".join(lines)


def rescaled_name(part: str, power: float) -> str:
    if power == 0:
        return "u − x*" if part == "u" else "v"
    scale = "√η" if power == 0.5 else "η" if power == 1 else f"η^{power:.3g}"
    return f"(u − x*)/{scale}" if part == "u" else f"v/{scale}"


def _part(law: VectorLaw, projector: Array) -> VectorLaw:
    """Only a flow's law holds both parts."""
    if not isinstance(law, SimulatedVector):
        return law
    draws, mean = law.draws @ projector, projector @ law.mean()
    rounding = 1e-9 * np.abs(law.draws).max()
    if np.ptp(draws, axis=0).max() > rounding:
        return SimulatedVector(draws, mean)
    return Gaussian(mean * (np.abs(mean) > rounding), 0 * projector)


def lpsa_limit(problem: Problem, schedule: Schedule, *, rng: Seed = 0) -> LPSALimit:
    """The limit of LPSA on this problem. `rng` matters only at β = 1, where it is simulated."""
    inputs.instance("schedule", schedule, Schedule, "a Schedule")
    local, beta = linearise(problem), schedule.beta
    constrained, g = problem.basis.shape[1] < problem.dim, local.gradient
    regime = _regime(beta) if constrained else "diffusion"
    if regime == "stalled" and g.any():
        flow = ProjectedFlow(local, schedule.gamma, inputs.seed(rng))
        return LPSALimit(local, schedule, regime, 0.0, 0 * g, flow, flow, ())

    pull = problem.projector @ local.hessian @ g
    biased = np.linalg.norm(pull) > inputs.ROUNDING * np.linalg.norm(local.hessian @ g)
    # Without a bias the noise at √η is the largest term, until the resets' own noise overtakes it.
    diffusive = regime in ("diffusion", "critical") or (
        not biased and beta < (0.75 if g.any() else 1)
    )
    power = 0.5 if diffusive else 1 - beta
    notes = _degeneracies(regime, bool(g.any()), bool(biased), diffusive)
    notes += _check_first_step(schedule, local.curvatures[0], power)
    # At α = 1 the rescaling itself grows at a rate that counts on the limit's clock.
    shift = power / schedule.eta0 if schedule.alpha == 1 else 0.0
    bias = local.solve(pull, shift) / schedule.gamma if biased and beta >= 0.5 else 0 * g + 0.0
    diffusion = None
    if diffusive:
        drift = (local.axes * (local.curvatures - shift)) @ local.axes.T
        # The projection leaves rounding errors of the size of the whole Σ, which are not noise.
        variances, axes = np.linalg.eigh(local.axes.T @ local.noise_cov @ local.axes)
        variances *= variances > 1e-15 * problem.dim * np.abs(local.noise_cov).max()
        noise = (local.axes @ axes * variances) @ (local.axes @ axes).T
        diffusion = OrnsteinUhlenbeck(drift, noise, mean=bias)
    reset = PoissonReset(0.0 - g, schedule.gamma) if constrained and beta > 0 else None
    return LPSALimit(local, schedule, regime, power, bias, diffusion, reset, notes)


def _regime(beta: float) -> str:
    if beta == 1:
        return "stalled"
    return "critical" if beta == 0.5 else "diffusion" if beta < 0.5 else "jump"


def _degeneracies(regime: str, sloped: bool, biased: bool, diffusive: bool) -> tuple[str, ...]:
    if regime == "diffusion" or biased:
        return ()
    cause = (
        "PHg = 0, as when all clients have the same Hessian, so the bias m is 0."
        if sloped
        else "g = 0, as when all clients have the same optimum, so v's limit and m are 0."
    )
    return (cause + " u is compared at the scale √η." * diffusive,)


def _check_first_step(schedule: Schedule, curvature: float, power: float) -> tuple[str, ...]:
    if schedule.alpha < 1 or power == 0 or schedule.eta0 > 2 / curvature:
        return ()
    if schedule.eta0 * curvature <= power * (1 + 1e-9):
        raise InputError(
            f"With alpha = 1, eta0 = {schedule.eta0:g} is too small: the rescaled iterates have an "
            f"unstable drift and no limit. The smallest curvature is μ = {curvature:.4g}, so eta0 "
            f"must exceed {power / curvature:.4g}. Take eta0 above 2/μ = {2 / curvature:.4g}, or "
            "alpha below 1."
        )
    note = (
        f"With alpha = 1, eta0 = {schedule.eta0:g} is at most 2/μ = {2 / curvature:.4g}, which the "
        "published rates assume. The limit exists, but the start may be forgotten slowly."
    )
    warnings.warn(note, LimitWarning, stacklevel=3)
    return (note,)
