"""Which rungs were leapt, and whether approximate leaps have earned their place.

A rung of approximate leaps is not the algorithm itself, so `compare.check` first tries the leaps
against real steps.

1. It takes the largest stepped rung. If that is small, or has too few replicas, it takes some
   seconds of steps itself.
2. It leaps to the same n, with four times the replicas.
3. It compares u, its increments and, in the jump regime, v as two samples. Each distance and its
   whole 95% interval must be within the tolerance.
4. At each leapt rung from that size on, it takes the true gradient at 256 replicas. What the
   expansion leaves out of it may move u and v by at most a quarter of the W₁ tolerance, as a share
   of their length. This matters where the iterates do not close in on x*, as at β = 1.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from compare.measures import Estimate, Tolerance
from compare.projected.claims import Scaled, law_of
from compare.projected.rungs import LPSARung, rung_of
from compare.summaries import LeapSummary
from compare.trials import Gap, gap_between, share_of_tolerance, widest
from compare.verdicts.power import replicas_for_ks
from discrete.projected.itinerary import Itinerary
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import lpsa, unchecked_leaps
from limitcore import inputs, text
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.moment_gaps import LEADING_AXES, directions
from limits.projected.regimes import LPSALimit

_STEPPED_WORK = 2e10
"""A quadratic's steps × replicas × numbers of state that a trial may take: some seconds."""
_MORE_LEAPT = 4
"""So many times the replicas take the leaps, which keeps their own noise out of the comparison."""
_MAY_MISS = 0.25
"""The share of the tolerance by which what the expansion leaves out may move x − x*."""
_PROBES, _PROBES_AT_ONCE = 256, 16
"""The replicas of a leapt rung at which the true gradient is taken."""


def counted_rungs(
    rungs: list[LPSARung], parts: Sequence[Scaled], limit: LPSALimit, tolerance: Tolerance
) -> tuple[list[LPSARung], LeapSummary | None]:
    if not (leapt := tuple(rung.n for rung in rungs if rung.leapt)):
        return rungs, None
    setup = rungs[-1].run.setup
    assert isinstance(setup, LPSASetup)
    lead = f"n = {text.sizes(leapt)} {'was' if len(leapt) == 1 else 'were'} reached by"
    if setup.problem.exactly_linear:
        words = f"{lead} leaps, which are exact in law for this problem."
        return rungs, LeapSummary(leapt, True, leapt, None, {}, words)
    steps = _by_steps(setup, rungs, tolerance)
    gaps = _gaps(setup, steps, parts, limit)
    name = widest(gaps, tolerance)
    passed = share_of_tolerance(gaps[name], tolerance) <= 1
    later = [rung for rung in rungs if passed and rung.leapt and rung.n >= steps.n]
    misses = {rung.n: _missed(setup, rung) for rung in later}
    counted = tuple(n for n, share in misses.items() if share <= _MAY_MISS * tolerance.w1)
    words = (
        f"{lead} approximate leaps, which are not the algorithm itself. At n = "
        f"{text.size(steps.n)} such leaps {'agree' if passed else 'do not agree'} with real steps. "
        f"Of {len(gaps)} quantities the furthest apart is {name}: {gaps[name][0]} in KS and "
        f"{gaps[name][1]} in W₁. "
    )
    if not passed:
        words += (
            "So the leapt rungs do not count. Leaps improve as x nears x*: add a larger rung that "
            "can be stepped, or more replicas if the intervals reach down to 0. If some runs end "
            "at another minimum, start nearer this one."
        )
    elif far := [n for n in misses if n not in counted]:
        words += (
            f"But at n = {text.sizes(far)} the iterates are too far from x* for the leaps' "
            f"expansion, which may be off by {misses[far[-1]]:.1%} of x − x*. So leaps do not "
            "count there. Use a smaller beta, more projections, or sizes that can be stepped."
        )
    else:
        words += "So the leapt rungs count" + ("." if counted == leapt else " from there on.")
    kept = [rung for rung in rungs if not rung.leapt or rung.n in counted]
    return kept or [steps], LeapSummary(leapt, False, counted, steps.n, gaps, words)


