"""The dynamics of a claimed Markov process, at several lags.

The limit is moved on from the run's own states, so these checks hold whatever law those have.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from compare.distances.means import Expected, correlation_terms
from compare.distances.tails import lacks_variance
from compare.paths.claims import Claim
from compare.paths.runs import States
from compare.verdicts import thresholds, vectors
from compare.verdicts.comparison import Comparison
from limitcore.inputs import Array
from limitcore.laws import Simulated, SimulatedVector, VectorLaw, principal_axes
from limitcore.moment_gaps import directions

_FURTHER_LAGS = (2, 4, 8)
"""In the first lag, which is about half a relaxation time."""
_LONGER = 1.4
"""A lag that is not longer than the first by this factor would show nothing new."""
_CLIPPED, _CLIPPED_IF_HEAVY = 0.005, 0.1
"""The share of each tail that a correlation clips, so that it needs no variance. Where there is
none, a few replicas would still decide it, and so more is clipped."""


def clipped(x: Array) -> Array:
    """Each column as a correlation takes it."""
    return np.column_stack([np.clip(column, *_ends(column)) for column in x.T])


def _ends(x: Array) -> Array:
    share = _CLIPPED_IF_HEAVY if lacks_variance(Simulated(x)) else _CLIPPED
    ends = np.quantile(x, [share, 1 - share])
    return ends if ends[0] < ends[1] else np.array([x.min(), x.max()])


@dataclass(frozen=True, eq=False)
class Transition:
    """Where the limit goes from one rung's states. Each of those is repeated at least twice."""

    before: Array
    after: Array
    coarse: Array | None
    """`after` by a solver with twice the step."""
    states: int

    def law(self, weight: Array) -> SimulatedVector:
        """Of `after` less `before` times a matrix."""
        less = self.before @ weight
        return SimulatedVector(
            self.after - less, coarse=None if self.coarse is None else self.coarse - less
        )

    @cached_property
    def noise(self) -> Array:
        """The difference of two transitions from each state, without its rounding errors."""
        gaps = self.after[: self.states] - self.after[self.states : 2 * self.states]
        return gaps * (np.abs(gaps) > 1e-10 * np.abs(self.after[: self.states]))

    @cached_property
    def noiseless(self) -> Array:
        """Unit columns along which the state decides where it goes."""
        sizes = np.sqrt(np.mean(self.noise**2, axis=0))
        scores = self.noise / np.where(sizes > 0, sizes, 1.0)
        axes = principal_axes(scores.T @ scores / len(scores), np.inf)[1]
        return vectors.complement(np.linalg.qr(axes * sizes[:, None])[0])

    def has_atom(self, direction: Array) -> bool:
        """As when no jump comes. There a near miss would be a full gap in KS."""
        gaps = np.abs(self.noise @ direction)
        return bool(np.mean(gaps <= 1e-9 * (np.quantile(gaps, 0.9) or gaps.max())) > 0.001)


