"""The limit of the very code that made a run, which a claimed limit need not be.

A claimed x* counts as another only if it is off by a fifth of the tolerance on the last rung.
"""

import numpy as np

from compare.rules.rescaling import Rung
from limits.rules.derivation import unmeasured
from limits.rules.limit import RuleLimit


def runs_the_same(limit: RuleLimit, rung: Rung) -> bool:
    """Whether the limit was measured from the code and the start that made this run."""
    if rung.setup is None:
        return False
    one, other = limit.pinned.program, rung.setup.program
    mine, theirs = (each.layout.row(each.layout.x0) for each in (one, other))
    is_same = one.identity == other.identity and np.array_equal(mine, theirs)
    return is_same and limit.pinned.scales == rung.schedule.time_scales


def measured_from(rung: Rung) -> RuleLimit:
    assert rung.setup is not None
    rung.setup.program.require_unchanged()
    return unmeasured(rung.setup.program, rung.schedule, (rung.run.seed or 0) + 1)
