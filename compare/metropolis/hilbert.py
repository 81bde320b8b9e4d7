"""Chains on a Hilbert target against their limit: modes, S, the path at points, and functionals."""

from dataclasses import replace
from functools import partial

import numpy as np

from compare.distances.means import Expected
from compare.metropolis import chains, diagnostics
from compare.metropolis.chains import SamplerClaim
from compare.pairing import Findings, Pairing, Request
from compare.paths.pairing import findings, paired
from compare.summaries import Paths
from compare.verdicts.comparison import Comparison
from discrete.metropolis.samplers import MetropolisSetup
from limitcore import text
from limitcore.curves import midpoints
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.metropolis.hilbert import Bridge, FunctionSpace, Observables
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.step_size import ell_at
from limitcore.run import Run
from limits.metropolis.galerkin import UNRESOLVED
from limits.metropolis.hilbert import HilbertLimit, Solution

MOST_MODES = 16
_SHOWN_SHAPES, _SHAPE_POINTS = 3, 256


def pair(request: Request) -> Pairing:
    limit, of = request.limit, request.of
    assert isinstance(limit, HilbertLimit)
    claim = SamplerClaim.of(
        replace(request, of=None, direction=None if of else request.direction), limit
    )
    claim = replace(claim, runs=replace(claim.runs, label=limit.target.mode_name(0), meaning=""))
    chain = claim.runs.setup if isinstance(claim.runs.setup, MetropolisSetup) else None
    on_a_bridge = bool(chain) and isinstance(limit.target, Bridge)
    if of is not None and not (of == "path" and on_a_bridge):
        raise InputError('of can only be "path" here, for runs of discrete.rwm on a Bridge.')
    observables = chain.observables if chain else Observables()
    names = list(limit.target.quantities(observables))
    if any(list(run.quantities or ()) != names for run in request.runs):
        raise InputError(
            "The runs of one ladder must have the same points and functionals, on a target with as "
            "many components as the limit's."
        )
    modes = min(MOST_MODES, limit.target.most_modes, *(run.values.shape[2] for run in request.runs))

    def compare() -> Findings:
        solution = limit.solution(claim.needed_times, modes, observables)
        found, notes = findings(claim, partial(_at_save, claim, limit, solution, modes)), []
        if chain and isinstance(chain.target, FunctionSpace) and chain.x0 == "stationary":
            notes.append(chain.target.warm_up.note)
        if not solution.draws.resolved:
            notes.append(f"{UNRESOLVED} No check can disagree.")
        return replace(found, notes=[*found.notes, *notes])

    pairing, whole = paired(request, claim, compare), partial(_whole_paths, claim.runs.last, limit)
    axes = np.eye(limit.target.components if on_a_bridge else 0)
    shown = partial(whole, request.unit_direction(len(axes), axes[0])) if of else pairing.paths
    return replace(pairing, paths=shown, more_paths=lambda: list(map(whole, axes)))


def _at_save(
    claim: SamplerClaim, limit: HilbertLimit, solution: Solution, modes: int, i: int
) -> list[Comparison]:
    """Ψ couples the modes, so there is no check of independence."""
    runs, t = claim.runs, claim.runs.time(i)
    named = [
        (limit.target.mode_name(j), j, [r.values[:, i, j] for r in runs.runs]) for j in range(modes)
    ]
    for j, name in enumerate(runs.last.quantities or (), solution.modes):
        named.append((name, j, [(run.quantities or {})[name][:, i] for run in runs.runs]))
    states = [
        replace(runs.about(name, t), coordinates=()).of("", x, [solution.law(j, t)] * len(x))
        for name, j, x in named
    ]
    if not solution.draws.resolved:
        reason = "the limit's own solution is not that precise"
        states = [each.excused(np.inf, reason) for each in states + claim.dynamics(i)]
    elif (onset := _onset(claim, limit, solution)) > runs.ladder.sizes[runs.ladder.baseline]:
        reason = (
            f"below N = {text.amount(np.ceil(onset))}, Ψ and the start still sway each acceptance"
        )
        states = [each.excused(np.inf, reason, onset) for each in states + claim.dynamics(i)]
    else:  # All modes move when the first does.
        states = [
            chains.while_barely_moved(each, runs, limit, solution.law(0, t)) for each in states
        ]
        states += [chains.while_barely_moved(each, runs, limit) for each in claim.dynamics(i)]
    others = diagnostics.acceptance(claim, i) + diagnostics.autocorrelation(claim, i, runs.label)
    if terms := [d.s[:, i] for run in runs.runs if (d := run.diagnostics) and d.s is not None]:
        expected = [Expected(limit.s(t), limit.s(t))] * len(terms)
        others.append(
            diagnostics.one_number(
                claim, i, "mean of S", "mean", terms, expected, lambda ts: limit.flow(ts)[0]
            )
        )
    return chains.at_one_save(claim, limit, i, states, others)


def _onset(claim: SamplerClaim, limit: HilbertLimit, solution: Solution) -> float:
    """The limit leaves Ψ and a smooth start out of the acceptance ratio, as O(1/N) terms."""
    setup = chains.setup_of(claim.runs.runs[claim.runs.ladder.baseline], limit)
    if setup is None or not isinstance(setup.target, FunctionSpace):
        return 0.0
    terms = 2 * solution.draws.steepness
    if isinstance(setup.x0, Point) and limit.x0 != "stationary":
        square = float(np.sum(setup.target.on(setup.dim).whitened(setup.x0) ** 2))
        terms += min(abs(square - setup.dim * limit.s(0.0)), square)
    return 2 * terms * max(float(ell_at(setup.ell, 0.0)) ** 2, 1.0)


def _whole_paths(run: Run, limit: HilbertLimit, direction: Array) -> Paths:
    """A few states of the chain and of the limit at the last save, each a path of the bridge."""
    chain, bridge, last = run.setup, limit.target, run.times[-1:]
    assert isinstance(chain, MetropolisSetup)
    assert isinstance(chain.target, Bridge)
    assert isinstance(bridge, Bridge)
    bare, modes = replace(chain, observables=Observables()), _SHAPE_POINTS // 2 * bridge.components
    x = bare.run(last, keep=chain.dim, replicas=_SHOWN_SHAPES, rng=run.seed).values
    drawn = limit.draw(
        last,
        lambda z: direction @ bridge.path(z, _SHAPE_POINTS),
        _SHAPE_POINTS,
        _SHOWN_SHAPES,
        modes,
    )
    words = f" along {text.numbers(direction)}" if bridge.components > 1 else ""
    return Paths(
        f"paths{words} at t = {last[0]:g}, N = {chain.dim}",
        "the bridge’s own time",
        midpoints(_SHAPE_POINTS),
        direction @ chain.target.path(x[:, 0], _SHAPE_POINTS),
        drawn.fine[:, 0],
        "value",
    )
