"""A few rescaled paths of an LPSA run and of its limit, for a picture."""

from functools import partial

import numpy as np

from compare.projected.claims import Claim
from compare.projected.rungs import LPSARung
from compare.summaries import Paths
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import lpsa
from limitcore import text
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array
from limitcore.laws import VectorLaw
from limitcore.moment_gaps import directions
from limitcore.run import PATH_POINTS, SHOWN_PATHS
from limits.projected.regimes import LPSALimit


def sample_paths(claim: Claim, rung: LPSARung, limit: LPSALimit) -> Paths:
    scale, process, schedule = claim.rescaling, claim.process, claim.rescaling.schedule
    window = 8 / limit.curvatures[0] if scale.part == "u" else 8 / schedule.gamma
    first = rung.n - window / schedule.step_size(rung.n) ** scale.clock_power
    direction, words = _shown_direction(claim)

    def shown(x: Array) -> Array:
        return scale.error(x) @ direction

    if isinstance(setup := rung.run.setup, LPSASetup):
        # The same seed gives the same steps, now saved densely. Leaps give other replicas.
        steps = np.unique(np.linspace(max(first, rung.n / 10, 1), rung.n, PATH_POINTS).round())
        again = partial(lpsa, setup.problem, setup.schedule, x0=setup.x0, rng=rung.run.seed)
        if rung.leapt:
            run = again(save_at=steps, replicas=SHOWN_PATHS, method="leaps")
            assert run.errors is not None
            errors = scale.error(run.errors, run.optimum) @ direction
        else:
            run = again(save_at=steps, replicas=SHOWN_PATHS, method="steps", record=shown)
            errors = run.values[..., 0]
    else:
        kept = rung.run.times >= max(first, 1)
        steps, errors = rung.run.times[kept], shown(rung.run.values[:SHOWN_PATHS, kept])
    times, drawn = scale.clock(steps, steps[0] if rung.leapt else 0), None
    if process is not None:
        source = Source(rung.run.seed or 0, "shown limit")
        state = process.stationary.rvs(SHOWN_PATHS, source.generator())
        streams, columns = Streams(source, 0, SHOWN_PATHS), [scale.take(state) @ direction]
        grid, lag = np.linspace(times[0], times[-1], PATH_POINTS, retstep=True)
        for _ in grid[1:]:
            state = process.transition(state, lag, streams)
            columns.append(scale.take(state) @ direction)
        drawn = np.column_stack(columns)[:, np.searchsorted(grid, times).clip(max=len(grid) - 1)]
    elif isinstance(claim.law, VectorLaw) and not claim.law.var().any():
        drawn = np.full((1, len(times)), claim.law.mean() @ direction)
    span = f"steps {text.size(steps[0])} to {text.size(steps[-1])}"
    if rung.leapt:
        span = f"the {text.amount(steps[-1] - steps[0])} steps up to {text.size(steps[-1])}"
    clock = f"clock {scale.clock_formula}, {span}"
    return Paths(scale.formula + words, clock, times, errors * scale.factor(steps), drawn)


def _shown_direction(claim: Claim) -> tuple[Array, str]:
    if claim.direction is not None:
        return claim.direction, " along the claim’s direction"
    assert isinstance(claim.law, VectorLaw)
    for words, direction in directions(claim.law).items():
        return direction, words
    mean = claim.law.mean()
    direction = mean if mean.any() else claim.rescaling.take(np.arange(1.0, len(mean) + 1) ** -0.5)
    direction = direction / (np.linalg.norm(direction) or 1.0)
    return direction, f" along {text.numbers(direction)}"
