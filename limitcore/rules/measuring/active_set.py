"""Find the fixed point of a rule with a prox, and the constraints that are active there.

A rough point is the zero of Robinson's normal map h(prox(y)) + (prox(y) − y)/τ, which is continuous
and needs h only where the constraints hold. Newton steps along the face then refine it.

The active set is *clear* if it stays the same when x and h move by five standard errors. If it is
not, they are measured again with more draws. A constraint that is unclear to the end has a
multiplier of 0, as far as that can be measured.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.contract import scattered
from limitcore.rules.measuring import zero
from limitcore.rules.measuring.errors import GROUPS, changes_with_place, standard_error, widened
from limitcore.rules.measuring.face import Face, Wall
from limitcore.rules.measuring.pinned import Pinned, View
from limitcore.rules.measuring.prox_slopes import ProxStep, nearest_projector, rank_of
from limitcore.rules.measuring.slopes import Slopes, matrices

_ROUGH_DRAWS, _FIRST_DRAWS, _CURVED_DRAWS, _MOST_DRAWS = 2**15, 2**19, 2**25, 2**28
_SEARCHING, _MODERATE, _SMALL = 0.3, 0.1, 1e-3
"""Steps τ, as shares of the time in which the field changes."""
_ROUNDS, _MOVES_A_ROUND, _NEWTON_STEPS = 12, 8, 12
_Z = 5.0


@dataclass(frozen=True, eq=False)
class _NormalMap(View):
    step: ProxStep

    def place(self, x: Array) -> Array:
        return self.step(x)

    def of_sums(self, sums: Array, steps: int, x: Array) -> Array:
        return sums + steps * (self.step(x) - x) / self.step.taus


class _Estimate(NamedTuple):
    """The fixed point and h there, for each group of replicas."""

    places: Array
    fields: Array
    step: ProxStep
    """It is small enough for the Jacobian of prox to be a projector."""
    pull: float
    draws: float

    @property
    def moderate(self) -> ProxStep:
        return self.step.times(_MODERATE / _SMALL)


def rough_fixed_point(pinned: Pinned) -> Array:
    """The τ that suits the start may be far too small further on, so it is chosen again."""
    x = pinned.start
    step = _step_at(pinned, x, _SEARCHING)
    _require_no_step_of_its_own(step)
    for _ in range(_ROUNDS):
        x = step(zero.search(replace(pinned, view=_NormalMap(step)), x, moves=_MOVES_A_ROUND).x)
        before, step = step, _step_at(pinned, x, _SEARCHING)
        if 0.5 < step.tau / before.tau < 2:
            break
    searching = replace(pinned, view=_NormalMap(step))
    try:
        y = zero.rough_zero(searching, x).x
    except InputError:
        if len(pinned.scales.parts) > 1:  # The slow flow cannot follow a constraint that ties them.
            together = replace(pinned.scales, ranks=(0,) * pinned.dim)
            y = zero.search(replace(searching, time_scales=together), pinned.start).x
            _refuse_a_tie(pinned, step(y), step.projector(y))
        raise
    _require_a_projection(step, y)
    return step(y)


def _require_a_projection(step: ProxStep, y: Array) -> None:
    """A projection takes the point half way from y to its result to that same result."""
    tiny, reach = step.times(1e-14), np.abs(y - step(y)).max() + 1e-3 * step.size
    near = y + reach * np.random.default_rng(0).normal(size=(64, len(y)))
    x = tiny(near)
    if np.abs(tiny((near + x) / 2) - x).max() > 0.2 * np.abs(near - x).max() + 1e-9 * step.size:
        raise InputError(
            f"Near x = {text.numbers(step(y))}, prox is not a projection: it throws a point back "
            "further the further out it is, as a mirror does. No limit is derived for that. Stop "
            "the point at the constraint, as np.maximum(y, 0) does, or state the limit in full."
        )


def _refuse_a_tie(pinned: Pinned, x: Array, projector: Array) -> None:
    if (np.abs(projector) > 1e-6)[~pinned.scales.within_parts].any():
        raise InputError(
            f"At x = {text.numbers(x)}, an active constraint ties together coordinates that are on "
            "different time scales, and no limit is derived for that. Constrain each part by "
            "itself."
        )


def face_near(pinned: Pinned, x: Array) -> Face:
    """Refuse a constraint with a multiplier of 0, unless it is a coordinate's bound."""
    draws = max(_FIRST_DRAWS, 1024 * pinned.window)
    most = min(2 * pinned.program.draws_a_second, _MOST_DRAWS)
    while True:
        found = _newton(pinned, x, draws)
        x, h = found.places.mean(axis=0), found.fields.mean(axis=0)
        y, moves = _uncertain_point(found)
        projectors = [found.moderate.projector(y + move) for move in (0 * y, *moves, *-moves)]
        is_clear = all(np.abs(each - projectors[0]).max() < 0.1 for each in projectors)
        is_flat = not found.step.curvature(x, h).any() and all(
            np.allclose(each, projectors[0], 0, 1e-8) for each in projectors
        )
        if 8 * draws > most or (is_clear and (is_flat or draws >= _CURVED_DRAWS)):
            break
        draws *= 8
    if is_clear:
        return _final_face(found, found.step.from_(x, h), h, ())
    walls, inside = _walls(found.moderate, y, moves, projectors)
    return _final_face(found, found.moderate(inside), _h_at(found.moderate, inside), walls)


