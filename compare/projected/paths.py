"""A few rescaled paths of an LPSA run and of its limit, for a picture."""

import numpy as np

from compare.driver.claim import Claim
from compare.projected.rescaling import Rescaling
from compare.projected.rungs import LPSARung
from compare.summaries import Paths
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import lpsa, unchecked_leaps
from limitcore import text
from limitcore.inputs import Array
from limitcore.laws import VectorLaw
from limitcore.run import PATH_POINTS, SHOWN_PATHS
from limits.projected.regimes import LPSALimit


def sample_paths(claim: Claim, scale: Rescaling, rung: LPSARung, limit: LPSALimit) -> Paths:
    schedule = scale.schedule
    window = 8 / limit.curvatures[0] if scale.part == "u" else 8 / schedule.gamma
    first = rung.n - window / schedule.step_size(rung.n) ** scale.clock_power
    direction, words = _shown_direction(claim, scale)

    def shown(x: Array) -> Array:
        return scale.error(x) @ direction

    if isinstance(setup := rung.run.setup, LPSASetup):
        # The same seed gives the same steps, now saved densely. Leaps give other replicas.
        steps = np.unique(np.linspace(max(first, rung.n / 10, 1), rung.n, PATH_POINTS).round())
        if rung.leapt:
            run = unchecked_leaps(setup, steps, SHOWN_PATHS, rung.run.seed)
            assert run.errors is not None
            errors = scale.error(run.errors, run.optimum) @ direction
        else:
            run = lpsa(
                setup.problem,
                setup.schedule,
                save_at=steps,
                x0=setup.x0,
                replicas=SHOWN_PATHS,
                rng=rung.run.seed,
                method="steps",
                record=shown,
            )
            errors = run.values[..., 0]
    else:
        kept = rung.run.times >= max(first, 1)
        steps, errors = rung.run.times[kept], shown(rung.run.values[:SHOWN_PATHS, kept])
    times = scale.clock(steps, steps[0] if rung.leapt else 0)
    drawn = claim.paths(times - times[0]) if len(times) > 1 else None
    if drawn is not None:
        drawn = drawn @ direction
    elif isinstance(law := claim.law(0.0), VectorLaw) and not law.var().any():
        drawn = np.full((1, len(times)), law.mean() @ direction)
    span = f"steps {text.size(steps[0])} to {text.size(steps[-1])}"
    if rung.leapt:
        span = f"the {text.amount(steps[-1] - steps[0])} steps up to {text.size(steps[-1])}"
    clock = f"clock {scale.clock_formula}, {span}"
    return Paths(scale.formula + words, clock, times, errors * scale.factor(steps), drawn)


def _shown_direction(claim: Claim, scale: Rescaling) -> tuple[Array, str]:
    """Against a point mass, take the direction of that point, or any that the part can move in."""
    law = claim.law(0.0)
    if not isinstance(law, VectorLaw) or law.principal[0].size:
        return claim.shown_direction.vector, claim.shown_direction.words
    mean = law.mean()
    direction = mean if mean.any() else scale.take(np.arange(1.0, len(mean) + 1) ** -0.5)
    direction = direction / (np.linalg.norm(direction) or 1.0)
    return direction, f" along {text.numbers(direction)}"
