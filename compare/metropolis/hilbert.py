"""Chains on a Hilbert target against their limit: modes, S, the path at points, and functionals."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import starmap

import numpy as np

from compare.distances.means import Expected
from compare.driver.parts import Part
from compare.driver.rival import Rival
from compare.driver.vector import Vector
from compare.metropolis import chains, diagnostics
from compare.metropolis.chains import SamplerClaim
from compare.metropolis.delays import ChainDelays, until
from compare.pairing import Pairing, Request
from compare.paths.pairing import paired
from compare.summaries import Paths
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Delay, Flaw
from discrete.metropolis.setup import MetropolisSetup
from limitcore import text
from limitcore.curves import midpoints
from limitcore.description import sentences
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

    part = partial(_part, request, claim, limit, modes, observables)
    pairing = paired(request, claim, part, sentences(limit.description))
    whole = partial(_whole_paths, claim.runs.last, limit)
    axes = np.eye(limit.target.components if on_a_bridge else 0)
    shown = partial(whole, request.unit_direction(len(axes), axes[0])) if of else pairing.paths
    return replace(pairing, paths=shown, more_paths=lambda: list(map(whole, axes)))


def _part(
    request: Request, claim: SamplerClaim, limit: HilbertLimit, modes: int, observables: Observables
) -> Part:
    """Ψ couples the modes, so there is no check of independence."""
    solution = limit.solution(claim.needed_times, modes, observables)
    derived, tolerance = chains.derived_limit(claim), request.tolerance.w1
    own = chains.claimed_limit(derived.limit) if derived and derived.limit else None
    assert own is None or isinstance(own, HilbertLimit)
    own_solution = own.solution(claim.needed_times, modes, observables) if own else None

    def statistics(i: int) -> list[Comparison]:
        return [
            *_further_marginals(claim, modes, i, solution, own_solution, tolerance),
            *diagnostics.acceptance(claim, i, own, tolerance),
            *diagnostics.autocorrelation(claim, i, None),
            *_mean_of_s(claim, limit, i, own, tolerance),
        ]

    chain, notes = claim.runs.setup, []
    if isinstance(chain, MetropolisSetup) and chain.x0 == "stationary":
        assert isinstance(chain.target, FunctionSpace)
        notes.append(chain.target.warm_up.note)
    flaw = None if solution.draws.resolved else Flaw(UNRESOLVED, hides_gaps=False)
    return Part(
        claim,
        derived=derived,
        delays=ChainDelays(claim, request.tolerance, _while_psi_sways(claim, limit, solution)),
        statistics=statistics,
        flaw=flaw,
        notes=[*notes, UNRESOLVED] if flaw else notes,
    )


def _further_marginals(
    claim: SamplerClaim,
    modes: int,
    i: int,
    solution: Solution,
    own: Solution | None,
    tolerance: float,
) -> list[Comparison]:
    """Check the modes after the first, the path at its points, and the functionals."""
    runs, t, target = claim.runs, claim.runs.time(i), claim.limit.target
    assert isinstance(target, FunctionSpace)

    def check(name: str, values: list[Array], column: Callable[[Solution], int]) -> Comparison:
        laws = {time: solution.law(column(solution), time) for time in set(runs.times(i))}
        vector = Vector(
            about=runs.about(name, i),
            title=runs.title_at(runs.asked(i))._replace(label=name, coordinates=()),
            samples=[x[:, None] for x in values],
            laws=[laws[time] for time in runs.times(i)],
            rival=Rival(own.law(column(own), t), tolerance) if own else None,
        )
        return vector.along(claim.shown_direction)

    def of_mode(j: int) -> Comparison:
        return check(target.mode_name(j), [run.values[:, i, j] for run in runs.runs], lambda _: j)

    def of_quantity(j: int, name: str) -> Comparison:
        values = [(run.quantities or {})[name][:, i] for run in runs.runs]
        return check(name, values, lambda solved: solved.modes + j)

    return [
        *map(of_mode, range(1, modes)),
        *starmap(of_quantity, enumerate(runs.last.quantities or ())),
    ]


def _mean_of_s(
    claim: SamplerClaim, limit: HilbertLimit, i: int, own: HilbertLimit | None, tolerance: float
) -> list[Comparison]:
    recorded = [run.diagnostics.s if run.diagnostics else None for run in claim.runs.runs]
    if not (terms := [s[:, i] for s in recorded if s is not None]):
        return []
    times = claim.runs.times(i)
    values = [limit.s(t) for t in times]
    expected = [Expected(value, value) for value in values]
    check = diagnostics.one_number(
        claim, i, "mean of S", "mean", terms, expected, lambda clock: limit.flow(clock)[0]
    )
    if own is None:
        return [check]
    return [diagnostics.against_value(check, own.s(times[-1]), values[-1], tolerance)]


def _while_psi_sways(claim: SamplerClaim, limit: HilbertLimit, solution: Solution) -> list[Delay]:
    """The limit leaves Ψ and a smooth start out of the acceptance ratio, as O(1/N) terms."""
    ladder = claim.runs.ladder
    setup = chains.setup_of(claim.runs.runs[ladder.baseline], limit)
    if setup is None or not isinstance(setup.target, FunctionSpace):
        return []
    terms = 2 * solution.draws.steepness
    if isinstance(setup.x0, Point) and limit.x0 != "stationary":
        square = float(np.sum(setup.target.on(setup.dim).whitened(setup.x0) ** 2))
        terms += min(abs(square - setup.dim * limit.s(0.0)), square)
    onset = 2 * terms * max(float(ell_at(setup.ell, 0.0)) ** 2, 1.0)
    cause = f"below N = {text.amount(np.ceil(onset))}, Ψ and the start still sway each acceptance"
    return until(onset, cause, ladder)


def _whole_paths(run: Run, limit: HilbertLimit, direction: Array) -> Paths:
    """A few states of the chain and of the limit at the last save, each a path of the bridge."""
    chain, bridge, last = run.setup, limit.target, run.times[-1:]
    assert isinstance(chain, MetropolisSetup)
    assert isinstance(chain.target, Bridge)
    assert isinstance(bridge, Bridge)
    bare, modes = replace(chain, observables=Observables()), _SHAPE_POINTS // 2 * bridge.components
    x = bare.run(last, keep=min(modes, chain.dim), replicas=_SHOWN_SHAPES, rng=run.seed).values
    drawn = limit.draw(
        last,
        lambda z: direction @ bridge.path(z, _SHAPE_POINTS),
        _SHAPE_POINTS,
        _SHOWN_SHAPES,
        modes,
    )
    words = f" along {text.numbers(direction)}" if bridge.components > 1 else ""
    return Paths(
        f"paths{words} at t = {last[0]:.4g}, N = {chain.dim}",
        "the bridge’s own time",
        midpoints(_SHAPE_POINTS),
        direction @ chain.target.path(x[:, 0], _SHAPE_POINTS),
        drawn.fine[:, 0],
        "value",
    )
