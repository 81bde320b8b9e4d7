"""Find the zero of a rule's mean field that its iterates go to."""

from typing import NamedTuple, NoReturn

import numpy as np

from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring import dependence, roughness
from limitcore.rules.measuring.errors import standard_error
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.measuring.slopes import Slopes, matrices

_DRAWS, _MOST_MOVES = 2**15, 150
_SLACK = 0.2
_APART = 1e-3
"""The factor from each time scale to the next, in the flow that is followed."""
_RUNAWAY = 1e7
"""So many times the start's own size, x is taken to grow for ever."""

_FROM_A_START = "For the ODE from x0 and its fluctuations alone, give rule_limit stationary=False."


class Search(NamedTuple):
    x: Array
    jacobian: Array
    found: bool


def rough_zero(pinned: Pinned, start: Array) -> Search:
    """Follow the mean field's flow. If that leads nowhere, Newton's method says why."""
    if (flow := search(pinned, start)).found:
        return flow
    end = pinned.view.place(flow.x)
    dependence.refuse_a_map_inside(pinned, end)
    roughness.refuse_a_jump(pinned, flow.x)
    if (newton := search(pinned, start, along_the_flow=False)).found:
        refuse_if_unstable(pinned, newton.x, newton.jacobian, 0.0)
    _refuse(pinned.start, end)


def search(
    pinned: Pinned, start: Array, *, along_the_flow: bool = True, moves: int = _MOST_MOVES
) -> Search:
    """Implicit Euler steps of x′ = h(x), which lengthen into Newton steps as h proves linear.

    Every point gets the same noise, so the search sees one fixed function.
    """
    x, groups, spacings, fresh = start, pinned.field(start, _DRAWS, "search"), None, False
    jacobian, span, first = None, 0.0, np.linalg.norm(groups.mean(axis=0))
    weights = pinned.scales.apart_by(_APART)
    for _ in range(moves):
        h, error, scales = groups.mean(axis=0), standard_error(groups), pinned.scales_at(x)
        if jacobian is None:
            columns = Slopes(pinned, x, scales, "search").columns(_DRAWS, _SLACK, spacings)
            jacobian, fresh = matrices(columns).mean(axis=0), True
            # Wide enough for a sign to show its slope later, if the noise is felt only there.
            rough = np.linalg.norm(h) > np.linalg.norm(error) * _DRAWS**0.5
            spacings = None if rough else np.array([each.spacing for each in columns])
        inverse = np.linalg.pinv(jacobian, 1e-9)
        newton = -inverse @ h
        reached = np.abs(newton) <= np.abs(inverse) @ error + 1e-11 * scales.max()
        left = np.abs(h + jacobian @ newton) <= 4 * error + 1e-9 * first
        if x is start and _grows(pinned.scales.eigenvalues(jacobian)) and _is_a_zero(pinned, x):
            return Search(x, jacobian, True)  # Noise would send the replicas different ways.
        if reached.all() and left.all():
            if fresh:
                return Search(x + newton, jacobian, True)
            jacobian = None
            continue
        speed = max(np.linalg.norm(jacobian, 2), np.linalg.norm(h) / np.linalg.norm(scales))
        span = span or 1 / speed
        growth = np.linalg.eigvals(weights[:, None] * jacobian).real.max()
        if along_the_flow and growth > 0:  # A longer implicit step would climb to an unstable zero.
            span = min(span, 0.5 / growth)
        share = min(span * speed, 1.0)
        euler = np.linalg.lstsq(np.diag(1 / (span * weights)) - jacobian, h)[0]
        move = euler if along_the_flow else share * newton
        if not move.any() or np.abs(x).max() > _RUNAWAY * (1 + np.abs(start).max()):
            break
        try:
            ahead = pinned.field(x + move, _DRAWS, "search")
            miss = float(np.linalg.norm(ahead.mean(axis=0) - h - jacobian @ move))
            chance = 2 * np.linalg.norm(standard_error(ahead - groups))
            miss = float((miss - chance) / np.linalg.norm(h))
        except InputError:
            miss = np.inf
        if miss < 0.4:
            x, groups, span = x + move, ahead, span * (4 if miss < 0.1 else 1.2)
            jacobian, fresh = jacobian if miss < 0.05 else None, False
        elif fresh and np.linalg.norm(move) < 1e-7 * np.linalg.norm(scales):
            return Search(x, jacobian, True)  # The field jumps across 0 here.
        elif fresh:
            span /= 4
        else:
            jacobian = None
    return Search(x, np.zeros((len(x), len(x))) if jacobian is None else jacobian, False)


def _is_a_zero(pinned: Pinned, x: Array) -> bool:
    groups = pinned.field(x, 64 * _DRAWS, "start")
    return bool((np.abs(groups.mean(axis=0)) <= 4 * standard_error(groups)).all())


def _grows(values: np.ndarray) -> bool:
    return bool(values.real.max() > 0.1 * np.abs(values).max())


def refuse_if_unstable(pinned: Pinned, x: Array, jacobian: Array, doubt: float) -> None:
    """`doubt` bounds the error of the eigenvalues. Each time scale must be stable by itself."""
    parts = pinned.scales.parts
    for rank, part in enumerate(parts):
        matrix = "the Jacobian"
        if len(parts) > 1:
            matrix = f"on the time scale of the coordinates {part.tolist()}, the drift"
        _refuse_if_unstable(pinned, x, pinned.scales.eigenvalues(jacobian, rank), doubt, matrix)


def _refuse_if_unstable(
    pinned: Pinned, x: Array, values: np.ndarray, doubt: float, matrix: str
) -> None:
    doubt += 1e-8 * np.abs(values).max()
    if (worst := values[values.real.argmax()]).real < -doubt:
        return
    roughness.refuse_a_jump(pinned, x)
    pair = f" ± {abs(worst.imag):.3g}i" if abs(worst.imag) > doubt else ""
    lead = f"The mean direction is 0 at x = {text.numbers(pinned.view.place(x))}, but that zero is"
    if worst.real > doubt:
        raise InputError(
            f"{lead} unstable: {matrix} has the eigenvalue {worst.real:.3g}{pair}, and the "
            "iterates settle only if every real part is negative. Check the sign of the direction, "
            "since the step is x + eta * direction. Or start x0 nearer a stable zero."
        )
    raise InputError(
        f"{lead} not stable: {matrix} has the eigenvalue 0{pair}, as far as it can be "
        "measured, so nothing pulls x back along some direction. Add a pull, such as a ridge. "
        f"{_FROM_A_START}"
    )


def _refuse(start: Array, end: Array) -> NoReturn:
    raise InputError(
        f"No zero of the mean direction was found: from x0 = {text.numbers(start)} its flow went "
        f"on to {text.numbers(end)} without coming to rest. So the iterates have no point to "
        f"settle at. Add a pull, such as a ridge, or start nearer a zero. {_FROM_A_START}"
    )
