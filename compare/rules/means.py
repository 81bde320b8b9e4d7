"""What the limit of an update rule says of the means of its runs."""

from functools import lru_cache

import numpy as np

from compare.means.derived import Expansion
from compare.means.pairing import MeanTheory
from compare.pairing import Request
from compare.rules.rescaling import Rung, expected_rate, rungs_of
from discrete.rules.iterate import RuleSetup, continued
from limitcore.errors import InputError
from limitcore.rules.measuring.errors import copies
from limitcore.rules.programs import Program
from limitcore.rules.step_sizes import StepSizes
from limitcore.run import InitialCondition
from limits.rules.derivation import unmeasured
from limits.rules.limit import RuleLimit

_CONTINUED = (
    "The usual burn-in suits a law, and leaves a bias some percent short. So the same replicas "
    "were run for twice as long."
)
_SEED = 2**63 + 1
"""The limit does not depend on a run's seed, so all the looks of a search share it."""


def theory(request: Request) -> MeanTheory:
    last = rungs_of(request.runs, None)[-1]
    is_short = [isinstance(r.setup, RuleSetup) and r.setup.has_a_laws_burn_in for r in request.runs]
    pairs = zip(request.runs, is_short, strict=True)
    return MeanTheory(
        runs=[continued(run) if short else run for run, short in pairs],
        notes=[_CONTINUED] if any(is_short) else [],
        parameter="n" if last.schedule.falls else "η",
        expected_rate=expected_rate(last),
        expansion=lambda: _expansion(last),
    )


class _ByIdentity:
    """Programs that take the same steps from the same start are equal, and so share a limit."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._key = program.identity, program.layout.row(program.layout.x0).tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@lru_cache(maxsize=2)
def _limit(key: _ByIdentity, schedule: StepSizes | None) -> RuleLimit | None:
    """None if the rule has no such limit, as for a Langevin sampler.

    Nor is a mean derived where a constraint is active. A quantity may have a kink there, as a lasso
    penalty has, and the distance from the constraint is then as large as the term itself.
    """
    try:
        limit = unmeasured(key.program, schedule, _SEED)
        limit.require_stationary()
    except InputError:
        return None
    return None if limit.active else limit


def _expansion(last: Rung) -> Expansion | None:
    """The mean is x* + ηb where the steps are constant, or fall more slowly than 1/n."""
    setup, schedule = last.setup, last.schedule
    if setup is None or isinstance(setup.start, InitialCondition) or setup.program.is_looped:
        return None
    if last.average and not all(0.5 < alpha < 1 for alpha in schedule.alphas):
        return None
    if schedule.by_coordinate and not last.average:  # The errors have no one scale.
        return None
    limit = _limit(_ByIdentity(setup.program), schedule if schedule.falls else None)
    if limit is None:
        return None

    def scale(size: float) -> float:
        if last.average:
            return size**-0.5
        return float(schedule.sequences[0](size) if schedule.falls else size) ** 0.5

    has_bias = not (last.average or limit.linear.kappas.any())
    return Expansion(
        centres=copies(limit.measured.optima, limit.optimum),
        scale=scale,
        squares=np.array([v.average_cov if last.average else v.cov for v in limit.variants]),
        shift=(lambda: (limit.bias, limit.bias_error)) if has_bias else None,
    )
