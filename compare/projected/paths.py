"""A few rescaled paths of an LPSA run and of its limit, for a picture."""

import numpy as np

from compare.projected.claims import Claim
from compare.projected.rungs import LPSARung
from compare.results import Paths
from compare.verdicts.vectors import directions
from discrete.projected.lpsa import LPSASetup, lpsa
from limitcore import text
from limitcore.engine.streams import Source, Streams
from limitcore.inputs import Array
from limitcore.laws import VectorLaw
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
        # The same seed gives the same replicas, now saved densely.
        steps = np.unique(np.linspace(max(first, rung.n / 10, 1), rung.n, PATH_POINTS).round())
        errors = lpsa(
            setup.problem,
            setup.schedule,
            save_at=steps,
            x0=setup.x0,
            replicas=SHOWN_PATHS,
            rng=rung.run.seed,
            record=shown,
        ).values[..., 0]
    else:
        kept = rung.run.times >= max(first, 1)
        steps, errors = rung.run.times[kept], shown(rung.run.values[:SHOWN_PATHS, kept])
    times, drawn = scale.clock(steps), None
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
    clock = f"clock {scale.clock_formula}, steps {text.size(steps[0])} to {text.size(steps[-1])}"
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
