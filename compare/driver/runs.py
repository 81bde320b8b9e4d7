"""A ladder with one run on each rung, all already on the limit's scale and clock.

A save is the state after a whole step, so its *time* may differ from rung to rung. The limit is
always taken at that time. What the rungs share is the time that was *asked* for, and it names the
checks.

The runs of a rule or of four methods come labelled with the asked times, so that all rungs share
one law. A check that could see the miss of half a step takes them `at_step_times`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from compare.driver.names import Title
from compare.pairing import Request, match_dimensions
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Statistic
from compare.verdicts.ladder import Ladder
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import InitialCondition, Run, Setup, asked_times, at_step_times

MOST_TIMES = 8


class States(NamedTuple):
    """One rung's replicas at one time."""

    time: float
    x: Array
    asked: float
    """The time that they stand for."""


@dataclass(frozen=True, eq=False)
class RescaledRuns:
    runs: Sequence[Run]
    ladder: Ladder
    dim: int
    """How many of the runs' coordinates are compared."""
    label: str
    expected_rate: float
    meaning: str = ""
    """Words that explain the label in a picture."""
    start: InitialCondition | None = None
    """Of the limit. None means stationarity."""
    has_origin: bool = True
    """False if the limit is stationary on a clock whose times mean nothing but their lags."""
    least_units: Array | float = 0.0
    """For each coordinate, a unit beside which the errors of the rescaling itself are nothing."""

    @classmethod
    def of(
        cls, request: Request, over: str | None = None, dim: int | None = None
    ) -> "RescaledRuns":
        """`over` and `dim` are what a family knows beyond the runs' own setup."""
        runs, setup = request.runs, request.runs[0].setup or Setup()
        if len(runs) > 1 and any(run.size is None for run in runs):
            raise InputError("Each run of a ladder needs its size: Run(values, times, size=…).")
        if (over := setup.over or over) and request.over not in (None, over):
            raise InputError(f'This ladder is over="{over}". Leave over out.')
        parameter = "" if runs[0].size is None else request.parameter or None
        ladder = Ladder.of(
            [r.size or 1 for r in runs], over or request.over, parameter, request.toward
        )
        runs = sorted(runs, key=lambda run: run.size or 0, reverse=ladder.toward_zero)
        if not _share_times(runs):
            # Sizes that were run apart may each be labelled with the times of their own steps.
            runs = list(map(at_step_times, runs))
        if not _share_times(runs):
            raise InputError(
                "The runs of one ladder must be saved at the same times. If each was saved at "
                "its steps nearest to some times, give those to Run as asked_times."
            )
        last = runs[-1]
        for run in runs:
            match_dimensions(dim or last.values.shape[2], dim or run.values.shape[2])
        rate = setup.expected_rate or thresholds.EXPECTED_RATE
        dim = dim or last.values.shape[2]
        return cls(runs, ladder, dim, "X", rate, has_origin=setup.over != "steps")

    @property
    def last(self) -> Run:
        return self.runs[-1]

    @property
    def setup(self) -> Setup:
        return self.last.setup or Setup()

    def at_step_times(self) -> "RescaledRuns":
        """Give each rung's states the times that its steps reached, in place of the asked ones."""
        return replace(self, runs=list(map(at_step_times, self.runs)))

    def started(self, x0: object = None, *, at_random: bool = False) -> "RescaledRuns":
        """With the limit's start: at x0, or where the runs began. It is a point unless the limit
        can start `at_random`. Otherwise a random start is taken to be stationary."""
        known, first = self.setup.start, self.last.values[:, 0, : self.dim]
        start: InitialCondition | None = None
        if x0 is not None:
            start = InitialCondition(0.0, x0 if at_random else inputs.vector("x0", x0, self.dim))
        elif isinstance(known, InitialCondition) and np.ndim(known.x0) == 1:
            start = InitialCondition(known.time, np.asarray(known.x0)[: self.dim])
        elif isinstance(known, InitialCondition) and at_random:
            start = known
        elif (
            known != "stationary"
            and min(self.last.values.shape[:2]) > 1
            and (first == first[0]).all()
        ):
            start = InitialCondition(float(self.last.times[0]), first[0])
        if start and self.last.times[-1] <= start.time:
            raise InputError("The runs hold only their start. Save them at a later time.")
        return replace(self, start=start)

    @property
    def began_at_random(self) -> bool:
        """Whether the runs had no burn-in, and a start of which nothing is known."""
        setup = self.setup
        return self.start is None and (setup.burn_in == 0 or setup.start is None)

    @property
    def usable(self) -> list[int]:
        """The saves after the start. At a fixed start there is nothing to compare."""
        return np.flatnonzero(self.last.times > (self.start.time if self.start else -1)).tolist()

    @property
    def checked(self) -> list[int]:
        return evenly_spaced(self.usable)

    def time(self, i: int, rung: int = -1) -> float:
        """Give the time at which a rung took save i."""
        run = self.runs[rung]
        if run.asked_times is None and self.last.asked_times is None:
            run = self.last  # Times that differ only by rounding then share the limit's laws.
        return float(run.times[i])

    def times(self, i: int) -> list[float]:
        """Give the time of save i on each rung."""
        return [self.time(i, rung) for rung in range(len(self.runs))]

    def asked(self, i: int) -> float:
        return float(asked_times(self.last)[i])

    @property
    def checked_times(self) -> list[float]:
        """All the times at which some rung is checked, in order and each once."""
        return sorted({t for i in self.checked for t in self.times(i)})

    def saved(self, i: int, rung: int) -> States:
        return States(self.time(i, rung), self.runs[rung].values[:, i, : self.dim], self.asked(i))

    def before(self, i: int, rung: int) -> States | None:
        """Give the states that a rung recorded one lag before save i, if it did."""
        run = self.runs[rung]
        if run.earlier is None or run.earlier_times is None:
            return None
        asked = run.earlier_times if run.asked_earlier_times is None else run.asked_earlier_times
        return States(float(run.earlier_times[i]), run.earlier[:, i, : self.dim], float(asked[i]))

    def states(self, i: int) -> list[Array]:
        return [run.values[:, i, : self.dim] for run in self.runs]

    @property
    def names(self) -> tuple[str, ...]:
        """The user's own, if any."""
        return (self.last.names or ())[: self.dim]

    def recorded(self) -> list[list[States]]:
        """At each time after the start at which every rung has a state, those states, in order."""

        def of(rung: int) -> list[States]:
            run = self.runs[rung]
            saves = range(len(run.times))
            states = [self.saved(i, rung) for i in saves]
            states += filter(None, (self.before(i, rung) for i in saves))
            if run.history and all(each.history for each in self.runs):
                further = enumerate(run.history.times[:-1].tolist())
                states += [States(t, run.history.values[:, j, : self.dim], t) for j, t in further]
            return states

        together = list(zip(*map(of, range(len(self.runs))), strict=False))
        found = {round(states[-1].asked, 9): list(states) for states in together[::-1]}
        return [found[t] for t in sorted(found) if not self.start or t > self.start.time + 1e-9]

    def title_at(self, t: float) -> Title:
        return Title(self.label, self.names, after=f" at t = {t:g}" if self.has_origin else "")

    def title_over(self, earlier: States, later: States, what: str) -> Title:
        """Name something that is measured between two states, such as an increment."""
        s, t = earlier.asked, later.asked
        when = f" from t = {s:.4g} to {t:.4g}" if self.has_origin else f" over a lag of {t - s:.2g}"
        return Title(self.label, self.names, f"{what} of ", when)

    def about(
        self, quantity: str, i: int, kind: str = "marginal", statistic: Statistic = Statistic.STATE
    ) -> Comparison:
        """Make the template of a check at save i."""
        return Comparison(
            name=self.title_at(self.asked(i)).of(quantity),
            quantity=quantity,
            meaning=f", in {self.label}{self.meaning}" if self.names and self.meaning else "",
            kind=kind,
            statistic=statistic,
            time=self.asked(i) if self.has_origin else None,
            times=self.times(i) if self.has_origin else (),
            save=i,
            expected_rate=self.expected_rate,
        )


def _share_times(runs: Sequence[Run]) -> bool:
    """Tell whether the saves of all the runs stand for the same times."""
    shared = asked_times(runs[-1])
    return all(
        own.shape == shared.shape and np.allclose(own, shared) for own in map(asked_times, runs)
    )


def evenly_spaced(saves: Sequence[int]) -> list[int]:
    """Choose as many of the saves as are checked, the last one among them."""
    places = np.linspace(len(saves) - 1, 0, min(len(saves), MOST_TIMES))[::-1]
    return [saves[int(place)] for place in places.round()]


def lag_partner(lags: Array, wanted: float) -> int | None:
    """Of earlier saves at these lags, choose the nearest to the wanted one, if it is short.

    Beyond four times that lag a process has forgotten its state, and shows no dynamics.
    """
    usable = np.flatnonzero((lags > 0) & (lags <= 4 * wanted))
    return int(usable[np.abs(np.log(lags[usable] / wanted)).argmin()]) if usable.size else None
