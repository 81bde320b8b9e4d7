"""Lévy areas, Aⱼₖ = ½ ∫ (Wⱼ dWₖ − Wₖ dWⱼ) over a step, which strong order 1 needs.

They are drawn as by Mrongowius and Rößler (2022): the first terms of a Fourier series, and a normal
remainder. An array of areas has a column for each pair j < k.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import polygamma

from limitcore.inputs import Array
from limits.sde.equations.callables import Time


def series(noises: int, share: float) -> tuple[int, float]:
    """How many terms to take for a step that is this share of the span, and the remainder's size.

    An area's mean square error is then below h² times that share, which keeps order 1.
    """
    count = math.ceil(math.sqrt(noises / (12 * math.pi**2 * share)) * (1 - 1e-9))
    return count, _remainder(count)


@cache
def _remainder(count: int) -> float:
    return math.sqrt(2 * polygamma(1, count + 1))


@cache
def pairs(noises: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(noises, 1)


def wedge(a: Array, b: Array) -> Array:
    j, k = pairs(a.shape[-1])
    return a[..., j] * b[..., k] - a[..., k] * b[..., j]


def drawn(w: Array, h: Time, terms: tuple[int, float], normals: Callable[[int], Array]) -> Array:
    """Given the increments w. `normals(n)` gives n more for each row."""
    (count, remainder), scores, noises = terms, w / np.sqrt(h), w.shape[1]
    j, k = pairs(noises)
    z = normals(2 * noises * count + noises + len(j))
    first, second = (
        z[:, : 2 * noises * count].reshape(len(w), count, noises, 2).transpose(3, 0, 1, 2)
    )
    late, own = np.split(z[:, 2 * noises * count :], [noises], axis=1)
    weighted = first.transpose(0, 2, 1) / np.arange(1, count + 1)
    total = (
        weighted @ (second - 2**0.5 * scores[:, None])
        + remainder * scores[:, :, None] * late[:, None]
    )
    return (total[:, j, k] - total[:, k, j] + remainder * own) * (h / (2 * np.pi))


def turned(b: Array, areas: Array) -> Array:
    """Σⱼ bⱼ Aⱼₖ for each k, in the shape of the matrix b."""
    noises = b.shape[2]
    (j, k), matrix = pairs(noises), np.zeros_like(areas, shape=(len(areas), noises, noises))
    matrix[:, j, k], matrix[:, k, j] = areas, -areas
    if isinstance(b, np.ndarray) and isinstance(areas, np.ndarray):
        return b @ matrix
    return sum((b[:, :, i : i + 1] * matrix[:, i : i + 1] for i in range(noises)), 0 * b)