def _by_steps(setup: LPSASetup, rungs: Sequence[LPSARung], tolerance: Tolerance) -> LPSARung:
    """The largest stepped rung, unless a few seconds of steps would make a better one."""
    enough = min(replicas_for_ks(tolerance), 2**18)
    replicas = max(int(2 * enough), inputs.DEFAULT_REPLICAS)
    each = replicas * setup.problem.dim * setup.problem.step_cost
    n = min(10 ** max(int(np.log10(_STEPPED_WORK / each)), 2), rungs[-1].n)
    stepped = [rung for rung in rungs if not rung.leapt]
    if stepped and (
        stepped[-1].n > n or (stepped[-1].n == n and stepped[-1].run.replicas >= enough)
    ):
        return stepped[-1]
    source = Source(rungs[-1].run.seed or 0, "trial's steps")
    run = lpsa(
        setup.problem,
        setup.schedule,
        save_at=[n],
        x0=setup.x0,
        replicas=replicas,
        rng=source.sequence(),
        method="steps",
    )
    return rung_of(run, 0)


def _missed(setup: LPSASetup, rung: LPSARung) -> float:
    """How far the part of the gradient that leaps leave out would move u or v, as a share of it.

    A trial cannot vouch for this if it ends before the iterates have spread, or if v never shrinks.
    """
    problem, schedule, feasible = setup.problem, setup.schedule, setup.problem.feasible
    assert rung.run.errors is not None
    errors = rung.run.errors[:_PROBES, rung.index]
    model = Itinerary(problem, schedule, setup.x0, [rung.n]).model
    parts = np.split(errors, range(_PROBES_AT_ONCE, len(errors), _PROBES_AT_ONCE))
    missed = np.vstack([model.left_out(problem, part) for part in parts])
    # u settles where the curvature balances it, and v gathers it from one projection to the next.
    minimum, wait = problem.minimum, schedule.interval or 1 / schedule.probability(rung.n)
    move = feasible.along(missed) @ minimum.axes / minimum.curvatures
    shares = [_mean_length(move) / (_mean_length(feasible.along(errors)) or np.inf)]
    if wait > 1 and feasible.binds:
        move = wait * schedule.step_size(rung.n) * feasible.across(missed)
        shares.append(_mean_length(move) / (_mean_length(feasible.across(errors)) or np.inf))
    return max(shares)


def _mean_length(rows: Array) -> float:
    return float(np.linalg.norm(rows, axis=1).mean())


def _gaps(
    setup: LPSASetup, steps: LPSARung, parts: Sequence[Scaled], limit: LPSALimit
) -> dict[str, Gap]:
    batches = []
    for batch in range(_MORE_LEAPT):
        source = Source(steps.run.seed or 0, "trial's leaps", batch)
        leaps = rung_of(unchecked_leaps(setup, [steps.n], steps.run.replicas, source.sequence()), 0)
        if not leaps.leapt:  # The steps are still unstable there.
            return {"the state, which could not be leapt": (Estimate(1.0, 0.0, 1.0),) * 2}
        batches.append([x for part in parts for _, x, _ in _quantities(part, limit, leaps)])
    stepped = [each for part in parts for each in _quantities(part, limit, steps)]
    pairs = zip(stepped, np.hstack(batches), strict=True)
    return {name: gap_between(leapt, real, size) for (name, real, size), leapt in pairs}


def _quantities(
    part: Scaled, limit: LPSALimit, rung: LPSARung
) -> Iterator[tuple[str, Array, float]]:
    """Give each one's name, its draws, and the size of the vector that it is a part of."""
    scale = part.rescaling
    law = law_of(limit, scale.part)
    coordinates = {f"[{j}]": axis for j, axis in enumerate(np.eye(scale.dim)[:LEADING_AXES])}
    axes = directions(law, mixes=False) if law else {}
    if part.direction is not None:
        axes = {" along the claim’s direction": part.direction}
    mixes = directions(law) if law and part.direction is None else {}
    now = rung.now(scale)
    size = float(np.sqrt(np.mean(now**2)))
    for words, direction in (mixes or axes or coordinates).items():
        yield scale.part + words, now @ direction, size
    if scale.part == "u":
        change = now - rung.before(scale)
        for words, direction in (axes or coordinates).items():
            yield f"the increment of u{words}", change @ direction, size
    yield f"the length of {scale.part}", np.linalg.norm(now, axis=1), size
