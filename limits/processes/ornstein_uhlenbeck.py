"""The Ornstein–Uhlenbeck process, whose stationary covariance solves a Lyapunov equation."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm, schur, solve_continuous_lyapunov

from limitcore import inputs, text
from limitcore.description import Description, detail, formula, joined, words
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian, root
from limits.processes.process import Process
from limits.sde.equations.equation import SDE


@dataclass(frozen=True, eq=False, init=False)
class OrnsteinUhlenbeck(Process):
    """The Ornstein–Uhlenbeck process: a linear pull towards a point, with constant noise.

        dX = −M (X − m) dt + Σ^½ dW

    Its laws are Gaussian, and are computed exactly. The stationary one is N(m, Σ̃), where Σ̃ solves
    the Lyapunov equation M Σ̃ + Σ̃ Mᵀ = Σ. It is the limit of the rescaled error of stochastic
    gradient descent.

    Parameters
    ----------
    mean_reversion
        M, a square matrix, or a number in one dimension.
    noise_cov
        Σ, the covariance of the noise in a unit of time. It may be singular.
    mean
        m. By default the origin.

    Attributes
    ----------
    mean_reversion, noise_cov, mean
        M, Σ and m, as arrays.
    dim
        The number of coordinates.
    stationary
        The stationary law, a `limitcore.Gaussian`. It is refused if noise reaches a direction that
        M does not pull back.
    relaxation_time
        How long the fastest direction takes to forget its state: 1 over the largest modulus of M's
        eigenvalues.

    Methods
    -------
    law
        The law at a time, from a point.
    autocovariance
        The covariance between two times, in stationarity.
    increment
        The law of the change between two times, in stationarity.

    Examples
    --------
    >>> import limits
    >>> process = limits.OrnsteinUhlenbeck([[1, 0], [0, 4]], noise_cov=[[2, 0], [0, 2]])
    >>> print(process.stationary.var().round(3), process.relaxation_time)
    [1.   0.25] 0.25
    """

    mean_reversion: Array
    noise_cov: Array
    mean: Array

    def __init__(
        self, mean_reversion: ArrayLike, noise_cov: ArrayLike, *, mean: ArrayLike | None = None
    ) -> None:
        drift = inputs.square("mean_reversion", mean_reversion)
        self.__dict__.update(
            mean_reversion=drift,
            noise_cov=inputs.semidefinite(
                "noise_cov", noise_cov, len(drift), inputs.TYPED_ROUNDING
            ),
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
        m, noise = self.mean_reversion, root(self.noise_cov)
        floor = inputs.ROUNDING * np.abs(m).max()
        # The leading Schur vectors span the stable subspace, in which all the noise must lie.
        form, vectors, stable = schur(m, sort=lambda real, imaginary: real > floor)
        basis, stray = vectors[:, :stable], vectors[:, stable:].T @ noise
        if np.linalg.norm(stray) > 1e-7 * np.linalg.norm(noise):
            values, left = np.linalg.eig(form[stable:, stable:].T)
            excited = values[np.linalg.norm(left.T @ stray, axis=1).argmax()]
            raise InputError(
                "The drift is unstable: noise excites mean_reversion's eigenvalue "
                f"{np.real_if_close(excited):.4g}, so there is no stationary law. Written as "
                "−M X, the drift has M = mean_reversion. Make it pull back in every direction."
            )
        if stable == 0:
            return Gaussian(self.mean, 0 * m)
        drift, inside = form[:stable, :stable], basis.T @ noise
        cov = basis @ solve_continuous_lyapunov(drift, inside @ inside.T) @ basis.T
        return self._gaussian(self.mean, cov, np.abs(m).max() / np.diag(drift).min())

    def expected(self, x: Array, lag: float) -> Array:
        """The mean of each row of `x` a time `lag` later."""
        return self.mean + (x - self.mean) @ self._propagate(lag)[0].T

    def law(self, t: float, *, x0: ArrayLike) -> Gaussian:
        """The law at time t, from a point.

        Its mean is m + e^(−Mt) (x₀ − m), and its covariance is ∫₀ᵗ e^(−Ms) Σ e^(−Mᵀs) ds.

        Parameters
        ----------
        t
            The time since the start, 0 or more.
        x0
            The starting point.

        Returns
        -------
        Gaussian
            The exact law of X at time t.

        Examples
        --------
        >>> import limits
        >>> process = limits.OrnsteinUhlenbeck(mean_reversion=1, noise_cov=2)
        >>> law = process.law(1, x0=1)
        >>> print(law.mean().round(3), law.var().round(3))
        [0.368] [0.865]
        """
        decay, cov = self._propagate(inputs.nonnegative("t", t))
        return self._gaussian(
            self.mean + decay @ (inputs.vector("x0", x0, self.dim) - self.mean), cov
        )

    def autocovariance(self, lag: float) -> Array:
        """The covariance between two times in stationarity, Cov(X_{t+lag}, X_t) = e^(−M lag) Σ̃.

        Parameters
        ----------
        lag
            The time between the two, 0 or more.

        Returns
        -------
        ndarray
            Of shape (dim, dim), with a row for each coordinate at the later time.

        Examples
        --------
        >>> import limits
        >>> process = limits.OrnsteinUhlenbeck(mean_reversion=1, noise_cov=2)
        >>> process.autocovariance(1).round(3)
        array([[0.368]])
        """
        return expm(-inputs.nonnegative("lag", lag) * self.mean_reversion) @ self.stationary.cov()

    def increment(self, lag: float) -> Gaussian:
        """The law of the change X_{t+lag} − X_t, in stationarity.

        It is N(0, 2Σ̃ − C − Cᵀ), where C is the autocovariance. It shows how fast the process
        moves, which the stationary law does not.

        Parameters
        ----------
        lag
            The time between the two, 0 or more.

        Returns
        -------
        Gaussian
            The exact law of the change.

        Examples
        --------
        >>> import limits
        >>> process = limits.OrnsteinUhlenbeck(mean_reversion=1, noise_cov=2)
        >>> process.increment(1).var().round(3)
        array([1.264])
        """
        cross = self.autocovariance(lag)
        return self._gaussian(0 * self.mean, 2 * self.stationary.cov() - cross - cross.T)

    def transition(self, x: Array, lag: float, streams: Streams) -> Array:
        decay, noise = _step(self, float(lag))
        return self.mean + (x - self.mean) @ decay.T + streams.normals(noise.shape[1]) @ noise.T

    def as_sde(self) -> SDE:
        noise = root(self.noise_cov) if self.noise_cov.any() else np.zeros((self.dim, 1))
        return SDE(drift=lambda t, x: (self.mean - x) @ self.mean_reversion.T, diffusion=noise)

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

    @cached_property
    def _noisy_everywhere(self) -> bool:
        return root(self.noise_cov).shape[1] == self.dim

    def _root(self, cov: Array, conditioning: float = 100.0) -> Array:
        """Rounding can leave a computed covariance asymmetric, indefinite, or of too high a rank.

        Noise in every direction gives it full rank, however small a variance is.
        """
        return root((cov + cov.T) / 2, 0.0 if self._noisy_everywhere else max(conditioning, 1.0))

    def _gaussian(self, mean: Array, cov: Array, conditioning: float = 100.0) -> Gaussian:
        factor = self._root(cov, conditioning)
        return Gaussian(mean, factor @ factor.T)

    @property
    def description(self) -> Description:
        state = "X"
        values = {"M": self.mean_reversion, "Σ": self.noise_cov}
        if self.mean.any():
            state = "(X − m)"
            values = {"m": self.mean} | values
        equation = formula(f"dX = −M {state} dt + Σ^½ dW")
        given = [formula(f"{name} = {text.numbers(value)}") for name, value in values.items()]
        numbers = words(", ", joined(", ", given))
        if self.dim > 1:
            numbers = detail(numbers)
        return words("Ornstein–Uhlenbeck process ", equation, numbers)


@lru_cache(maxsize=1)
def _step(process: OrnsteinUhlenbeck, lag: float) -> tuple[Array, Array]:
    """Equal lags share one matrix exponential."""
    decay, cov = process._propagate(lag)
    return decay, process._root(cov)
