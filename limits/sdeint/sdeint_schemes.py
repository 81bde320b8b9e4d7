"""sdeint's own schemes. It is GPL-licensed, so it is imported only when one of them is selected."""

import numpy as np
from numpy.typing import ArrayLike

from limitcore.errors import InputError
from limitcore.inputs import Array
from limits.sdeint.functions import OfOnePath

RNG = np.random.Generator | np.random.RandomState

NAMES = ("sdeint", "itoEuler", "itoSRI2", "stratHeun", "stratSRS2", "stratKP2iS")


def chosen(name: str, stratonovich: bool) -> str:
    """The name "sdeint" stands for the scheme that its `itoint` or `stratint` takes."""
    return name if name != "sdeint" else "stratSRS2" if stratonovich else "itoSRI2"


def path(
    name: str,
    f: OfOnePath,
    g: OfOnePath,
    y0: ArrayLike,
    times: Array,
    dw: Array | None,
    generator: RNG,
) -> Array:
    """sdeint needs equal steps, so an uneven grid goes one step at a time."""
    import sdeint

    scheme, steps = getattr(sdeint, name), np.diff(times)
    if np.allclose(steps, steps[0], rtol=1e-6, atol=0):
        return scheme(f, g, y0, times, dW=dw, generator=generator)
    if name == "stratKP2iS":
        raise InputError("stratKP2iS is a two-step scheme, and needs equally spaced times.")
    rows = [y0]
    for k in range(len(steps)):
        own = None if dw is None else dw[k : k + 1]
        end = scheme(f, g, rows[-1], times[k : k + 2], dW=own, generator=generator)[-1]
        rows.append(end if np.ndim(y0) else end[0])
    return np.array(rows).reshape(len(times), -1)
