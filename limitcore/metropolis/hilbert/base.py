"""What all function-space targets share.

A state x lists its coefficients in C's eigenvectors. Simulations hold u = x/λ instead, which is
standard normal under N(0, C).

For a start at a point, S₀ is extrapolated from the point's modes. It uses 8,192 modes of a path,
2²⁰ of a formula, or all those of a list that has 128 or more.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from limitcore.curves import long_run_mean
from limitcore.description import Description, formula, words
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.formulas import smoothness
from limitcore.inputs import Array
from limitcore.laws import Normal, is_law_object
from limitcore.memos import kept_on_the_model, signature_of, tried_points
from limitcore.metropolis.chain import Chain, Energy, KernelCode, Move, start_chain
from limitcore.metropolis.hilbert.subspaces import Subspace
from limitcore.metropolis.hilbert.warm_up import WarmUp, tune
from limitcore.metropolis.observables import Observables, Quantity
from limitcore.metropolis.potential import NO_THEOREM
from limitcore.starts import StartLaw, refuse_word

GAUSSIAN_PART = "@inline\ndef potential(u):\n    return (0.5 * u * u,)\n"
"""The energy of N(0, C) in one coordinate of u, as a kernel's source."""
_TESTED_MODES = 32
_RESOLVED = 1e-140
"""Below this λ, the eigenvalue λ² is near underflow."""
_USERS_CODE = threading.Lock()  # A callable need not be thread-safe.


@dataclass(frozen=True, eq=False, repr=False)
class Point:
    """A point of the function space, as a start that is the same for every replica."""

    modes: Callable[[int], Array]
    """For a count, that many of its first coordinates."""
    description: Description
    known: int
    """How many of them are read to see how fast they fall."""

    def __repr__(self) -> str:
        return str(self.description)


Start = Point | StartLaw | Literal["stationary"]


@dataclass(frozen=True, eq=False)
class Discretised:
    """A target on finitely many coordinates, in terms of u."""

    target: "FunctionSpace"
    deviations: Array
    compiled: bool = True

    @cached_property
    def energy(self) -> Energy:
        def value(u: Array) -> Array:
            return np.sum(u * u, axis=1) / 2 + self.target.psi_of(u * self.deviations)

        return Energy(value, self.target.code(self.deviations) if self.compiled else None)

    def force(self, u: Array) -> Array:
        """The gradient of Ψ in u."""
        return self.deviations * self.target.gradient_of(u * self.deviations)

    def block_force(self, streams: Streams) -> Callable[[Array], Array]:
        """The same for one group's states, laid out in blocks."""
        compiled = self.energy.code and self.target.block_force(self.energy.code)
        return compiled or (lambda u: streams.pack(self.force(streams.unpack(u))))

    def whitened(self, point: Point) -> Array:
        """Give u. Where λ has fallen to underflow, u goes on at the size that it had settled at."""
        u = self.quotients(point)
        known = np.count_nonzero(self.deviations > _RESOLVED)
        if known == len(u) or self.deviations[known - 1] > _RESOLVED**0.5:
            return u
        before, last = (np.sqrt(np.mean(part**2)) for part in np.array_split(u[:known], 4)[2:])
        if not np.isclose(before, last, rtol=0.01, atol=1e-6):
            raise InputError(
                f"The eigenvalues underflow after mode {known:,}, where xⱼ/λⱼ of the start has not "
                f"settled. Use at most N = {known:,}, or start from a law for xⱼ/λⱼ."
            )
        return np.append(u[:known], np.full(len(u) - known, last))

    def quotients(self, point: Point) -> Array:
        """Give x/λ as floating point has it."""
        modes = point.modes(len(self.deviations))
        with np.errstate(all="ignore"):
            return np.where(modes == 0, 0.0, modes / self.deviations)

    def draw(self, x0: Start, streams: Streams) -> Array:
        """The first state: one for all replicas, or one for each."""
        if isinstance(x0, Point):
            return self.whitened(x0)
        if isinstance(x0, StartLaw):
            return x0.draw(streams, len(self.deviations))
        return self.target.warm_up.draw(self.energy, len(self.deviations), streams)


