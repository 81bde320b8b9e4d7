"""What the limit of a population says of the means of its runs."""

from collections.abc import Sequence

import numpy as np

from compare.means.derived import Expansion
from compare.means.pairing import MeanTheory
from compare.means.rungs import Observed
from compare.pairing import Request
from compare.populations.course import course_of
from compare.populations.delays import extinction_in
from compare.populations.pairing import own_limit
from compare.populations.rescaling import is_stationary
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Delay
from discrete.populations.setup import PopulationSetup
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.run import Run
from limits.populations.limit import PopulationLimit

_CONTINUED = (
    "The usual burn-in suits a law, and leaves the mean's term in 1/N some percent short. So the "
    "population was run again, for twice as long."
)
_EXPECTED_RATE = 0.5
"""The next term falls like 1/N beside the first. Expect half of that."""


def theory(request: Request) -> MeanTheory:
    own = own_limit(request.runs)
    assert own is not None
    runs = list(map(_long_enough, request.runs))

    def delays(check: Comparison, rungs: Sequence[Observed]) -> list[Delay]:
        checked = [each.run for each in rungs if each.run]
        save = int(np.abs(checked[-1].times - rungs[-1].time).argmin())
        return extinction_in(own, checked, save, request.tolerance)(check)

    return MeanTheory(
        runs=runs,
        notes=[] if runs == list(request.runs) else [_CONTINUED],
        parameter="N",
        expected_rate=_EXPECTED_RATE,
        expansion=lambda: _expansion(own, runs[-1]),
        delays=delays,
    )


def _long_enough(run: Run) -> Run:
    assert isinstance(run.setup, PopulationSetup)
    if not run.setup.has_a_laws_burn_in:
        return run
    return run.setup.for_a_mean().run(run.replicas, run.seed or 0, Execution())


def _expansion(limit: PopulationLimit, run: Run) -> Expansion | None:
    """Expand at the last save. Only a claim about one time is held against it."""
    t = float(run.times[-1])
    try:
        course = course_of(limit, None if is_stationary(run) else t)
    except InputError:
        return None
    bias = course.bias
    return Expansion(
        centres=course.centre(t)[None],
        scale=lambda size: size**-0.5,
        squares=course.cov(t)[None],
        shift=bias and (lambda: (bias(t), np.zeros(limit.model.dim))),
    )
