import numpy as np
import pytest
from numpy.testing import assert_allclose

from limitcore import InputError
from limitcore.expressions.evaluation import evaluate
from limitcore.expressions.graph import apply, nodes_of, variable
from limitcore.expressions.operations import OPERATIONS
from limitcore.formulas.calculus import derivative, derivatives_along, partial_derivatives
from limitcore.formulas.formula import Formula

X = np.array([0.2, 0.45, 0.9])
TEXTS = [
    *("-x/(1 + x) - +x", "x**x", "2**x + x**2.5", "max(x, 0.5)*min(1 - x, x)"),
    *("sqrt((x - 1)**2)", "abs(x - 0.5)**3/x", "(2*x - x*x)**-1.5 - (x + x)*(1 - x)/3"),
    "max(x - 0.5, 1e30*(x - 0.5))",
    "x - (x - (1 - (x*x - x)))*sqrt(x)*sqrt(4*x)",
]


def read(text):
    return Formula(text, ("x",)).expr


def differences(expr, h=1e-6):
    return (evaluate(expr, {"x": X + h}) - evaluate(expr, {"x": X - h})) / (2 * h)


@pytest.mark.parametrize("op", OPERATIONS)
def test_each_rows_slopes_are_the_limits_of_differences(op):
    count = len(OPERATIONS[op].slopes)
    for place in range(count):
        operands = [0.37, 0.61, 0.83][:count]
        operands[place] = variable("x")
        expr = apply(op, *operands)
        found = evaluate(derivative(expr, "x"), {"x": X})
        assert_allclose(found + 0 * X, differences(expr), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_derivative_is_the_limit_of_differences(text, order):
    found = evaluate(derivative(read(text), "x", order), {"x": X})
    wanted = differences(derivative(read(text), "x", order - 1))
    assert_allclose(found + 0 * X, wanted, rtol=1e-6, atol=1e-6)


def test_a_deep_formulas_derivatives_share_their_parts():
    text = "x"
    for _ in range(20):
        text = f"sin({text} + x)"
    second = derivative(read(text), "x", 2)
    assert sum(node.op == "sin" for node in nodes_of([second])) == 20
    assert len(nodes_of([derivative(read(text), "x", 4)])) < 5000
    assert_allclose(evaluate(second, {"x": X}), differences(derivative(read(text), "x")), rtol=1e-4)


@pytest.mark.parametrize("text", ["x*x/2", "(x - 1)**2/2 + 3*x", "abs(x)**2/2", "x**3/(2*x)"])
def test_a_quadratics_second_derivative_is_a_number(text):
    assert derivative(read(text), "x", 2) == pytest.approx(1.0)


@pytest.mark.parametrize(
    ("text", "wanted"), [("3*sqrt(x)", 4.5), ("sqrt(x*(1 - x))", 0.5), ("(2*x)**0.5/2", 0.25)]
)
def test_a_root_cancels_against_its_slope(text, wanted):
    (product,) = derivatives_along([read(text)], ["x"])
    assert evaluate(product, {"x": np.zeros(1)}) == pytest.approx(wanted)


def test_a_kink_has_no_second_derivative():
    (slope,) = partial_derivatives(read("abs(x)"), {"x": 0})
    assert partial_derivatives(slope, {"x": 0}, between_kinks=True) == [0.0]
    with pytest.raises(InputError, match="not smooth"):
        partial_derivatives(slope, {"x": 0})
