"""Thirty hard equations with known laws, in six families.

The list was fixed before the solver first ran on it. Correct an oracle that proves wrong, but do
not ease or drop an equation because the solver fails on it.
"""

from benchmarks.hard_equations.equations import (
    absorbed,
    degenerate,
    reflected,
    singular,
    stiff,
    superlinear,
)

FAMILIES = (stiff, superlinear, singular, degenerate, reflected, absorbed)
EQUATIONS = {
    f"{family.__name__.rpartition('.')[2]}/{make.__name__}": make
    for family in FAMILIES
    for make in family.EQUATIONS
}
"""The function that makes each `Case`, under a name such as "stiff/rod"."""