class FunctionSpace(ABC):
    """A target dπ ∝ exp(−Ψ) dN(0, C). A mode is a coordinate along an eigenvector of C."""

    default_keep = 3
    components = 1
    """Coordinate i belongs to component i % components."""
    most_modes = 2**20
    information = 1.0
    """a and b of the limit in stationarity, as for a product of standard normals."""

    @property
    @abstractmethod
    def description(self) -> Description:
        """What the target is, for a sentence."""

    def __repr__(self) -> str:
        return str(self.description)

    @abstractmethod
    def deviations(self, dim: int) -> Array:
        """λ, the square roots of C's first eigenvalues."""

    @abstractmethod
    def psi_of(self, x: Array) -> Array:
        """Ψ of each row, whose missing modes are 0."""

    @abstractmethod
    def gradient_of(self, x: Array) -> Array: ...

    @abstractmethod
    def code(self, deviations: Array) -> KernelCode | None:
        """None unless Ψ is a formula."""

    @abstractmethod
    def quantities(self, observables: Observables) -> dict[str, Quantity]: ...

    @abstractmethod
    def resolutions(self, observables: Observables, modes: int) -> list[tuple[Array, Array]]:
        """Ever finer deviations that stand for all the modes, each with a coarser twin."""

    @property
    def reach(self) -> int | None:
        """How many of the first modes Ψ reads. None unless that is known to be finite."""
        return None

    @abstractmethod
    def subspace(self, dim: int, keep: int, observables: Observables, modes: int) -> Subspace:
        """Give the directions that a run sees, if Ψ is held to so many modes of each component."""

    @abstractmethod
    def enough_modes(self, states: Array) -> int | None:
        """Choose how many modes of each component can stand for all of them in Ψ, if fewer can.

        `states` are draws of x that a chain visits, as (draws, times, modes).
        """

    @abstractmethod
    def _point(self, x0: object) -> Point: ...

    @property
    @abstractmethod
    def is_formula(self) -> bool: ...

    def block_force(self, code: KernelCode) -> Callable[[Array], Array] | None:
        """Compiled, where that pays."""
        return None

    def _require_trace(self) -> None:  # noqa: B027
        """Refuse eigenvalues that have no finite sum."""

    def _signature(self) -> bytes:
        """It changes when a callable Ψ does."""
        if self.is_formula:
            return b""
        deviations = self._tested.deviations
        return signature_of(lambda: self.psi_of(tried_points(len(deviations)) * deviations))

    def mode_name(self, i: int) -> str:
        mode, component = divmod(i, self.components)
        return f"mode {mode + 1}" + (f" of x[{component}]" if self.components > 1 else "")

    def on(self, dim: int, *, compiled: bool = True) -> Discretised:
        return Discretised(self, self.deviations(dim), compiled)

    @cached_property
    def _tested(self) -> Discretised:
        """The first modes, on which the assumptions are checked."""
        return self.on(min(_TESTED_MODES * self.components, self.most_modes), compiled=False)

    @property
    @kept_on_the_model
    def warm_up(self) -> WarmUp:
        self.require_density()
        return tune(replace(self._tested, compiled=True).energy, len(self._tested.deviations))

    def start(self, x0: object) -> Start:
        """A point, "stationary", "prior", or a law for each xⱼ/λⱼ."""
        if isinstance(x0, str) and x0 == "stationary":
            return "stationary"
        if isinstance(x0, str) and x0 == "prior":
            return StartLaw(Normal(0.0, 1.0), formula("N(0, C)"))
        if isinstance(x0, StartLaw):
            return x0
        if is_law_object(x0):
            law = StartLaw(x0)
            return StartLaw(x0, words(formula("xⱼ/λⱼ"), " drawn from ", law.description))
        point = x0 if isinstance(x0, Point) else self._point(x0)
        u = self._tested.whitened(point)
        with np.errstate(all="ignore"):
            energy = self._tested.energy.value(u[None])
        if not np.isfinite(energy).all():
            raise InputError(
                f"The start x0 = {point} is outside the target's support: Ψ or Σ xⱼ²/λⱼ² is not "
                "finite there. Start where the density is positive."
            )
        return point

    def chains(
        self, move: Move, x0: object, dim: int, *, compiled: bool
    ) -> Callable[[Streams], Chain]:
        """A function that starts one group of chains on the first `dim` modes."""
        space, start = self.on(dim, compiled=compiled), self.start(x0)
        if start == "stationary":
            _ = self.warm_up  # Once, before the threads start.
        return lambda streams: start_chain(space.energy, move, space.draw(start, streams), streams)

    def _refuse_word(self, x0: object, *words: str) -> None:
        refuse_word(x0, ("stationary", "prior", *words), "a point, a law or a function")

    def first_s(self, x0: Start) -> float:
        """S₀, the limit of (1/N) Σ xⱼ²/λⱼ²."""
        if isinstance(x0, str):
            return 1.0
        if isinstance(x0, StartLaw):
            found = x0.mean_square
        else:
            space = self.on(min(x0.known, self.most_modes))
            with np.errstate(all="ignore"):
                found = long_run_mean(space.quotients(x0)[space.deviations > _RESOLVED] ** 2)
        if not np.isfinite(found):
            raise InputError(
                "The start is too rough for the target: S₀, the mean of xⱼ²/λⱼ² over the modes, "
                f"is infinite. {NO_THEOREM} Start from modes that fall at least as fast as λⱼ."
            )
        return float(found)

    def _directions(self) -> Array:
        """Unit vectors in u: the first axes, their diagonals, and fixed mixes of all."""
        dim = len(self._tested.deviations)
        mixes = np.random.default_rng(0).normal(size=(8, dim)) * self._tested.deviations
        axes = np.eye(dim)
        diagonals = [(a + k * b) / 2**0.5 for a, b in combinations(axes[:6], 2) for k in (1, -1)]
        rays = np.vstack([axes, *diagonals, mixes / np.linalg.norm(mixes, axis=1, keepdims=True)])
        return np.vstack([rays, -rays])

    def require_density(self) -> None:
        value, rays = self._tested.energy.value, self._directions()
        with np.errstate(all="ignore"):
            near, far = (value(radius * rays) for radius in (1e3, 1e4))
        if (far <= near)[near < np.inf].any():
            raise InputError(
                "The target cannot be normalised: in some direction Ψ falls at least as fast as "
                "the Gaussian part rises, so there is no target to sample. Ψ is minus a log "
                "density. Check its sign, or bound it from below."
            )

    def require_theorem(self, x0: object) -> tuple[str, ...]:
        """Refuse what has no diffusion limit. Returns notes on what is only not proved."""
        self._require_trace()
        self.require_density()
        self.first_s(self.start(x0))
        space, rays = self._tested, self._directions()
        typical = np.random.default_rng(1).normal(size=(256, rays.shape[1]))
        with np.errstate(all="ignore"):
            if not np.isfinite(self.psi_of(2 * typical * space.deviations)).all():
                raise InputError(
                    f"Ψ is not defined on the whole space. {NO_THEOREM} Write it so that it has a "
                    "value at every point."
                )
            for ray in rays[: len(rays) // 2][[0, -1]]:

                def along(r: Array, ray: Array = ray) -> Array:
                    return self.psi_of((typical[0] / 7 + r[:, None] * ray) * space.deviations)

                if smoothness.kink(along, -6.0, 6.0, 10.0) is not None:
                    raise InputError(
                        f"Ψ is not smooth: its gradient has a jump. {NO_THEOREM} Round the corner, "
                        "as sqrt(x**2 + 0.01) does for abs(x)."
                    )
            near, far = (space.force(radius * rays) / radius for radius in (16, 64))
        if not smoothness.grows(near, far):
            return ()
        return (
            "∇Ψ is not Lipschitz, which the published proofs assume. So the limit is expected "
            "here, but not proved.",
        )


def measure(quantities: Mapping[str, Quantity], x: Array) -> Array:
    """Each quantity of each state, as (replicas, quantities)."""
    values = np.empty((len(x), len(quantities)))
    with _USERS_CODE:
        for i, (name, quantity) in enumerate(quantities.items()):
            values[:, i] = quantity(x)
            if np.isfinite(x).all() and not np.isfinite(values[:, i]).all():
                raise InputError(
                    f"The functional {name!r} is infinite or NaN on some state. Write it so that "
                    "it has a value at every point."
                )
    return values
