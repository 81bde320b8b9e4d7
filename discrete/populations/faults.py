"""Say why a replica cannot go on, and name the transition."""

import numpy as np

from limitcore.engine.jumps import LEAST_RATE, MOST_IN_ALL
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.populations.field import MeanField


def fault_at(field: MeanField, size: int, counts: Array, t: float) -> InputError | None:
    """Find a rate that is undefined or negative, or that would make a count negative."""
    model, x = field.model, counts / size
    rates = field.rates(t, x, size)
    # The kernel rounds in another way, so what stopped it must surely show here.
    least = LEAST_RATE * field.typical_rate(size) / 2
    where = f"at t = {t:.4g} and {model.in_words(x)}, with N = {size:,}"
    if (is_bad := ~(np.isfinite(rates) & (rates >= least))).any():
        k = int(is_bad.argmax())
        return InputError(
            f"{model.title_of(k)} has the rate {rates[k]:.3g} {where}. A rate must be finite, and "
            "0 or more, in every state that can be reached. Correct it, or write max(…, 0)."
        )
    changes = model.changes.tocoo()
    is_impossible = (counts[changes.col] + changes.data < 0) & (rates[changes.row] > -least)
    if not is_impossible.any():
        return None
    i = int(is_impossible.argmax())
    k, name, taken = int(changes.row[i]), model.names[changes.col[i]], -changes.data[i]
    factor = name if taken == 1 else f"{name} * ({name} - 1/N){' * …' if taken > 2 else ''}"
    return InputError(
        f"{model.title_of(k)} would make the count of {name} negative, since its rate is "
        f"{rates[k]:.3g} {where}. Make the rate 0 there, as with a factor {factor}."
    )


def unbounded_rates(t: float) -> InputError:
    return InputError(
        f"The rates have no finite bound just after t = {t:.4g}. Write them so that they stay "
        "bounded in t, as with min(rate, 1000)."
    )


def explosion(total_rate: float, t: float) -> DivergenceError:
    return DivergenceError(
        f"The population explodes: a replica's total rate has grown to {total_rate:.3g} by t = "
        f"{t:.4g}, which leaves over {MOST_IN_ALL:.0e} jumps to go. Stop sooner, or limit the "
        "rates that make it grow."
    )
