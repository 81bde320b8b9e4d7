"""Put a population's shares on the scale of their fluctuations: u = √N (x − centre)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from compare.driver.runs import RescaledRuns
from discrete.populations.setup import PopulationSetup
from limitcore.inputs import Array
from limitcore.run import InitialCondition, Run, Setup, recorded
from limits.processes.fluctuations import Curve

_RESOLVED = 1e-6
"""Of the largest share. The errors of the ODE and of the fixed point are far below this."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rescaled(Setup):
    shares: Run
    centre: Curve
    kept: Sequence[int]
    """The species that are checked."""
    burn_in: float | None
    over: str = PopulationSetup.over

    @property
    def start(self) -> InitialCondition | Literal["stationary"]:
        if is_stationary(self.shares):
            return "stationary"
        return InitialCondition(0.0, np.zeros(len(self.kept)))

    def scaled(self, times: Array, x: Array) -> Array:
        assert self.shares.size is not None
        return (x - self.centre(times))[..., self.kept] * self.shares.size**0.5

    def trace(self, run: Run) -> tuple[Array, Array]:
        times, paths = (self.shares.setup or Setup()).trace(self.shares)
        return times, self.scaled(times, paths)

    @property
    def settings(self) -> dict[str, object]:
        return self.shares.setup.settings if self.shares.setup else {}


def is_stationary(run: Run) -> bool:
    """Paths that were simulated elsewhere are taken to start at x0."""
    return run.setup is not None and run.setup.start == "stationary"


def rescaled(
    shares: RescaledRuns, centre: Curve, names: Sequence[str], kept: Sequence[int]
) -> RescaledRuns:
    """Rescale the species that are `kept`, from the ladder of the shares themselves."""
    stationary = is_stationary(shares.last)
    largest = np.max(centre(shares.last.times)) or 1.0
    runs = replace(
        shares,
        runs=[_run(run, centre, names, kept) for run in shares.runs],
        dim=len(kept),
        label="u",
        meaning=f" = √N (x − {'π' if stationary else 'ODE'})",
        expected_rate=PopulationSetup.expected_rate,
        has_origin=not stationary,
        least_units=_RESOLVED * largest * shares.ladder.sizes[-1] ** 0.5,
    )
    return runs.started()


def _run(run: Run, centre: Curve, names: Sequence[str], kept: Sequence[int]) -> Run:
    own = run.setup
    # The derived burn-in is long enough. A law that still moves after it is that of an extinction.
    is_chosen = isinstance(own, PopulationSetup) and not own.has_a_laws_burn_in
    burn_in = own.burn_in if own and is_chosen else None
    setup = _Rescaled(shares=run, centre=centre, kept=kept, burn_in=burn_in)
    fields: dict[str, object] = {}
    if run.earlier is not None and run.earlier_times is not None and run.history:
        fields["earlier"] = setup.scaled(run.earlier_times, run.earlier)
        fields["earlier_times"] = run.earlier_times
        fields["history"] = run.history._replace(values=setup.scaled(*run.history))
    return recorded(
        values=setup.scaled(run.times, run.values),
        times=run.times,
        asked_times=run.asked_times,
        size=run.size,
        setup=setup,
        seed=run.seed,
        names=tuple(names[j] for j in kept),
        **fields,
    )
