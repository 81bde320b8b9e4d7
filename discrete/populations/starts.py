"""The counts at which a run starts."""

import numpy as np
from scipy.linalg import qr

from discrete.populations.faults import fault_at
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.populations.field import MeanField
from limitcore.populations.model import Population

_TRIES = 200


def counts_at_x0(model: Population, size: int) -> Array:
    """Rounding would move the mean by as much as its whole term in 1/N, so it is refused."""
    exact = size * model.x0
    counts = np.rint(exact)
    if (is_off := np.abs(counts - exact) > 1e-13 * exact + 1e-15 * size).any():
        j = int(is_off.argmax())
        remedy = "Give x0 with fewer digits, or as counts divided by N."
        if model.smallest_size:
            remedy = f"Take a size that is a multiple of {model.smallest_size:,}, or change x0."
        raise InputError(
            f"At N = {size:,}, x0 gives {model.names[j]} the count {exact[j]:.10g}, which is not "
            f"whole. {remedy}"
        )
    return counts


def counts_near(field: MeanField, point: Array, size: int) -> Array:
    """Give a possible state near a point, which whole transitions lead to from x0.

    So it has x0's conserved totals, and its parities. Of the roundings, the nearest is tried first.
    """
    model = field.model
    origin = counts_at_x0(model, size) if len(field.conserved) else np.rint(size * model.x0)
    moves = _short_basis(field)
    amounts = np.linalg.lstsq(moves.T, size * point - origin, rcond=None)[0]
    offsets = np.random.default_rng(0).uniform(-1, 1, (_TRIES, len(moves)))
    for offset in offsets * np.linspace(0, 1.5, _TRIES)[:, None]:
        counts = origin + np.rint(amounts + offset) @ moves
        if counts.min() >= 0 and fault_at(field, size, counts, 0.0) is None:
            return counts
    if fault := fault_at(field, size, np.rint(size * point), 0.0):
        raise fault
    raise InputError(
        f"At N = {size:,}, no possible state was found near the fixed point. Take a larger size, "
        "or give burn_in, to start at x0."
    )


def _short_basis(field: MeanField) -> Array:
    """Choose changes that span them all. Short ones come first, since they round more finely."""
    lengths = np.linalg.norm(field.changes, axis=1)
    order = qr((field.changes / lengths[:, None] ** 2).T, mode="r", pivoting=True)[1]
    return field.changes[order[: field.span.shape[1]]]