@dataclass(frozen=True, eq=False)
class MarkovClaim(Claim):
    by_increments: ClassVar[bool] = True
    """If not, innovations are checked at every lag, which is sharper where their law is exact."""

    @abstractmethod
    def transitions(
        self, rung: int, since: States, times: list[float], purpose: str
    ) -> list[Transition]:
        """To each of these times."""

    def innovations(
        self, earlier: list[States], later: list[States], moved: Sequence[Transition]
    ) -> tuple[list[Array], Sequence[VectorLaw]]:
        """For each rung, the part of X_t that is linear in X_s, and the law of what is left."""
        before = moved[-1].before
        slopes = np.linalg.lstsq(before - before.mean(axis=0), moved[-1].after, rcond=1e-6)[0]
        if moved[-1].noiseless.size:  # A spread that vanishes gives no slope to rely on.
            noisy = vectors.complement(moved[-1].noiseless)
            inside = (before - before.mean(axis=0)) @ noisy
            slopes = noisy @ np.linalg.lstsq(inside, moved[-1].after, rcond=1e-6)[0]
        return [then.x @ slopes for then in earlier], [each.law(slopes) for each in moved]

    @abstractmethod
    def shorter_lag(self, lag: float) -> float: ...

    def moves(self, i: int, earlier: list[States]) -> list[Comparison]:
        runs, t, states = self.runs, self.runs.time(i), self.runs.states(i)
        moved = [
            self.transitions(j, then, [t], f"increments {i}")[0] for j, then in enumerate(earlier)
        ]
        warning, since = self._forgetting(t - earlier[-1].time, moved[-1]), earlier[-1].time
        later = [States(t, x) for x in states]
        found = self._over_a_lag(earlier, later, moved, i == runs.checked[-1])
        if runs.dim - moved[-1].noiseless.shape[1] > 1:
            # Increments alone cannot tell a rotation from its reverse.
            about = runs.about(f"innovation of {runs.label}", t, "dynamics", since)
            means, laws = self.innovations(earlier, later, moved)
            values = [x - mean for x, mean in zip(states, means, strict=True)]
            if self.by_increments:
                found += self._along_noise(about, values, laws, moved[-1])[0]
            found += [] if moved[-1].noiseless.size else vectors.searched(about, values, laws)
        found = [replace(each, uninformative=warning) for each in found]
        return found + (self._further_lags(t - since) if i == runs.checked[-1] else [])

    def _further_lags(self, first: float) -> list[Comparison]:
        """One lag cannot tell the limit from a process that oscillates, or that never forgets."""
        recorded = self.runs.recorded()
        times = np.array([each[-1].time for each in recorded])

        def nearest(lags: Array, factor: int) -> list[int]:
            usable = np.flatnonzero(
                (lags > _LONGER * first) & (lags < 4 * _FURTHER_LAGS[-1] * first)
            )
            return sorted(usable.tolist(), key=lambda j: abs(np.log(lags[j] / first / factor)))[:1]

        if not (origin := nearest(times[-1] - times, _FURTHER_LAGS[-1])):
            return []
        earlier, lags = recorded[origin[0]], times - times[origin[0]]
        later = [recorded[j] for j in sorted({j for k in _FURTHER_LAGS for j in nearest(lags, k)})]
        ahead = [[each[rung].time for each in later] for rung in range(len(earlier))]
        if any(
            (np.diff([then.time, *own]) <= 0).any()
            for then, own in zip(earlier, ahead, strict=True)
        ):
            return []  # A rung has too few steps for these lags.
        moved = [self.transitions(j, then, ahead[j], "lags") for j, then in enumerate(earlier)]
        pairs = zip(later, zip(*moved, strict=True), strict=True)
        found = (c for now, own in pairs for c in self._over_a_lag(earlier, now, own, True))
        return [replace(each, share=thresholds.MINOR_SHARE) for each in found]

    def _over_a_lag(
        self,
        earlier: list[States],
        later: list[States],
        moved: Sequence[Transition],
        correlations: bool,
    ) -> list[Comparison]:
        def about(name: str) -> Comparison:
            return self.runs.about(
                f"{name} of {self.runs.label}", later[-1].time, "dynamics", earlier[-1].time
            )

        laws: Sequence[VectorLaw]
        if self.by_increments:
            means, laws = (
                [then.x for then in earlier],
                [m.law(np.eye(self.runs.dim)) for m in moved],
            )
        else:
            means, laws = self.innovations(earlier, later, moved)
        values = [now.x - mean for now, mean in zip(later, means, strict=True)]
        name = "increment" if self.by_increments else "innovation"
        found, named = self._along_noise(about(name), values, laws, moved[-1])
        for words, direction in named.items() if correlations else ():
            sides = [
                _correlation(*each, direction) for each in zip(earlier, later, moved, strict=True)
            ]
            terms, expected = zip(*sides, strict=True)
            minor = replace(about("correlation"), share=thresholds.MINOR_SHARE)
            found.append(minor.named_for(direction, words).of_mean(terms, expected))
        if (noiseless := moved[-1].noiseless).size:
            # Each replica's own state says where it must go, so it is held to that very point.
            gaps = [
                now.x[: m.states] - m.after[: m.states] for now, m in zip(later, moved, strict=True)
            ]
            errors = [
                np.mean((m.after if m.coarse is None else m.coarse) - m.after, axis=0)
                for m in moved
            ]
            zeros = [0 * each for each in errors]
            found += vectors.without_noise(
                about("error in the move"), gaps, zeros, errors, noiseless, self.scales
            )
        return found

    @staticmethod
    def _along_noise(
        about: Comparison, values: list[Array], laws: Sequence[VectorLaw], last: Transition
    ) -> tuple[list[Comparison], dict[str, Array]]:
        """Where the limit has no noise, its spread is only the run's own, which may vanish."""
        noise = SimulatedVector(np.vstack([last.noise, -last.noise]))
        named = directions(noise if last.noiseless.size else laws[-1], mixes=False)
        found = zip(vectors.along_each(about, values, laws, named), named.values(), strict=True)
        return [replace(each, use_ks=not last.has_atom(d)) for each, d in found], named

    def _forgetting(self, lag: float, moved: Transition) -> str:
        """A warning if the limit forgets its state within a lag that the user chose."""
        sides = [x[:, np.ptp(x, axis=0) > 0] for x in (moved.before, moved.after)]
        if self.runs.last.earlier is None or not all(
            x.size for x in (*sides, moved.noise.nonzero()[0])
        ):
            return ""
        first, second = ((x - x.mean(axis=0)) / x.std(axis=0) for x in map(clipped, sides))
        if (memory := np.abs(first.T @ second).max() / len(first)) >= thresholds.LEAST_CORRELATION:
            return ""
        return (
            f"Over a lag of {lag:.2g} the limit keeps a correlation of only {memory:.2f}, so any "
            "faster process would agree too. Use a shorter one, such as "
            f"lag={self.shorter_lag(lag):.1g}."
        )


def _correlation(
    then: States, now: States, moved: Transition, direction: Array
) -> tuple[Array, Expected]:
    """The run's terms, and the limit's value with a bound on its error."""
    before, after = moved.before @ direction, moved.after @ direction
    ends = [_ends(x) for x in (before, after)]

    def terms(x: Array, y: Array) -> Array:
        return correlation_terms(np.clip(x, *ends[0]), np.clip(y, *ends[1]))

    own = terms(before, after)
    value, doubt = float(own.mean()), 2 * float(own.std()) / len(own) ** 0.5
    doubt += (
        0.0 if moved.coarse is None else abs(terms(before, moved.coarse @ direction).mean() - value)
    )
    return terms(then.x @ direction, now.x @ direction), Expected(value, 1 - value**2, doubt)
