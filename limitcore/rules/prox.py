"""Ready-made proximal maps, for the `prox` of an update rule.

Each gives a function ``prox(y, eta)`` that acts along the last axis of y, and can be compiled.
"""

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.rule import Prox

__all__ = ["affine", "ball", "box", "simplex", "soft_threshold"]


def box(lower: ArrayLike | None = None, upper: ArrayLike | None = None) -> Prox:
    """Make the projection onto lower ≤ x ≤ upper.

    Parameters
    ----------
    lower, upper : float or array_like, optional
        One bound for all coordinates, or one for each. None and ±inf stand for no bound.

    Returns
    -------
    callable
        ``prox(y, eta)``, for an `UpdateRule`.

    Examples
    --------
    >>> import numpy as np
    >>> from limitcore import prox
    >>> prox.box(0, [1, np.inf])(np.array([-2.0, 3.0]), 0.1)
    array([0., 3.])
    """
    low = _bounds("lower", lower, -np.inf)
    high = _bounds("upper", upper, np.inf)
    if low.ndim and high.ndim and len(low) != len(high):
        raise InputError(
            f"lower has {len(low)} bounds and upper {len(high)}. Give as many of each."
        )
    if (low > high).any() or np.isposinf(low).any() or np.isneginf(high).any():
        raise InputError("The box is empty. Each lower bound must be at most its upper bound.")
    has_lower = np.isfinite(low).any()
    has_upper = np.isfinite(high).any()

    def box(y: Array, eta: float) -> Array:
        _require_fit("The box", y, low, high)
        x = np.maximum(y, low) if has_lower else y
        return np.minimum(x, high) if has_upper else x

    return box


def ball(radius: float = 1.0, centre: ArrayLike = 0.0) -> Prox:
    """Make the projection onto the Euclidean ball ‖x − centre‖ ≤ radius.

    Parameters
    ----------
    radius : float
        Above 0.
    centre : float or array_like
        By default the origin.

    Returns
    -------
    callable
        ``prox(y, eta)``, for an `UpdateRule`.

    Examples
    --------
    >>> import numpy as np
    >>> from limitcore import prox
    >>> prox.ball(1)(np.array([3.0, 4.0]), 0.1)
    array([0.6, 0.8])
    """
    size = inputs.positive("radius", radius)
    middle = _for_each_coordinate("centre", centre)

    def ball(y: Array, eta: float) -> Array:
        _require_fit("The ball's centre", y, middle)
        offset = y - middle
        length = np.sqrt(np.sum(offset * offset, axis=-1, keepdims=True))
        return middle + offset * (size / np.maximum(length, size))

    return ball


def simplex(total: float = 1.0) -> Prox:
    """Make the Euclidean projection onto the simplex: x ≥ 0, with the sum `total`.

    Parameters
    ----------
    total : float
        Above 0.

    Returns
    -------
    callable
        ``prox(y, eta)``, for an `UpdateRule`.

    Examples
    --------
    >>> import numpy as np
    >>> from limitcore import prox
    >>> prox.simplex()(np.array([0.8, 0.6, -1.0]), 0.1)
    array([0.6, 0.4, 0. ])
    """
    wanted = inputs.positive("total", total)

    def simplex(y: Array, eta: float) -> Array:
        # Lowering the k largest entries by one amount gives them the right sum. The k that stay
        # positive need the largest such amount.
        sums = np.cumsum(np.sort(y, axis=-1)[..., ::-1], axis=-1)
        amounts = (sums - wanted) / np.arange(1, y.shape[-1] + 1)
        return np.maximum(y - np.max(amounts, axis=-1, keepdims=True), 0.0)

    return simplex


def affine(matrix: ArrayLike, values: ArrayLike = 0.0) -> Prox:
    """Make the projection onto the affine set matrix · x = values.

    Parameters
    ----------
    matrix : array_like
        A row for each constraint, or one vector.
    values : float or array_like
        One for all constraints, or one for each.

    Returns
    -------
    callable
        ``prox(y, eta)``, for an `UpdateRule`.

    Examples
    --------
    >>> import numpy as np
    >>> from limitcore import prox
    >>> prox.affine([1, 1], 1)(np.array([2.0, 0.0]), 0.1)
    array([ 1.5, -0.5])
    """
    rows = np.atleast_2d(inputs.array("matrix", matrix))
    levels = _for_each_coordinate("values", values)
    if rows.ndim != 2 or levels.shape not in ((), (len(rows),)):
        raise InputError(
            f"matrix has the shape {rows.shape} and values {levels.shape}. Give a row and a value "
            "for each constraint."
        )
    lengths = np.linalg.norm(rows, axis=1)
    lengths[lengths == 0] = 1.0
    normals = rows / lengths[:, None]
    distances = levels / lengths
    inverse = np.linalg.pinv(normals, 1e-12)
    if np.abs(normals @ inverse @ distances - distances).max() > 1e-9 * np.abs(distances).max():
        raise InputError("No x meets all of these constraints. Correct matrix or values.")

    def affine(y: Array, eta: float) -> Array:
        _require_fit("matrix", y, normals[0])
        return y - (y @ normals.T - distances) @ inverse.T

    return affine


def soft_threshold(weight: ArrayLike = 1.0) -> Prox:
    """Make the proximal map of the lasso penalty Σ weight · |x|: a soft threshold at weight · η.

    Parameters
    ----------
    weight : float or array_like
        One for all coordinates, or one for each. A weight of 0 leaves a coordinate free.

    Returns
    -------
    callable
        ``prox(y, eta)``, for an `UpdateRule`.

    Examples
    --------
    >>> import numpy as np
    >>> from limitcore import prox
    >>> prox.soft_threshold(2)(np.array([1.0, -0.1]), 0.1)
    array([0.8, 0. ])
    """
    weights = _for_each_coordinate("weight", weight)
    if (weights < 0).any():
        raise InputError(f"weight must not be negative, but is {inputs.shown(weights)}.")

    def soft_threshold(y: Array, eta: float) -> Array:
        _require_fit("weight", y, weights)
        threshold = weights * eta
        return y - np.minimum(np.maximum(y, -threshold), threshold)

    return soft_threshold


def _for_each_coordinate(name: str, given: ArrayLike) -> Array:
    values = inputs.array(name, given)
    if values.ndim > 1:
        raise InputError(f"{name} must be a number or a vector, but has the shape {values.shape}.")
    return values


def _bounds(name: str, given: ArrayLike | None, missing: float) -> Array:
    entries = np.array(given, object)
    entries[np.equal(entries, np.array(None))] = missing
    is_infinite = (entries == np.inf) | (entries == -np.inf)
    finite = _for_each_coordinate(name, np.where(is_infinite, 0.0, entries).tolist())
    return np.where(is_infinite, entries, finite).astype(float)


def _require_fit(name: str, y: Array, *settings: Array) -> None:
    for each in settings:
        if each.ndim and len(each) != y.shape[-1]:
            raise InputError(
                f"{name} is for {len(each)} coordinates, but x has {y.shape[-1]}. Correct one."
            )
