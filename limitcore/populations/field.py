"""The mean field of a population, with its exact derivatives.

With the changes ℓₖ and the rates βₖ at N = ∞, the drift is f = Σ ℓₖ βₖ, its Jacobian is J, and the
noise has the covariance Q = Σ ℓₖ ℓₖᵀ βₖ.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space

from limitcore.engine.jumps import LEAST_RATE
from limitcore.errors import InputError
from limitcore.expressions.graph import variables_in
from limitcore.inputs import Array
from limitcore.populations.forms import LIMIT_SIZE, forms_of
from limitcore.populations.model import SIZE, Population

_MOST_SPECIES, _MOST_ENTRIES = 1000, 2 * 10**7
"""For the limit, whose matrices are dense."""
_LARGE_SIZES = 2.0**20, 2.0**26, 2.0**32, 2.0**38
"""At the first, a rate's term in 1/N usually stands far above both its rounding and the next term.
A rate such as N x/(N x + 5000) needs a later one."""
_SETTLED = 1e-3
"""The share by which that term may change when the size doubles."""
_PROBES, _PROBED_AT_ONCE = 8, 256


class MeanField:
    def __init__(self, model: Population) -> None:
        self.model = model
        self.forms = forms_of(model)
        self._by_species = model.changes.T.tocsr()

    def rates(self, t: Array | float, x: Array, size: float = LIMIT_SIZE) -> Array:
        """Give the βₖ along a last axis. x is (…, dim), and t is a number or (…, 1)."""
        found = np.empty((*x.shape[:-1], len(self.model.rates)))
        for form in self.forms:
            (found[..., form.transitions],) = form.evaluate([form.expr], t, x, size)
        return found

    def drift(self, t: float, x: Array, size: float = LIMIT_SIZE) -> Array:
        """Give f at a point, or at each row. A solver's hair below 0 counts as 0."""
        return (self._by_species @ self.rates(t, np.maximum(x, 0.0), size).T).T

    def slopes(self, t: float, x: Array) -> Array:
        """Give ∇βₖ, with a row for each transition. A species that never appears has no slope."""
        found = np.zeros(self.changes.shape)
        for form in self.forms:
            for a, slope in enumerate(form.evaluate(form.slopes, t, np.maximum(x, 0.0))):
                found[form.transitions, form.species[:, a]] = slope
        found[:, self.never_present] = 0.0
        return found

    def jacobian(self, t: float, x: Array) -> Array:
        return self._by_species @ self.slopes(t, x)

    def noise_cov(self, t: float, x: Array) -> Array:
        rates = np.maximum(self.rates(t, np.maximum(x, 0.0)), 0.0)
        return self._by_species @ (rates[:, None] * self.changes)

    def correction(self, t: float, x: Array, cov: Array) -> Array:
        """Give N times what the mean drift gains at a finite size, if √N x has this covariance.

        That is ½ ∇²f : cov, and the term in 1/N of the rates that hold N.
        """
        x = np.maximum(x, 0.0)
        gains = np.zeros(len(self.model.rates))
        for form in self.forms:
            values = form.evaluate(list(form.curvatures.values()), t, x)
            for (a, b), curvature in zip(form.curvatures, values, strict=True):
                entries = cov[form.species[:, a], form.species[:, b]]
                # An absent species has no variance, and its rates may have no curvature to give.
                terms = np.where(entries == 0, 0.0, curvature) * entries
                gains[form.transitions] += terms / 2 if a == b else terms
        if self._holds_the_size:
            gains += self._size_term(t, x)
        return self._by_species @ gains

    def _size_term(self, t: float, x: Array) -> Array:
        """Give each rate's coefficient of 1/N, from the first size at which it has settled."""
        rates = np.abs(self.rates(t, x))
        found, is_open = np.zeros(len(rates)), np.ones(len(rates), bool)
        for size in _LARGE_SIZES:
            near, far = (self._excess(t, x, each) for each in (size, 2 * size))
            # Richardson's extrapolation takes off the term in 1/N².
            found[is_open] = (2 * far - near)[is_open]
            is_open &= np.abs(far - near) > _SETTLED * (np.abs(far) + rates)
            if not is_open.any():
                break
        return found

    def _excess(self, t: Array | float, x: Array, size: float) -> Array:
        return size * (self.rates(t, x, size) - self.rates(t, x))

    @cached_property
    def _holds_the_size(self) -> bool:
        return SIZE in variables_in(*self.model.rates)

    @cached_property
    def changes(self) -> Array:
        """The ℓₖ, as the rows of a dense matrix."""
        count, dim = self.model.changes.shape
        if dim > _MOST_SPECIES or count * dim > _MOST_ENTRIES:
            raise InputError(
                f"A population with {dim:,} species and {count:,} transitions is too large for its "
                f"limit, which takes {_MOST_SPECIES:,} species, and {_MOST_ENTRIES:,} for the "
                "product of the two. It can still be run, with save_at or burn_in."
            )
        return self.model.changes.toarray()

    def _can_fire(self, is_absent: NDArray[np.bool_]) -> NDArray[np.bool_]:
        found = np.empty(len(self.model.rates), bool)
        for form in self.forms:
            found[form.transitions] = ~form.vanishes(is_absent)
        return found

    @cached_property
    def never_present(self) -> NDArray[np.bool_]:
        """The species that are absent at x0, and that no transition can ever make.

        A population in which nothing at all can happen is taken as it is written, with none.
        """
        is_absent = self.model.x0 == 0
        while is_absent.any():
            can_fire = self._can_fire(is_absent)
            is_changed = abs(self._by_species) @ can_fire > 0
            if not (is_absent & is_changed).any():
                return is_absent & can_fire.any()
            is_absent &= ~is_changed
        return is_absent

    @cached_property
    def conserved(self) -> Array:
        """Orthonormal rows that span the totals which no transition that can happen changes."""
        changes = self.changes
        if self.never_present.any():
            changes = changes * self._can_fire(self.never_present)[:, None]
        return null_space(self._by_species @ changes, 1e-12).T

    @cached_property
    def span(self) -> Array:
        """Orthonormal columns that span the changes, and so all that x can move along."""
        if not len(self.conserved):
            return np.eye(self.model.dim)
        return null_space(self.conserved) * ~self.never_present[:, None]

    @property
    def scale(self) -> float:
        """A typical size of the shares."""
        return float(self.model.x0.max()) or 1.0

    @cached_property
    def probes(self) -> Array:
        """A few states near x0 that are special in no way, as (states, dim)."""
        steps = np.random.default_rng(0).uniform(0.01, 0.3, (_PROBES, self.model.dim))
        return self.model.x0 * (1 - steps[::-1]) + self.scale * steps / self.model.dim

    def typical_rate(self, size: float = LIMIT_SIZE) -> float:
        """Give a size for the rates, beside which their rounding errors are judged."""
        rates = np.abs(self.rates(0.0, np.vstack([self.model.x0, self.probes]), size))
        return float(rates[np.isfinite(rates)].max(initial=0.0)) or 1.0

    def require_usable_rates(self, times: Array, x: Array, where: str) -> None:
        """Refuse a rate that is negative or undefined at one of these states of the limit."""
        rates = self.rates(times[:, None], np.maximum(x, 0.0))
        # The states themselves are known less exactly than a run's are.
        is_usable = np.isfinite(rates) & (rates >= 100 * LEAST_RATE * self.typical_rate())
        if not is_usable.all():
            i, k = np.argwhere(~is_usable)[0]
            when = f"t = {times[i]:.4g} and " if times[i] else ""
            raise InputError(
                f"{self.model.title_of(k)} has the rate {rates[i, k]:.3g} {where}, with "
                f"{when}{self.model.in_words(x[i])}. A rate must be finite, and 0 or "
                "more. Correct it, or the start."
            )

    def require_a_start(self) -> None:
        """Refuse rates that have no limit at x0, or that cannot be used there."""
        start = np.zeros(1), self.model.x0[None]
        self.require_a_limit(*start)
        self.require_usable_rates(*start, "at the start")

    def require_slopes(self, t: float, x: Array) -> None:
        if not (is_finite := np.isfinite(self.slopes(t, x)).all(axis=1)).all():
            raise InputError(
                f"{self.model.title_of(int(is_finite.argmin()))} has no finite slope at "
                f"{self.model.in_words(x)}, so the fluctuations are not Gaussian there. Keep the "
                "shares away from that point, or claim a limit of your own."
            )

    def _probed(self, times: Array, x: Array) -> Iterator[tuple[Array, Array]]:
        """Give the times as a column, a few at once, with their own states and with the probes.

        Only a rate that holds N needs them. No size would tell a minute share from 0.
        """
        if not self._holds_the_size:
            return
        x = np.where(x > 1e-9 * self.scale, x, 0.0)
        for first in range(0, len(times), _PROBED_AT_ONCE):
            rows = np.arange(first, min(first + _PROBED_AT_ONCE, len(times)))
            yield times[rows, None], x[rows]
            if self.model.varies_in_time:
                yield times[rows, None], self.probes[rows % _PROBES]
        yield np.full((_PROBES, 1), times[-1]), self.probes

    def require_a_limit(self, times: Array, x: Array) -> None:
        """Refuse a rate that does not settle as N grows, at these times and states or near x0."""
        least = 1e-12 * self.typical_rate(1.0)
        moves = np.zeros(len(self.model.rates), bool)
        for t, states in self._probed(times, x):
            near, far = (self.rates(t, states, size) for size in (LIMIT_SIZE**0.5, LIMIT_SIZE))
            overflows = np.isinf(far) & np.isfinite(self.rates(t, states, 2.0))
            with np.errstate(all="ignore"):
                moves |= (overflows | (np.abs(far - near) > 1e-9 * np.abs(near) + least)).any(0)
        if moves.any():
            raise InputError(
                f"{self.model.title_of(int(moves.argmax()))} does not settle as N "
                "grows, so there is no fluid limit. Write each rate in the shares, and without its "
                "factor N."
            )

    def require_whole_powers(self, times: Array, x: Array) -> None:
        """Refuse a rate that settles more slowly than 1/N there, as one with 1/√N does."""
        usual = np.abs(np.nan_to_num(self.rates(times[-1], self.probes), posinf=0.0)).max(axis=0)
        grows = np.zeros(len(self.model.rates), bool)
        for t, states in self._probed(times, x):
            with np.errstate(all="ignore"):
                near, far = (np.abs(self._excess(t, states, 2.0**k)) for k in (30, 38))
                rounding = 1e-3 * np.maximum(np.abs(self.rates(t, states)), usual)
                grows |= (far > 1.1 * near + rounding).any(axis=0)
        if grows.any():
            raise InputError(
                f"{self.model.title_of(int(grows.argmax()))} settles more slowly than 1/N, which "
                "moves the fluctuations. Only the ODE is derived for such a rate. Claim the limit "
                "of the fluctuations yourself, as a JumpDiffusion."
            )


@lru_cache(maxsize=8)
def mean_field(model: Population) -> MeanField:
    return MeanField(model)
