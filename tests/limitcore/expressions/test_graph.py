import pickle

import numpy as np
import pytest

from limitcore.expressions.graph import apply, nodes_of, variable
from limitcore.expressions.precision import faithful
from limitcore.formulas.formula import Formula

X = variable("x")


def test_equal_nodes_are_one_object_and_signed_zeros_are_not_equal():
    assert apply("add", X, np.nan) is apply("add", variable("x"), np.nan)
    assert apply("add", X, 0.0) is not apply("add", X, -0.0)


def test_a_deep_expression_is_pickled_as_itself():
    deep = X
    for _ in range(5000):
        deep = apply("sin", deep)
    assert pickle.loads(pickle.dumps(deep)) is deep


@pytest.mark.parametrize(
    ("text", "strict"),
    [
        ("exp(x/3) + x*x", set()),
        ("sign(exp(x/3) - 1) + x*x", {"divide", "exp", "subtract"}),
        ("sqrt(1 - exp(x/3))", {"divide", "subtract"}),
        ("log(1 + x**2/5)", set()),
        ("1/(x**2/5 - 1)", {"multiply", "divide", "subtract"}),
    ],
)
def test_only_what_a_jump_or_an_edge_depends_on_is_strict(text, strict):
    nodes = nodes_of(faithful([Formula(text, ("x",)).expr]))
    assert {node.op for node in nodes if node.strict} == strict


@pytest.mark.parametrize(("text", "is_strict"), [("z - exp(x)", False), ("x*z - exp(x)", True)])
def test_a_jump_that_a_fresh_draw_decides_needs_no_exactness(text, is_strict):
    jump = Formula(f"sign({text})", ("x", "z")).expr
    assert (
        any(node.strict for node in nodes_of(faithful([jump], draws=[variable("z")]))) == is_strict
    )
