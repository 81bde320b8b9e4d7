"""The sentences in which a rule's limit describes itself."""

import numpy as np

from limitcore import text
from limitcore.description import Description, detail, formula, joined, sentences, words
from limitcore.inputs import Array
from limits.rules.stationary import StationaryLimit

_SYMBOLS = {"optimum": "x*", "jacobian": "J", "noise_cov": "Σ"}
_MOST_CLAUSES = 6


def title(limit: StationaryLimit) -> Description:
    steps = words(", with ", formula(str(limit.schedule))) if limit.schedule else ""
    return words(f"the rule {limit.pinned.program.name}", steps)


def of_u(limit: StationaryLimit) -> Description:
    scales = limit.pinned.scales
    if len(scales.parts) > 1:
        parts = ", then ".join(str(part.tolist()) for part in scales.parts)
        order = detail(f"From the fastest to the slowest, the parts are the coordinates {parts}")
        goal = words("independent OU processes, one on the clock of each time scale")
        return describe(limit, "u = (x − x*)/√η", goal, order, _covariance(limit))
    drift = "(J + I/(2η₀)) u" if limit.linear.kappas.any() else "J u"
    goal = formula(f"du = {drift} dt + Σ^½ dW")
    if (scales.rates < 1).any():
        goal = words("an OU process, on the clock of the largest steps")
        return describe(limit, "u = (x − x*)/√η", goal, _covariance(limit))
    if limit.walls:
        goal = words(goal, ", reflected at its bounds")
    return describe(limit, "u = (x − x*)/√η", goal)


def _covariance(limit: StationaryLimit) -> Description:
    free = limit.free_process.stationary
    variants = np.array([each.cov for each in limit.variants])
    cov = formula(text.numbers(_tidy(free.cov(), float(variants.std(axis=0).max()))))
    if not free.mean().any():
        return detail("The covariance of u is ", cov)
    mean = formula(text.numbers(_tidy(free.mean(), float(limit.centres.std(axis=0).max()))))
    return detail("The covariance of u is ", cov, ", and the fast noise moves its mean to ", mean)


def describe(
    limit: StationaryLimit, quantity: str, goal: Description, *more: Description
) -> Description:
    """Say that a quantity tends to a goal, and list the values of x*, J and Σ."""
    claim = words("For ", title(limit), ", ", formula(quantity), " tends to ", goal)
    if stated := [formula(_SYMBOLS[name]) for name in _SYMBOLS if name in limit.stated]:
        claim = words(claim, detail(short=words(", with your ", joined(" and ", stated))))
    lines = [claim, *(value(limit, name) for name in _SYMBOLS), *more, *circumstances(limit)]
    if limit.settling_time:
        lines.append(detail(f"The memory settles within {limit.settling_time:,} steps"))
    return sentences(*lines)


def value(limit: StationaryLimit, name: str) -> Description:
    """Give the "optimum", "jacobian", "noise_cov" or "bias", and say how well it is known."""
    numbers = getattr(limit, name)
    error = getattr(limit, f"{name}_error").max()
    if name in limit.stated:
        how = "as you stated"
    elif error <= 1e-9 * np.abs(numbers).max():
        how = "exact but for rounding"
    else:
        how = f"with standard errors up to {error:.1g}"
    shown = text.numbers(_tidy(numbers, error))
    return detail(formula(f"{_SYMBOLS.get(name, 'b')} = {shown}"), f", {how}")


def circumstances(limit: StationaryLimit) -> list[Description]:
    return [detail(each.removesuffix(".")) for each in remarks(limit)]


def remarks(limit: StationaryLimit) -> list[str]:
    """Say which constraints are active, and whether the noise cancels."""
    if limit.found is None:
        return []
    said = []
    if limit.pinned.program.has_prox:
        clauses = list(limit.active[:_MOST_CLAUSES])
        if left := len(limit.active) - len(clauses):
            clauses.append(f"and {left} more constraints are active")
        said.append(f"At x*, {'; '.join(clauses) or 'no constraint is active'}.")
    if cancelled := limit.found.cancelled:
        lead = "The noise cancels over time, as it does with cyclic or reshuffled data"
        if limit.found.noise_cov.any():
            directions = "one direction" if cancelled == 1 else f"{cancelled} directions"
            said.append(f"{lead}, in {directions}. Σ is 0 there, though single steps are noisy.")
        else:
            said.append(
                f"{lead}. So Σ = 0 and u tends to 0, which says only that the error is smaller "
                "than √η. Claim its size with an Expectation, or measure it with exponent."
            )
    return said


def _tidy(values: Array, error: float) -> Array:
    """Without the digits that are only noise."""
    error = max(error, 1e-9 * np.abs(values).max())
    return values.round(-int(np.floor(np.log10(error)))) + 0.0 if error else values