def _h_at(step: ProxStep, y: Array) -> Array:
    """Give the field with which prox(y) is a fixed point."""
    return (y - step(y)) / step.taus


def _step_at(pinned: Pinned, x: Array, share: float) -> ProxStep:
    """Its τ is this share of the time in which h changes, or in which it moves x by its size."""
    prox, rates = pinned.program.rule.prox, pinned.scales.rates
    assert prox is not None
    size = float(pinned.scales_at(x).max())
    h = pinned.field(x, _ROUGH_DRAWS, "speed").mean(axis=0)
    speeds = [np.linalg.norm(rates * h) / size]
    offsets = 0.05 * size * np.random.default_rng(0).normal(size=(2, pinned.dim))
    for other in ProxStep(prox, pinned, 1e-12, size)(x + np.vstack([offsets, -offsets])):
        if (distance := np.linalg.norm(other - x)) > 1e-3 * size:
            change = pinned.field(other, _ROUGH_DRAWS, "speed").mean(axis=0) - h
            speeds.append(np.linalg.norm(rates * change) / distance)
    return ProxStep(prox, pinned, share / float(max(speeds) or 1.0), size)


def _require_no_step_of_its_own(step: ProxStep) -> None:
    """As η tends to 0, it must leave its own results where they are."""
    tiny = step.times(1e-14)
    x = tiny(scattered(step.pinned.program.layout, 31)[:16])
    if (change := np.abs(tiny(x) - x).max()) > 1e-6 * max(np.abs(x).max(), step.size):
        raise InputError(
            f"Even at a tiny eta, prox moves its own result again, by up to {change:.2g}. So it is "
            "neither a projection nor the proximal map of eta times a penalty, and x has no limit "
            "as the steps shrink. Multiply its threshold or its decay by eta."
        )


def _small_step(step: ProxStep, x: Array, h: Array) -> ProxStep:
    """Shrink τ until the curvature of the constraints is small over it, too."""
    for _ in range(6):
        jacobian = step.jacobian(x + step.taus * h)
        if np.abs(jacobian - nearest_projector(jacobian)).max() < 2 * _SMALL:
            return step
        step = step.times(0.1)
    raise InputError(
        f"Near x = {text.numbers(x)}, the Jacobian of prox does not become a projection as eta "
        "falls, so the constraints have no tangent space there. Check that prox is a projection, "
        "or the proximal map of eta times a penalty."
    )


def _newton(pinned: Pinned, x: Array, draws: float) -> _Estimate:
    """Step along the face. The prox then stops a step that would cross another constraint."""
    usual, purpose = _step_at(pinned, x, _SMALL), f"face {draws:.0f}"
    pull = _SMALL / usual.tau
    for _ in range(_NEWTON_STEPS):
        fields = pinned.field(x, draws, purpose)
        h = fields.mean(axis=0)
        step = _small_step(usual, x, h)
        face = _face(step, step.from_(x, h), h, pull)
        slopes = Slopes(replace(pinned, view=face), face.point, step.size + 0 * x, "face")
        jacobian = matrices(slopes.columns(_ROUGH_DRAWS, 0.2)).mean(axis=0)
        drifts = face.of_sums(fields, 1, face.point)
        moves = -drifts @ np.linalg.pinv(jacobian, 1e-9).T @ face.projector.T
        move, errors = moves.mean(axis=0), standard_error(moves)
        moderate = step.times(_MODERATE / _SMALL)
        y = face.point + moderate.taus * (h - drifts.mean(axis=0))
        before = x
        x = step.from_(face.point + moderate(y + move) - moderate(y), h)
        if (np.abs(x - before) <= _Z * errors.max() + 1e-9 * step.size).all():
            break
    else:
        raise InputError(
            f"Newton's steps along the constraints do not settle near x = {text.numbers(x)}, so no "
            "fixed point was found there. Check that the direction is smooth, and that prox is a "
            "projection or a proximal map."
        )
    places = x + moves - move

    def rough_field(at: Array) -> Array:
        return pinned.field(step.from_(at, h), _ROUGH_DRAWS, "face").mean(axis=0)

    fields = fields + rough_field(x) - rough_field(before)
    fields = widened(fields, changes_with_place(rough_field, places))
    along = np.linalg.eigvals(face.projector @ (face.rates[:, None] * jacobian) @ face.projector)
    return _Estimate(places, fields, step, float(np.abs(along).max()) or pull, draws)


