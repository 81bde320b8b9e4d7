"""A population's fluctuations, against their derived limit or against a claimed one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from compare.driver import entries
from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.entries import Entry
from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.means.paths import of_coordinates
from compare.pairing import Request
from compare.paths.pairing import stated_claim
from compare.populations import rarity
from compare.populations.course import Course, centre_of, course_of
from compare.populations.delays import Delays
from compare.populations.forecasts import RefinedForecast
from compare.populations.rarity import Counts
from compare.populations.rescaling import is_stationary, rescaled
from compare.populations.selection import SelectedClaim
from compare.summaries import MeanPaths
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Delay
from limitcore.description import Description, formula, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limits.populations.limit import PopulationLimit
from limits.processes.fluctuations import Curve
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck

_LEAST_SPREAD = 1e-3
"""Of the largest. A fixed point's entry is not held to a narrower spread than this."""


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
    def _counts(self) -> list[Counts]:
        known, times = self._known, map(self.shares.time, self._whole_runs.checked)
        return [Counts.at(known, t) for t in times] if known else []

    @cached_property
    def _is_rare(self) -> NDArray[np.bool_]:
        """Only a Gaussian claim can be restricted to some of the species."""
        is_gaussian = isinstance(self.request.limit, PopulationLimit | OrnsteinUhlenbeck | Gaussian)
        if not (is_gaussian and self._counts):
            return np.zeros(self.shares.dim, bool)
        return rarity.left_out(self._counts, self._size, self.request.tolerance)

    @cached_property
    def _kept(self) -> list[int]:
        if not self._is_rare.any():
            return list(range(self.shares.dim))
        return rarity.kept_species(self._is_rare, self.centred_on.field.conserved)

    @property
    def _size(self) -> float:
        return self.shares.ladder.sizes[-1]

    @cached_property
    def _whole_runs(self) -> RescaledRuns:
        names = self.centred_on.model.names
        return rescaled(self.shares, self._centre, names, list(range(len(names))))

    @cached_property
    def _kept_runs(self) -> RescaledRuns:
        return rescaled(self.shares, self._centre, self.centred_on.model.names, self._kept)

    def _selected(self, whole: Claim) -> Claim:
        if len(self._kept) == self.shares.dim:
            return whole
        return SelectedClaim(self._kept_runs, whole, self._kept)

    @cached_property
    def claim(self) -> Claim:
        self.request.refuse("x0", "of")
        if self._claimed is None:
            return self._selected(stated_claim(self.request, self._whole_runs))
        self.request.refuse("direction")
        return self._selected(self._claimed.claim(self._whole_runs))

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
        names = self.centred_on.model.names
        if len(self._kept) == self.shares.dim:
            return rarity.of_the_unseen(names, self._counts, self._size, self.request.tolerance)
        said = rarity.in_words(
            names, self._is_rare, self._counts, self._size, self.request.tolerance
        )
        others = [name for j, name in enumerate(names) if not (j in self._kept or self._is_rare[j])]
        if others:
            said += f" A conserved total then gives {', '.join(others)}, which is left out too."
        return [said]

    def part(self) -> Part:
        part = Part(self.claim, delays=self._delays())
        if (truth := self._truth) is None:
            return part
        derived = Derived()
        true_claim = self.claim
        if not self._claims_its_own:
            true_claim = self._selected(truth.claim(self._whole_runs))
            derived = Derived(
                limit=true_claim,
                shift=lambda t: self._offset(t) * self._size**0.5,
                settings=self._fixed_points(truth),
            )
        if (bias := truth.bias) is None:
            return replace(part, derived=derived)
        steps = [1 / size for size in self.shares.ladder.sizes]
        forecast = RefinedForecast(true_claim, lambda t: bias(t)[self._kept], self._offset, steps)
        return replace(part, derived=derived, forecast=forecast)

    def _offset(self, t: float) -> Array:
        """Give the true centre less the claimed one."""
        assert self._truth is not None
        if self._claims_its_own or self._claimed is None:
            return np.zeros(len(self._kept))
        return (self._truth.centre(t) - self._centre(t))[self._kept]

    def _fixed_points(self, truth: Course) -> list[Entry]:
        """A difference counts by its size beside the fluctuations on the last rung."""
        if self._end is not None or self._claimed is None:
            return []
        spreads = self._counts[-1].spreads
        scales = np.maximum(spreads, _LEAST_SPREAD * (spreads.max() or 1.0)) / self._size**0.5
        sides = self._centre(0.0), truth.centre(0.0), 0.0, scales
        return entries.of_arrays("fixed point", "π", *sides, may_be_typed=False)

    def _delays(self) -> Callable[[Comparison], list[Delay]]:
        if (known := self._known) is None:
            return lambda check: []
        by_save = {
            i: Delays(self.shares, i, known, self._kept, self.request.tolerance)
            for i in self._whole_runs.checked
        }
        return lambda check: by_save[check.save](check)

    def mean_paths(self) -> list[MeanPaths]:
        """Follow the shares themselves, over their ODE."""
        if self._end is None:
            return []
        return of_coordinates(self.shares.started(self.centred_on.model.x0), self._centre)
