"""A population's fluctuations, against their derived limit or against a claimed one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.entries import Entry
from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.means.paths import of_coordinates
from compare.pairing import Request
from compare.paths.pairing import stated_claim
from compare.populations import differences, rarity
from compare.populations.course import Course, centre_of, course_of
from compare.populations.delays import Delays
from compare.populations.forecasts import RefinedForecast
from compare.populations.rarity import Counts
from compare.populations.rescaling import is_stationary, rescaled
from compare.populations.selection import SelectedClaim
from compare.summaries import MeanPaths
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Delay
from limitcore.description import Description, formula, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limits.populations.limit import PopulationLimit
from limits.processes.fluctuations import Curve
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck

_OFF_SHARE = 0.25
"""Of a share. Paths whose mean is further from the claim do not bear out that it is rare."""


class _Selection(NamedTuple):
    """The saves at which the same species are checked."""

    saves: list[int]
    is_rare: NDArray[np.bool_]
    kept: list[int]


@dataclass(frozen=True, eq=False)
class Fluctuating:
    request: Request
    shares: RescaledRuns
    """The runs as they were simulated."""
    centred_on: PopulationLimit
    """The limit whose ODE or fixed point is taken off the shares."""
    own: PopulationLimit | None
    """That of the population that was run. None for paths that were simulated elsewhere."""

    @property
    def _end(self) -> float | None:
        if is_stationary(self.shares.last):
            return None
        return max(float(run.times[-1]) for run in self.shares.runs)

    @cached_property
    def _centre(self) -> Curve:
        return centre_of(self.centred_on, self._end)

    @cached_property
    def _claimed(self) -> Course | None:
        """None if the user claims a law or a process."""
        limit = self.request.limit
        return course_of(limit, self._end) if isinstance(limit, PopulationLimit) else None

    @property
    def _claims_its_own(self) -> bool:
        limit, own = self.request.limit, self.own
        if not (own and isinstance(limit, PopulationLimit)):
            return False
        return limit.model.identity == own.model.identity

    @cached_property
    def _truth(self) -> Course | None:
        """A claim about a population with no Gaussian limit is judged by its trend."""
        if self._claims_its_own:
            return self._claimed
        with suppress(InputError):
            return course_of(self.own, self._end) if self.own else None
        return None

    @property
    def _known(self) -> Course | None:
        """What says which species are rare."""
        return self._truth if self.own else self._claimed

    @cached_property
    def _counts(self) -> dict[int, Counts]:
        """At each checked save, if they are known."""
        known, saves = self._known, self._whole_runs.checked
        return {i: Counts.at(known, self.shares.time(i)) for i in saves} if known else {}

    @property
    def _is_gaussian(self) -> bool:
        return isinstance(self.request.limit, PopulationLimit | OrnsteinUhlenbeck | Gaussian)

    def _rare(self) -> NDArray[np.bool_]:
        """As (saves, species). Only a Gaussian claim can be restricted to some of the species."""
        if not (self._is_gaussian and self._counts):
            return np.zeros((len(self._whole_runs.checked), self.shares.dim), bool)
        is_rare = rarity.left_out(list(self._counts.values()), self._size, self.request.tolerance)
        return is_rare if self.own else is_rare & list(map(self._is_borne_out, self._counts))

    def _is_borne_out(self, save: int) -> NDArray[np.bool_]:
        """With nothing derived, only the claim calls a species rare. The paths must show it too."""
        counts, x = self._counts[save], self.shares.states(save)[-1]
        noise = np.maximum(counts.spreads / self._size**0.5, x.std(axis=0)) / len(x) ** 0.5
        room = thresholds.MATCH_Z * noise + _OFF_SHARE * counts.shares + 1 / (self._size * len(x))
        return np.abs(x.mean(axis=0) - counts.shares) <= room

    @cached_property
    def _selections(self) -> list[_Selection]:
        is_rare, saves = self._rare(), self._whole_runs.checked
        found = []
        for rows in rarity.by_pattern(is_rare):
            marks, kept = is_rare[rows[0]], list(range(self.shares.dim))
            if marks.any():
                kept = rarity.kept_species(marks, self.centred_on.field.conserved)
            found.append(_Selection([saves[row] for row in rows], marks, kept))
        return found

    @property
    def _size(self) -> float:
        return self.shares.ladder.sizes[-1]

    @cached_property
    def _whole_runs(self) -> RescaledRuns:
        names = self.centred_on.model.names
        return rescaled(self.shares, self._centre, names, list(range(len(names))))

    def _selected(self, whole: Claim, kept: list[int]) -> Claim:
        if len(kept) == self.shares.dim:
            return whole
        runs = rescaled(self.shares, self._centre, self.centred_on.model.names, kept)
        return SelectedClaim(runs, whole, kept)

    @cached_property
    def _whole_claim(self) -> Claim:
        self.request.refuse("x0", "of")
        if self._claimed is None:
            return stated_claim(self.request, self._whole_runs)
        self.request.refuse("direction")
        return self._claimed.claim(self._whole_runs)

    @cached_property
    def claim(self) -> Claim:
        """That for the pictures, with the most species that are checked at one time."""
        return self._selected(self._whole_claim, max((e.kept for e in self._selections), key=len))

    @property
    def description(self) -> Description:
        if self._claimed is None:
            quantity = formula(self.claim.runs.label + self.claim.runs.meaning)
            return sentences(
                words("Your claim for ", quantity, ": the ", self.request.claim_in_words)
            )
        if self._end is None:
            return self.centred_on.describe_rest()
        return self.centred_on.describe_flow(self._end)

    @property
    def remarks(self) -> list[str]:
        return [remark for each in self._selections for remark in self._remarks_on(each)]

    def _remarks_on(self, selection: _Selection) -> list[str]:
        saves, is_rare, kept = selection
        names, tolerance = self.centred_on.model.names, self.request.tolerance
        counts = [self._counts[i] for i in saves if self._counts]
        if len(kept) == self.shares.dim:
            return rarity.of_the_unseen(names, counts, self._size, tolerance)
        times = [self.shares.asked(i) for i in saves if len(self._selections) > 1]
        said = rarity.in_words(names, is_rare, counts, self._size, tolerance, times)
        others = [name for j, name in enumerate(names) if not (j in kept or is_rare[j])]
        if others:
            said += f" A conserved total then gives {', '.join(others)}, which is left out too."
        return [said]

    def parts(self) -> list[Part]:
        return [self._part(each.saves, each.kept) for each in self._selections]

    def _part(self, saves: list[int], kept: list[int]) -> Part:
        claim = self._selected(self._whole_claim, kept)
        part = Part(claim, delays=self._delays(saves, kept), only_saves=saves)
        if (truth := self._truth) is None:
            return part
        derived = Derived()
        true_claim = claim
        if not self._claims_its_own:
            true_claim = self._selected(truth.claim(self._whole_runs), kept)
            derived = Derived(
                limit=true_claim,
                shift=lambda t: self._offset(t)[kept] * self._size**0.5,
                settings=self._differences(truth, true_claim.complete, saves),
            )
        if (bias := truth.bias) is None:
            return replace(part, derived=derived)
        steps = [1 / size for size in self.shares.ladder.sizes]
        forecast = RefinedForecast(
            true_claim, lambda t: bias(t)[kept], lambda t: self._offset(t)[kept], steps
        )
        return replace(part, derived=derived, forecast=forecast)

    def _offset(self, t: float) -> Array:
        """Give the true centre less the claimed one."""
        assert self._truth is not None
        if self._claims_its_own or self._claimed is None:
            return np.zeros(self.shares.dim)
        return differences.offset(self._centre, self._truth, t)

    def _differences(self, truth: Course, true_claim: Claim, saves: list[int]) -> list[Entry]:
        """Compare every species. The driver itself compares the entries of stationary limits."""
        if self._end is None:
            return differences.of_centres(self._centre, truth, None) if self._claimed else []
        found = []
        for t in map(self.shares.time, saves):
            found += differences.of_centres(self._centre, truth, t)
        if self._is_gaussian:
            found += differences.from_a_start(self._whole_claim, true_claim, saves, truth.cov_error)
        return found

    def _delays(self, saves: list[int], kept: list[int]) -> Callable[[Comparison], list[Delay]]:
        if (known := self._known) is None:
            return lambda check: []
        by_save = {i: Delays(self.shares, i, known, kept, self.request.tolerance) for i in saves}
        return lambda check: by_save[check.save](check)

    def mean_paths(self) -> list[MeanPaths]:
        """Follow the shares themselves, over their ODE."""
        if self._end is None:
            return []
        return of_coordinates(self.shares.started(self.centred_on.model.x0), self._centre)
