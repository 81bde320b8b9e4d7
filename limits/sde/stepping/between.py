"""What a step may leap over: a narrow feature or a jump of the drift, or a narrow peak of a rate.

Both ends of such a step can look mild. So formulas are bounded over the whole box between them, by
interval arithmetic. As in `steepness`, the results stand for (h · rate)².
"""

from collections.abc import Sequence

import numpy as np

from limitcore.expressions.evaluation import enclosure
from limitcore.expressions.graph import VARIABLE, Expr, Expression, nodes_of
from limitcore.expressions.intervals import Interval
from limitcore.expressions.operations import OPERATIONS
from limitcore.inputs import Array
from limits.sde.equations.callables import Time
from limits.sde.equations.terms import Formulas, variances
from limits.sde.schemes.field import Field
from limits.sde.schemes.trials import Trials
from limits.sde.stepping.control import Control
from limits.sde.stepping.slopes import Derived, derived

_PLAIN = {VARIABLE, "add", "subtract", "negative", "multiply", "power", "sqrt", "log"}
_CORNERS = {"absolute", "maximum", "minimum"}
"""None of these makes a narrow feature."""
_NARROW = 0.5
"""A step may leap over a function's feature if it changes the function's argument by this much."""
_REACH = 1.5
"""In a step's standard deviations. A bridge goes further beyond its ends once in a hundred."""
_LEAST_MOVE = 2.5e-3
"""In the size of x. Without it, a path that slides along a jump would be halved for ever."""


def with_narrow_features(control: Control, trials: Trials, h: float) -> Control:
    """Note whether steps of this length could leap over anything."""
    terms, t = trials.terms, float(trials.times[0])
    field = Field(terms, terms.known(t, trials.states))
    with np.errstate(all="ignore"):
        moves = np.nan_to_num(move_sizes(field, t, h, trials.states, 0.0)) + h * control.scale
        moved = trials.states + moves * np.random.default_rng(0).choice(
            [-1, 1], trials.states.shape
        )

        def is_narrow(exprs: Sequence[Expression]) -> bool:
            arguments = _arguments(exprs)
            values = Formulas("arguments", (len(arguments),), arguments)
            change = field.value(values, t, moved) - field.value(values, t, trials.states)
            return bool((np.abs(change) > _NARROW).any())

        # Beside a pole or a root, no useful bound can be found.
        found = derived(terms)
        drift = found and not found.is_singular and (found.jumps or is_narrow(terms.drift.exprs))
        rates = [expr for rate in terms.rates for expr in rate.exprs]
        are_formulas = len(rates) == len(terms.rates) > 0
        return control._replace(
            narrow_drift=bool(drift), narrow_rates=are_formulas and is_narrow(rates)
        )


def _arguments(exprs: Sequence[Expression]) -> tuple[Expression, ...]:
    """List what the functions in these are taken of, and what they divide by, if it reads x."""
    moving: set[Expr] = set()
    found: dict[Expression, None] = {}
    for node in nodes_of(exprs):
        if node.label[:2] == "x[" or moving.intersection(node.args):
            moving.add(node)
            is_smooth = (
                node.op not in {*_PLAIN, *_CORNERS, "where"} and not OPERATIONS[node.op].jumps
            )
            if is_smooth and node.args[-1] in moving:
                found[node.args[-1]] = None
    return tuple(found)


def of_the_drift(
    f: Field, found: Derived, t: Time, h: Time, x: Array, landing: Array, scale: float
) -> Array:
    """A feature matters if it is steep, and if it could also change the step's move by much."""
    exprs = [*found.squared_rate.exprs, *f.terms.drift.exprs]
    steepest, *drifts = _bounds(f, exprs, t, h, x, landing)
    changes = np.stack([each.high - each.low + 0 * x[:, 0] for each in drifts], axis=1) * h
    sizes = move_sizes(f, t, h, x, scale * found.jumps)
    square = _finite(np.square(changes / sizes).max(axis=1))[:, None]
    if found.jumps:
        return square
    return np.minimum(square, _finite(steepest.high + 0 * x[:, 0])[:, None] * (h * h))


def of_the_rates(f: Field, t: Time, h: Time, x: Array, landing: Array) -> Array:
    """Give the jumps that a peak could add, if it is over twice as high as the rate at an end."""
    total = 0 * x[:, :1]
    for rate in f.terms.rates:
        (bound,) = _bounds(f, rate.exprs, t, h, x, landing)
        ends = np.minimum(f.value(rate, t, x), f.value(rate, t, landing))
        total = total + _finite(np.maximum(bound.high - 2 * ends, 0.0))[:, None] * h
    return total


def move_sizes(f: Field, t: Time, h: Time, x: Array, scale: float) -> Array:
    """Give how far a step usually moves each coordinate."""
    noise = np.sqrt(variances(f.b(t, x)) * h)
    return np.abs(f.a(t, x)) * h + noise + (_LEAST_MOVE * scale + 1e-300)


def _bounds(
    f: Field, exprs: Sequence[Expression], t: Time, h: Time, x: Array, y: Array
) -> list[Interval]:
    """Bound them wherever a bridge from x to y is likely to go."""
    reach = _REACH * np.sqrt(variances(f.b(t, x)) * h)
    low = f.terms.inside(np.minimum(x, y) - reach)
    high = f.terms.inside(np.maximum(x, y) + reach)
    box = {f"x[{i}]": Interval(*pair) for i, pair in enumerate(zip(low.T, high.T, strict=True))}
    known = {name: _flat(value) for name, value in {**f.known, "t": f.held(t)}.items()}
    return [enclosure(expr, known | box) for expr in exprs]


def _flat(value: Time) -> Time:
    return np.ravel(value) if np.ndim(value) else value


def _finite(bound: Array) -> Array:
    """A bound that could not be found says nothing."""
    return np.where(np.less(bound, np.inf), bound, 0.0)
