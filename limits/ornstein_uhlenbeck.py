"""The Ornstein–Uhlenbeck process, whose stationary covariance solves a Lyapunov equation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm, orth, solve_continuous_lyapunov

from limitcore import Gaussian, InputError, inputs, text
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limitcore.laws import root
from limits.process import Process
from limits.sde import JumpDiffusion


@dataclass(frozen=True, eq=False, init=False)
class OrnsteinUhlenbeck(Process):
    """dX = −M (X − mean) dt + Σ^½ dW, with M = `mean_reversion` and Σ = `noise_cov`."""

    mean_reversion: Array
    noise_cov: Array
    mean: Array

    def __init__(
        self, mean_reversion: ArrayLike, noise_cov: ArrayLike, *, mean: ArrayLike | None = None
    ) -> None:
        drift = inputs.square("mean_reversion", mean_reversion)
        self.__dict__.update(
            mean_reversion=drift,
            noise_cov=inputs.semidefinite("noise_cov", noise_cov, len(drift)),
            mean=inputs.vector("mean", np.zeros(len(drift)) if mean is None else mean, len(drift)),
        )

    @property
    def dim(self) -> int:
        return len(self.mean)

    @property
    def relaxation_time(self) -> float:
        return 1 / max(float(np.abs(np.linalg.eigvals(self.mean_reversion)).max()), 1e-300)

    @cached_property
    def stationary(self) -> Gaussian:
        """N(mean, Σ̃) with M Σ̃ + Σ̃ Mᵀ = Σ. Directions that no noise reaches need not be stable."""
        basis = _excited_subspace(self.mean_reversion, root(self.noise_cov))
        if basis.size == 0:
            return Gaussian(self.mean, np.zeros_like(self.noise_cov))
        drift = basis.T @ self.mean_reversion @ basis
        slowest = min(np.linalg.eigvals(drift), key=np.real)
        if slowest.real <= inputs.ROUNDING * np.abs(drift).max():
            raise InputError(
                "The drift is unstable: noise excites mean_reversion's eigenvalue "
                f"{np.real_if_close(slowest):.4g}, so there is no stationary law. The drift is "
                "−M X, so give M eigenvalues with positive real part."
            )
        cov = basis @ solve_continuous_lyapunov(drift, basis.T @ self.noise_cov @ basis) @ basis.T
        return _gaussian(self.mean, cov)

    def law(self, t: float, *, x0: ArrayLike) -> Gaussian:
        """The law at time t, from the point x0."""
        decay, cov = self._propagate(inputs.nonnegative("t", t))
        return _gaussian(self.mean + decay @ (inputs.vector("x0", x0, self.dim) - self.mean), cov)

    def autocovariance(self, lag: float) -> Array:
        """Cov(X_{t+lag}, X_t) = e^(−M lag) Σ̃, in stationarity."""
        return expm(-inputs.nonnegative("lag", lag) * self.mean_reversion) @ self.stationary.cov()

    def increment(self, lag: float) -> Gaussian:
        """The law of X_{t+lag} − X_t, in stationarity."""
        cross = self.autocovariance(lag)
        return _gaussian(0 * self.mean, 2 * self.stationary.cov() - cross - cross.T)

    def transition(self, x: Array, lag: float, streams: Streams) -> Array:
        decay, cov = self._propagate(lag)
        noise = root(cov)
        return self.mean + (x - self.mean) @ decay.T + streams.normals(noise.shape[1]) @ noise.T

    def as_sde(self) -> JumpDiffusion:
        noise = root(self.noise_cov) if self.noise_cov.any() else np.zeros((self.dim, 1))
        return JumpDiffusion(
            drift=lambda t, x: (self.mean - x) @ self.mean_reversion.T,
            diffusion=lambda t, x: np.broadcast_to(noise, (len(x), *noise.shape)),
        )

    def _propagate(self, t: float) -> tuple[Array, Array]:
        """e^(−Mt) and ∫₀ᵗ e^(−Ms) Σ e^(−Mᵀs) ds.

        Van Loan's block exponential holds e^(+Mt), so it is taken over a short time and doubled.
        """
        m, dim = self.mean_reversion, self.dim
        doublings = int(np.ceil(np.log2(max(t * np.linalg.norm(m, 1), 1.0))))
        scale = np.abs(self.noise_cov).max() or 1.0
        block = expm(np.block([[m, self.noise_cov / scale], [0 * m, -m.T]]) * (t / 2.0**doublings))
        decay = block[dim:, dim:].T
        cov = scale * decay @ block[:dim, dim:]
        with np.errstate(all="ignore"):
            for _ in range(doublings):
                cov, decay = cov + decay @ cov @ decay.T, decay @ decay
        if not (np.isfinite(decay).all() and np.isfinite(cov).all()):
            raise InputError(
                f"The drift is unstable, and the process overflows within a time {t:g}. "
                "Stop sooner, or give mean_reversion eigenvalues with positive real part."
            )
        return decay, cov

    def __str__(self) -> str:
        centre = f"(X − m) dt + Σ^½ dW, m = {text.numbers(self.mean)}"
        return (
            f"Ornstein–Uhlenbeck process dX = −M {centre if self.mean.any() else 'X dt + Σ^½ dW'}, "
            f"M = {text.numbers(self.mean_reversion)}, Σ = {text.numbers(self.noise_cov)}"
        )


def _gaussian(mean: Array, cov: Array) -> Gaussian:
    """Rounding can leave a computed covariance slightly asymmetric or indefinite."""
    factor = root((cov + cov.T) / 2)
    return Gaussian(mean, factor @ factor.T)


def _excited_subspace(drift: Array, noise: Array) -> Array:
    """An orthonormal basis of the smallest M-invariant subspace that holds the noise."""
    basis = newest = orth(noise) if noise.size else noise
    while newest.size and basis.shape[1] < len(drift):
        images = drift @ newest
        for _ in range(2):  # Once leaves rounding errors along the basis.
            images = images - basis @ (basis.T @ images)
        directions, sizes, _ = np.linalg.svd(images, full_matrices=False)
        newest = directions[:, sizes > 1e-8 * np.abs(drift).max()]
        basis = np.hstack([basis, newest])
    return basis
