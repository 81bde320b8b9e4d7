"""The sine transform on lanes: Σⱼ cⱼ sin(jπt) at the midpoints t of M equal cells of (0, 1).

The sum is odd about t = 1, so its values there are, up to sign, those at (2m + ½)/M for m < M.
These form a real Fourier series, which one complex transform of length M/2 gives. It works in
place and leaves its output unsorted, which does not matter to an integral.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.lanes import Rows, inline
from limitcore.inputs import Array

TABLES = "int64[:, ::1], float64[:, ::1], float64[:, ::1]"
"""The types of a plan's first three arrays, which a kernel takes."""


class SinePlan(NamedTuple):
    picks: NDArray[np.int64]
    weights: Array
    """Each complex input is a sum of four coefficients. These say which, and their factors."""
    turns: Array
    places: Array
    signs: Array
    """Output row r holds signs[r] times the sum at places[r]."""


def sine_plan(factors: Array, series: int, cells: int) -> SinePlan:
    """Coefficient i, times factors[i], is mode i // series + 1 of the series i % series."""
    half, j = cells // 2, np.arange(1, cells + 1)
    frequencies = np.concatenate([j, -j])
    gains = np.sign(frequencies) * np.exp(0.5j * np.pi * frequencies / cells) / 2j
    gains *= 1 + 1j * np.exp(2j * np.pi * frequencies / cells)
    order = np.argsort(frequencies % half, kind="stable").reshape(half, 4)
    picks = (np.abs(frequencies[order]) - 1) * series + np.arange(series)[:, None, None]
    present = picks < len(factors)
    picks = np.where(present, picks, 0)
    weights = (gains[order] * factors[picks] * present).reshape(-1, 4)
    turns = np.exp(2j * np.pi * np.arange(half // 2) / half)
    unsorted = np.arange(half).reshape([2] * (half.bit_length() - 1)).T.ravel()
    places = (2 * (2 * unsorted[:, None] + [0, 1]).ravel() + 0.5) / cells
    return SinePlan(
        picks.reshape(-1, 4),
        np.ascontiguousarray(weights).view(float),
        turns[:, None].view(float),
        np.minimum(places, 2 - places),
        np.where(places < 1, 1.0, -1.0),
    )


@inline
def transform(c: Rows, out: Rows, picks: Any, weights: Any, turns: Any) -> None:
    """Fill M rows of `out` for each series. Real and imaginary parts alternate."""
    for p in range(len(picks)):
        a, b, d, e = c[picks[p, 0]], c[picks[p, 1]], c[picks[p, 2]], c[picks[p, 3]]
        for part in range(2):
            out[2 * p + part] = (a * weights[p, part] + b * weights[p, 2 + part]) + (
                d * weights[p, 4 + part] + e * weights[p, 6 + part]
            )
    span, stride = 2 * len(turns), 1
    while span > 1:
        for first in range(0, 2 * len(picks), 2 * span):
            for k in range(span // 2):
                i, j = first + 2 * k, first + 2 * k + span
                cosine, sine = turns[k * stride, 0], turns[k * stride, 1]
                a, b, d, e = out[i], out[i + 1], out[j], out[j + 1]
                out[i], out[i + 1] = a + d, b + e
                out[j] = (a - d) * cosine - (b - e) * sine
                out[j + 1] = (a - d) * sine + (b - e) * cosine
        span, stride = span // 2, 2 * stride


@inline
def transposed(values: Rows, c: Rows, picks: Any, weights: Any, turns: Any) -> None:
    """Add the transpose of `transform`, applied to `values`, to `c`. It overwrites `values`."""
    span, stride = 2, len(turns)
    while stride > 0:
        for first in range(0, 2 * len(picks), 2 * span):
            for k in range(span // 2):
                i, j = first + 2 * k, first + 2 * k + span
                cosine, sine = turns[k * stride, 0], turns[k * stride, 1]
                a, b = values[i], values[i + 1]
                d = values[j] * cosine + values[j + 1] * sine
                e = values[j + 1] * cosine - values[j] * sine
                values[i], values[i + 1], values[j], values[j + 1] = a + d, b + e, a - d, b - e
        span, stride = 2 * span, stride // 2
    for p in range(len(picks)):
        for q in range(4):
            c[picks[p, q]] += (
                values[2 * p] * weights[p, 2 * q] + values[2 * p + 1] * weights[p, 2 * q + 1]
            )
