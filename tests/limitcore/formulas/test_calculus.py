import numpy as np
import pytest
from numpy.testing import assert_allclose

from limitcore.formulas import calculus, formula, symbolic
from limitcore.formulas.formula import FUNCTIONS, Formula, evaluate

X = np.array([0.2, 0.45, 0.9])
TEXTS = [f"{name}(x*x + 0.1)" for name in FUNCTIONS]
TEXTS += ["-x/(1 + x) - +x", "x**x", "2**x + x**2.5", "max(x, 0.5)*min(1 - x, x)"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("slope", [calculus.slope, lambda *given: symbolic.derivative(*given, 1)])
def test_a_derivative_is_the_limit_of_differences(slope, text):
    f = Formula(text, ("x",))
    found = evaluate(slope(f.tree, "x"), {"x": X}) + 0 * X
    assert_allclose(found, (f(X + 1e-6) - f(X - 1e-6)) / 2e-6, rtol=1e-6, atol=1e-8)


def test_a_deep_formulas_derivatives_share_their_parts():
    text = "x"
    for _ in range(20):
        text = f"sin({text} + x)"
    f, calls = Formula(text, ("x",)), []
    counting = formula.NUMPY | {"sin": lambda x: calls.append(x) or np.sin(x)}
    found = formula.fold(
        symbolic.derivative(f.tree, "x", 2), counting, lambda x: X if x == "x" else x
    )
    assert len(calls) == 20
    assert_allclose(found, (f(X + 1e-4) - 2 * f(X) + f(X - 1e-4)) / 1e-8, rtol=1e-4)