def _face(step: ProxStep, x: Array, h: Array, pull: float) -> Face:
    """Richardson's rule, over τ and its half, removes the error of the order τ."""
    half = step.times(0.5)
    projector = step.projector(x + step.taus * h)
    whole_drift, half_drift = ((each.from_(x, h) - x) / each.tau for each in (step, half))
    curvature = projector @ (2 * half.curvature(x, h) - step.curvature(x, h)) @ projector
    return Face(
        point=x,
        field=h,
        projector=projector,
        residual=projector @ (2 * half_drift - whole_drift),
        curvatures=curvature[None],
        pull=pull,
        rates=step.pinned.scales.rates,
    )


def _final_face(found: _Estimate, x: Array, h: Array, walls: tuple[Wall, ...]) -> Face:
    """Give the curvature its errors: those of x and h, and what Richardson's rule leaves."""
    step = found.step
    face = _face(step, x, h, found.pull)
    _refuse_a_tie(step.pinned, x, face.projector)
    noise = float(np.linalg.norm(standard_error(found.fields) * face.rates)) * found.draws**0.5
    spread = float(f"{noise / np.sqrt(2 * found.pull):.1g}") or 1.0
    curvatures = np.repeat(face.curvatures, GROUPS, axis=0)
    projector, tilt = face.projector, 0.0
    if not walls:

        def local(both: Array) -> Array:
            near, field = np.split(both, 2)
            moved = _face(step, step.from_(near, field), field, found.pull)
            return np.stack([moved.curvatures[0], moved.projector])

        changes = changes_with_place(local, np.hstack([found.places, found.fields]))
        bias = face.curvatures[0] - _face(step.times(2), x, h, found.pull).curvatures[0]
        curvatures = widened(curvatures, changes[:, 0], np.broadcast_to(bias, changes[:, 0].shape))
        # A tilt that the error of x* alone explains would give a held coordinate a little noise.
        is_real = np.abs(projector) > _Z * np.sqrt(np.mean(changes[:, 1] ** 2, axis=0))
        tilt = float(np.sqrt(np.mean(np.linalg.norm(changes[:, 1], 2, axis=(1, 2)) ** 2)))
        projector = nearest_projector(projector * is_real.any(axis=1)[:, None])
        projector = nearest_projector(projector * is_real.any(axis=0))
    return replace(
        face,
        projector=projector,
        residual=projector @ face.residual,
        curvatures=projector @ curvatures @ projector,
        walls=walls,
        spread=spread,
        tilt=tilt,
    )


def _uncertain_point(found: _Estimate) -> tuple[Array, Array]:
    """Give x + τh at a moderate τ, and as rows the moves that its errors allow."""
    step = found.moderate
    y = found.places.mean(axis=0) + step.taus * found.fields.mean(axis=0)
    errors = np.hypot(standard_error(found.places), step.taus * standard_error(found.fields))
    return y, np.diag(_Z * errors + 3e-8 * step.size)


def _walls(
    step: ProxStep, y: Array, moves: Array, projectors: list[Array]
) -> tuple[tuple[Wall, ...], Array]:
    """Give the coordinates' bounds that are unclear, and a point near y that is free of them."""

    def is_held(point: Array, j: int) -> bool:
        return not step.projector(point)[j].any()

    held = np.array([~each.any(axis=1) for each in projectors])
    far = 4 * np.abs(moves).max()
    eye = np.eye(len(y))
    sides = {
        j: int(is_held(y - far * eye[j], j)) - int(is_held(y + far * eye[j], j))
        for j in np.flatnonzero(held.any(axis=0) & ~held.all(axis=0)).tolist()
    }

    def pushed(among: dict[int, int]) -> Array:
        return far * np.array([among.get(j, 0) for j in range(len(y))])

    freed = rank_of(step.projector(y + pushed(sides))) - rank_of(step.projector(y - pushed(sides)))
    if freed < len(sides):  # At a corner of a simplex, one coordinate's bound implies another's.
        sides = {j: side for j, side in sides.items() if side > 0}
    inside = y + pushed(sides)
    free = step.projector(inside)
    walls = []
    for j, side in sides.items():
        outside = inside - 2 * far * side * eye[j]
        change = (free - step.projector(outside))[:, j]
        if side and is_held(outside, j) and change[j] > 1e-6:
            push = np.where(np.abs(change) > 1e-6, change / change[j], 0.0)
            if side > 0 or np.array_equal(push, eye[j]):
                walls.append(Wall(j, float(step(outside)[j]) + 0.0, side, push))
    ranks = {rank_of(step.projector(inside + move)) for move in (0 * y, *moves, *-moves)}
    if not walls or len(walls) < len(sides) or len(ranks) > 1:
        raise InputError(
            f"At x* = {text.numbers(step(y))}, a constraint is active with a multiplier of 0, as "
            "far as that can be measured. The limit is then reflected there, and it is derived "
            "only where the wall is one coordinate's bound, which this is not. Change coordinates "
            "so that it is, or move the constraint off the unconstrained optimum."
        )
    return tuple(walls), inside
