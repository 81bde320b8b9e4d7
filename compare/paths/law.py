"""The claim of one law at all times, which says nothing about the dynamics."""

from collections.abc import Sequence
from dataclasses import dataclass

from compare.driver.claim import Claim
from compare.driver.names import Direction
from compare.driver.runs import RescaledRuns
from compare.pairing import Request, match_dimensions
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Gaussian, VectorLaw, scalar_law


@dataclass(frozen=True, eq=False)
class LawClaim(Claim):
    stated: Sequence[Distribution | VectorLaw]
    """For each rung."""
    direction: Array | None = None
    """For a law on the line."""

    @classmethod
    def of(
        cls, request: Request, runs: RescaledRuns, laws: Sequence[Distribution | VectorLaw]
    ) -> Claim:
        request.refuse("x0")
        whole = [law for law in laws if isinstance(law, VectorLaw)]
        if len(whole) < len(laws):
            direction = request.unit_direction(runs.dim)
            scalar = {id(law): scalar_law(law) for law in laws}
            return cls(runs.started(), [scalar[id(law)] for law in laws], direction)
        for law in whole:
            match_dimensions(law.dim, runs.dim)
        request.refuse("direction")
        if isinstance(whole[-1], Gaussian):
            refuse_lost_noise(whole[-1].var(), runs)
        return cls(runs.started(), whole)

    @property
    def shown_direction(self) -> Direction:
        if self.direction is None:
            return super().shown_direction
        return Direction(self.direction, " along the claim’s direction" * (self.runs.dim > 1))

    @property
    def assumes_stationarity(self) -> bool:
        """For paths that were saved elsewhere, a law at all times is the user's own claim."""
        return self.runs.start is None and self.runs.setup.burn_in == 0

    def law(self, t: float, rung: int = -1) -> Distribution | VectorLaw:
        return self.stated[rung]


def refuse_lost_noise(variances: Array, runs: RescaledRuns) -> None:
    """Refuse a claimed variance that rounding would take for 0, if the run shows it is meant."""
    own = runs.states(-1)[-1].var(axis=0)
    claimed, seen = (each / (each.max() or 1.0) for each in (variances, own))
    lost = (claimed > 1e-26) & (claimed < 1e-14) & (seen > claimed / 1e3) & (seen < claimed * 1e3)
    if lost.any():
        raise InputError(
            f"The claimed noise of coordinate {lost.argmax()} is under 10⁻⁷ of the largest, so a "
            "covariance matrix loses it to rounding. Rescale the coordinates to like sizes."
        )
