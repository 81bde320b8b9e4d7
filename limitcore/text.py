"""Numbers and tables as people read them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def numbers(values: ArrayLike) -> str:
    """A number, vector or matrix to four digits. Long ones lose their middle."""
    array = np.asarray(values, float)
    cleaned = np.where(np.abs(array) < 1e-12 * np.abs(array).max(), 0.0, array) + 0.0
    text = np.array2string(
        cleaned.squeeze() if array.size == 1 else cleaned,
        separator=", ",
        threshold=36,
        formatter={"float_kind": "{:.4g}".format},
    )
    return " ".join(text.split())


def size(value: float) -> str:
    """A rung's size: 1,000 or 0.01 or 3 × 10¹²."""
    if value == round(value) and value < 1e9:
        return f"{value:,.0f}"
    return _raised(f"{value:.4g}")


def sizes(values: Sequence[float]) -> str:
    """Several sizes, as in 10, 100 and 1,000."""
    *first, last = map(size, values)
    return " and ".join(filter(None, (", ".join(first), last)))


def scientific(value: float) -> str:
    """10² or 2 × 10⁻³."""
    digits, _, exponent = f"{value:.3e}".partition("e")
    return _raised(f"{float(digits):g}e{exponent}")


def _raised(number: str) -> str:
    digits, _, exponent = number.partition("e")
    power = f"10{str(int(exponent)).translate(_RAISED)}" if exponent else ""
    return power if digits == "1" and power else " × ".join(filter(None, (digits, power)))


def amount(value: float) -> str:
    """To three digits: 12,300 or 0.0123."""
    return size(float(f"{value:.3g}"))


def with_radius(value: float, radius: float) -> str:
    """Write 1.031 ± 0.004, with the digits that the radius leaves. A tiny radius is left out."""
    if radius <= 1e-6 * abs(value):
        return f"{value:.4g}"
    return f"{resolved(value, radius)} ± {radius:.2g}"


def duration(seconds: float) -> str:
    """Rounded up to one digit, in the largest unit of which it is at least two."""
    units = (("years", 365 * 86_400), ("days", 86_400), ("hours", 3600), ("minutes", 60))
    unit, length = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"roughly {size(round_up(max(seconds / length, 1), 1))} {unit}"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def round_up(value: float, digits: int) -> float:
    step = 10.0 ** (np.floor(np.log10(value)) - digits + 1)
    return float(f"{np.ceil(value / step) * step:.{digits}g}")


def resolved(value: float, resolution: float) -> str:
    """With three digits, or as many more as it takes to show a change of `resolution`."""
    ratio = abs(value) / resolution if resolution else 0.0
    digits = 3 if not 100 < ratio < math.inf else min(math.ceil(math.log10(ratio)) + 1, 15)
    return f"{value:.{digits}g}"
