"""The directions along which a vector is checked. The plainest comes first."""

import numpy as np
from scipy.linalg import null_space

from compare.driver.names import Direction
from limitcore import moment_gaps
from limitcore.inputs import Array
from limitcore.laws import VectorLaw, oriented

MOST_COORDINATES = 8
_CORRELATED = 1.5
"""A law whose standardised axes differ by less in length has none that its coordinates miss."""
_ALIKE = 0.99
"""The correlation above which two directions would check the same thing."""
_UNTOUCHED = 1e-7


def principal(law: VectorLaw, *, mixes: bool = True) -> list[Direction]:
    """List the leading principal axes, for coordinates that all have one unit."""
    named = moment_gaps.directions(law, mixes=mixes)
    return [Direction(vector, words) for words, vector in named.items()]


def standardised(law: VectorLaw, *, mixes: bool = True) -> list[Direction]:
    """List directions that stay the same when the unit of a coordinate changes.

    They are the first coordinates that have noise, and combinations of the coordinates in units of
    their standard deviations: two fixed mixes, and the widest and the narrowest axis.
    """
    deviations, axes = law.principal
    noisy = np.flatnonzero(np.linalg.norm(axes, axis=1) >= _UNTOUCHED)
    eye = np.eye(law.dim)
    found = [Direction(eye[j], coordinate=j) for j in noisy[:MOST_COORDINATES].tolist()]
    if len(deviations) < 2:
        return found
    root = (axes * deviations)[noisy]
    spreads = np.linalg.norm(root, axis=1)
    turned, lengths, _ = np.linalg.svd(root / spreads[:, None], full_matrices=False)
    turned = oriented(turned)
    combinations = {}
    if mixes:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, len(noisy)))
        signs[:, :2] = [[1, 1], [1, -1]]
        whitened = (signs @ turned / lengths) @ turned.T
        combinations["a fixed mix of its coordinates"] = whitened[0]
        combinations["a second mix of its coordinates"] = whitened[1]
    if lengths[0] > _CORRELATED * lengths[-1]:
        combinations["its widest standardised axis"] = turned[:, 0]
        combinations["its narrowest standardised axis"] = turned[:, -1]
    taken = [root[k] / spreads[k] for k in range(len(found))]
    for words, weights in combinations.items():
        noise = (weights / spreads) @ root
        size = np.linalg.norm(noise)
        if size > _UNTOUCHED and np.abs(np.dot(taken, noise / size)).max() < _ALIKE:
            taken.append(noise / size)
            vector = (weights / spreads) @ eye[noisy]
            found.append(Direction(vector / np.linalg.norm(vector), f" along {words}"))
    return found


def complement(axes: Array) -> Array:
    """Give unit columns that span what these leave out, along coordinate axes where possible."""
    untouched = np.linalg.norm(axes, axis=1) < _UNTOUCHED
    own = np.eye(len(axes))[:, untouched]
    rest = null_space(np.hstack([axes, own]).T, _UNTOUCHED)
    return np.hstack([own, oriented(rest)])


def across(axes: Array, units: Array) -> Array:
    """Give the same as `complement`, chosen in the coordinates' own units."""
    touched = np.linalg.norm(axes, axis=1) >= _UNTOUCHED
    scaled = np.linalg.qr(axes * (touched / units)[:, None])[0]
    columns = complement(scaled) / units[:, None]
    return columns / np.linalg.norm(columns, axis=0)
