"""A result's table: every check on every rung."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from limitcore import text

if TYPE_CHECKING:
    from compare.results import Check

COLUMNS = (
    *("check", "kind", "verdict", "time", "parameter", "size", "replicas"),
    *("ks", "ks_low", "ks_high", "w1", "w1_low", "w1_high", "w1_unit", "w2", "ks_pvalue"),
)


def for_people(checks: Sequence["Check"]) -> list[tuple[str, ...]]:
    """A check's name stands on its first rung, and its verdict on its last."""
    rows: list[tuple[str, ...]] = [
        ("check", checks[0].parameter or "draws", "KS [95%]", "W₁ [95%]", "verdict")
    ]
    for check in checks:
        for i, rung in enumerate(check.rungs):
            size = text.size(rung.size if check.parameter else rung.replicas)
            distances = str(rung.ks or "–"), str(rung.w1 or "–")
            verdict = check.verdict * (rung is check.rungs[-1])
            rows.append((check.name * (i == 0), size, *distances, verdict))
    return rows


def for_programs(checks: Sequence["Check"]) -> Iterator[tuple[Any, ...]]:
    """Rows of COLUMNS, unrounded."""
    for check in checks:
        about = check.name, check.kind, str(check.verdict), check.time, check.parameter
        for rung in check.rungs:
            distances = *(rung.ks or [None] * 3), *(rung.w1 or [None] * 3), rung.unit, rung.w2
            yield *about, rung.size, rung.replicas, *distances, rung.pvalue
