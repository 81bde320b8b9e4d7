import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import limits
from limitcore import InputError, ProductTarget
from limitcore.formulas.formula import Formula


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "not plain arithmetic"),
        ("x.real", "not plain arithmetic"),
        ("(lambda: 1)()", "not plain arithmetic"),
        ("x if x else 1", "not plain arithmetic"),
        ("x > 0", "it compares"),
        ("x % 2", "not plain arithmetic"),
        ("'x'", "not plain arithmetic"),
        ("1j * x", "not plain arithmetic"),
        ("True", "not plain arithmetic"),
        ("log(x, 2)", "log with one argument"),
        ("maximum(x, 0)", "max with two arguments"),
        ("mean(x)", "not plain arithmetic"),
        ("ln(x)", "Write log"),
        ("x # a note\n + x**4", "comment"),
        ("x^2", r"with \*\*"),
        ("a * x", "'a' is unknown"),
        ("2x", "cannot be read"),
        ("", "cannot be read"),
        ("x; x", "cannot be read"),
        ("9**9**9**9 * x", "infinite or undefined"),
        ("log(-1) + x", "infinite or undefined"),
        ("x / (1 - 1)", "divides by zero"),
        ("-" * 200 + "x", "nests more than"),
        ("x + " * 2000 + "x", "longer than"),
    ],
)
def test_anything_but_arithmetic_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Formula(text, ("x",))


@given(
    st.lists(st.sampled_from([*"x2.+-*/()[], e", "**", "exp(", "1e308"]), max_size=12).map("".join)
)
def test_any_text_is_refused_or_means_what_it_does_in_python(text):
    try:
        formula = Formula(text, ("x",))
    except InputError:
        return
    with np.errstate(all="ignore"):
        expected = eval(text.strip(), {"x": np.float64(0.7), "e": np.e, "exp": np.exp})
    np.testing.assert_allclose(formula(0.7), float(expected))


@pytest.mark.slow
def test_compiled_formulas_equal_their_definitions():
    cases = {
        "-x[0]**3 + 2/x[0]**2 - x[0]**13.0": lambda x: -(x**3) + 2 / x**2 - x**13,
        "abs(x[0])**1.5 + abs(x[0])**-0.5 + abs(x[0])**0.3": lambda x: (
            abs(x) ** 1.5 + abs(x) ** -0.5 + abs(x) ** 0.3
        ),
        "2**x[0] - log1p(exp(-x[0])) * sign(x[0])": lambda x: (
            2**x - np.log1p(np.exp(-x)) * np.sign(x)
        ),
        "sin(pi*x[0]) / cosh(x[0]) + sin(pi*x[0])**2": lambda x: (
            np.sin(np.pi * x) / np.cosh(x) + np.sin(np.pi * x) ** 2
        ),
        "atan(x[0]) - (tan(x[0]) - sqrt(2))": lambda x: np.arctan(x) - (np.tan(x) - 2**0.5),
        "max(x[0], 0.1) * min(1, x[0]) + erf(x[0]) - erfc(x[0])": lambda x: (
            np.maximum(x, 0.1) * np.minimum(1, x) + 4 * ndtr(2**0.5 * x) - 3
        ),
        "3": lambda x: 3 + 0 * x,
    }
    x = np.linspace(-1.3, 1.4, 50)
    start = np.column_stack([x, np.zeros((50, len(cases)))])
    sde = limits.JumpDiffusion(drift=["0", *cases], diffusion=[0] * (1 + len(cases)))
    for compiled in (True, False):
        run = limits.solve(sde, x0=start, save_at=[1], dt=1, replicas=50, compiled=compiled)
        np.testing.assert_allclose(
            run.values[:, 0, 1:].T, [f(x) for f in cases.values()], rtol=1e-11
        )


def test_derivatives_of_formulas_and_callables():
    x = np.linspace(-2, 2, 9)
    expected = [x**3 + np.tanh(x), 3 * x**2 + 1 / np.cosh(x) ** 2]
    formula, function = "x**4/4 + log(cosh(x))", lambda x: x**4 / 4 + np.log(np.cosh(x))
    np.testing.assert_allclose(ProductTarget(formula).derivatives(x), expected, atol=1e-13)
    np.testing.assert_allclose(ProductTarget(function).derivatives(x), expected, atol=1e-6)
