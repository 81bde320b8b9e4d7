"""What the limit of an update rule says of the means of its runs."""

from functools import lru_cache

import numpy as np
from scipy.linalg import solve_continuous_lyapunov

from compare.means.derived import Expansion
from compare.means.pairing import MeanTheory
from compare.pairing import Request
from compare.rules.rescaling import Rung, expected_rate, rungs_of
from discrete.rules.iterate import RuleSetup, continued
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.errors import copies
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.programs import Program
from limitcore.run import InitialCondition
from limitcore.schedule import Schedule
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
        parameter="n" if last.schedule.alpha else "η",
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
def _limit(key: _ByIdentity, schedule: Schedule | None) -> RuleLimit | None:
    """None if the rule has no stationary limit, as for a Langevin sampler."""
    limit = RuleLimit(Pinned(key.program, _SEED), schedule, {})
    try:
        limit.u.mean()
    except InputError:
        return None
    return limit


def _expansion(last: Rung) -> Expansion | None:
    """The mean is x* + ηb where the steps are constant, or fall more slowly than 1/n."""
    setup, schedule = last.setup, last.schedule
    if setup is None or isinstance(setup.start, InitialCondition) or setup.program.is_looped:
        return None
    if last.average and not 0.5 < schedule.alpha < 1:
        return None
    limit = _limit(_ByIdentity(setup.program), schedule if schedule.alpha else None)
    if limit is None:
        return None

    def square(jacobian: Array, noise_cov: Array) -> Array:
        if last.average:
            return np.linalg.solve(jacobian, np.linalg.solve(jacobian, noise_cov).T)
        pull = jacobian + limit.shift * np.eye(len(jacobian))
        return solve_continuous_lyapunov(pull, -noise_cov)

    def scale(size: float) -> float:
        if last.average:
            return size**-0.5
        return float(schedule.step_size(size) if schedule.alpha else size) ** 0.5

    has_bias = not last.average and schedule.alpha < 1
    return Expansion(
        centres=copies(limit.measured.optima, limit.optimum),
        scale=scale,
        squares=np.array([square(*each) for each in limit.variants]),
        shift=(lambda: (limit.bias, limit.bias_error)) if has_bias else None,
    )
