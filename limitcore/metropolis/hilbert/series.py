"""Series Σ cⱼ √2 sin(jπt), along the last axis, and their values at equal cells' midpoints."""

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array


def values(c: Array, cells: int) -> Array:
    from scipy.fft import dst

    if c.shape[-1] > cells:
        # At the midpoints, mode 2M − j equals mode j, and mode 2M + j is its negative.
        c = _padded(c, 4 * cells).reshape(*c.shape[:-1], -1, 4 * cells).sum(axis=-2)
        c = c[..., : 2 * cells] - c[..., 2 * cells :]
        c = c[..., :cells] + _padded(c[..., -2 : cells - 1 : -1], cells)
    scaled = _padded(c, cells) * 0.5**0.5
    scaled[..., -1] *= 2
    return dst(scaled, 3, overwrite_x=True)


def shapes(t: Array | float, j: NDArray[np.intp]) -> Array:
    """Give √2 sin(jπt), with the modes j along the last axis."""
    return np.sqrt(2) * np.sin(np.pi * np.multiply.outer(t, j))


def aliases(j: NDArray[np.intp], cells: int) -> tuple[NDArray[np.intp], Array]:
    """For modes j: which of the first modes each equals at the midpoints, and with what sign.

    The sign is 0 for a mode that vanishes at all of them.
    """
    turns, place = np.divmod(j, 2 * cells)
    return np.maximum(np.minimum(place, 2 * cells - place), 1), (-1.0) ** turns * (place > 0)


def coefficients(f: Array) -> Array:
    """∫ f(t) √2 sin(jπt) dt by the midpoint rule, for as many modes as there are cells."""
    from scipy.fft import dst

    return dst(f, 2) * (0.5**0.5 / f.shape[-1])


def by_component(x: Array, components: int) -> Array:
    """Coordinates that take the components in turn, as (…, components, modes)."""
    return _padded(x, components).reshape(*x.shape[:-1], -1, components).swapaxes(-1, -2)


def interleaved(c: Array) -> Array:
    return c.swapaxes(-1, -2).reshape(*c.shape[:-2], -1)


def _padded(c: Array, multiple: int) -> Array:
    missing = -c.shape[-1] % multiple
    return np.pad(c, [(0, 0)] * (c.ndim - 1) + [(0, missing)]) if missing else c
