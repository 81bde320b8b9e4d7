import numpy as np
import pytest

from limitcore.expressions.evaluation import enclosure
from limitcore.expressions.intervals import Interval
from limitcore.formulas.formula import FUNCTIONS, Formula

TEXTS = [f"{name}(t*x + 0.3)" for name in FUNCTIONS]
TEXTS += ["(t - x)**2", "(t - x)**3", "t**-2", "t**x", "x**t", "t**1.5", "1/(t - x)", "-t + +x"]
TEXTS += ["max(t, x) - min(t*t, 1)", "(t + 2)**(2 + sign(x))"]


@pytest.mark.parametrize("text", TEXTS)
def test_an_enclosure_holds_every_value_and_shrinks_with_its_interval(text):
    f, (start, x) = Formula(text, ("t", "x")), np.random.default_rng(0).uniform(-3, 3, (2, 500))
    widths = []
    for length in (1.0, 1e-4):
        values = f(start + np.linspace(0, length, 101)[:, None], x)
        defined = np.isfinite(values).all(axis=0) & ((x > 0) | (text != "x**t"))
        with np.errstate(all="ignore"):
            low, high = enclosure(f.expr, {"t": Interval(start, start + length), "x": x})
            widths.append(np.median((high - low)[defined]))
            slack = 1e-9 * (1 + np.abs(values))
        assert ((low <= values + slack) & (values - slack <= high))[:, defined].all()
    assert widths[1] <= 1e-3 * widths[0]
