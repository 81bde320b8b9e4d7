import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import compare
import limits
from limitcore import text
from limitcore.description import formula, words
from limitlab.report import opening, plots
from limitlab.report.typesetting import typeset

_FORMS = {"msup": "{}^{{{}}}", "msub": "{}_{{{}}}", "msqrt": "√{{{}}}"}


def tree(*parts):
    (line,) = words(*parts).lines
    return ElementTree.fromstring(f"<p>{str(typeset(line)).replace('<wbr>', '')}</p>")


def as_tex(node):
    """Formulas between dollars, with braces round scripts and roots."""
    children = [as_tex(child) + (child.tail or "") for child in node]
    inner = _FORMS.get(node.tag, "{}" * len(children)).format(*children)
    return f"${inner}$" if node.tag == "math" else (node.text or "") + inner


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("(u − x*)/√η", "$(u−x^{∗})/√{η}$"),
        ("dY = c dt − Y₋ dN", "$dY=cdt−Y_{−}dN$"),
        ("V = x**4/4 - x**2/2", "$V=x^{4}/4−x^{2}/2$"),
        ("dX = (2*x[1]**-0.5) dt + sigma dW", "$dX=(2·x_{1}^{−0.5})dt+sigmadW$"),
        ("V = (1 + x)**(a/2) * sqrt(1 - x)", "$V=(1+x)^{a/2}·√{1−x}$"),
        ("V = 2**3**x - 1e-05*x", "$V=2^{3^{x}}−1×10^{−5}·x$"),
        ("V = sqrt(…)", "$V=sqrt(…)$"),
        ("V = 1e+10", "$V=1×10^{10}$"),
        ("N(0, J⁻¹ΣJ⁻ᵀ)", "$N(0,J^{−1}ΣJ^{−T})$"),
        ("λⱼ² = j**-2", "$λ_{j}^{2}=j^{−2}$"),
    ],
)
def test_a_formula_keeps_its_meaning(given, expected):
    assert as_tex(tree(formula(given))).replace("$$", "") == expected


def test_only_what_is_marked_is_a_formula_and_it_takes_in_its_punctuation():
    line = tree("a*b = 1 tends to ", formula("x"), ",, and ", formula("y"), formula(".5"), ".")
    assert as_tex(line) == "a*b = 1 tends to $x,$, and $y$$.5.$"


def cells(table):
    return [[as_tex(cell) for cell in row] for row in table]


def test_a_matrix_is_a_table():
    process = limits.OrnsteinUhlenbeck([[1, -0.5], [0, 2]], np.diag([3, 4e-7]))
    assert list(map(cells, tree(process.description).iter("mtable"))) == [
        [["1", "−0.5"], ["0", "2"]],
        [["3", "0"], ["0", "4×10^{−7}"]],
    ]
    (large,) = tree(formula(text.numbers(np.arange(64).reshape(8, 8)))).iter("mtable")
    assert cells(large)[3:5] == [["⋮"] * 7, ["40", "41", "42", "…", "45", "46", "47"]]


LETTERS = "()[],.=+-*/^√′₀⁻¹<>&\"' xe1"
PIECES = [*LETTERS, " = ", "**", "sqrt(", "<b>", "&amp;", "{0}", "dt", "[[1]]"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_stays_text(line):
    assert as_tex(tree(line)) == line
    page = tree(formula(line))
    own = {"p", "span", "math", "mi", "mn", "mo", "mtext", "mspace", "mrow", "mtable", "mtr", "mtd"}
    assert {node.tag for node in page.iter()} <= own | set(_FORMS)
    assert re.findall("[<>&xb{]", "".join(page.itertext())) == re.findall("[<>&xb{]", line)


def test_a_formula_too_deep_to_set_stays_text():
    deep = "(" * 2000 + "x<2" + ")" * 2000
    assert as_tex(tree(formula(deep), ".")) == f"{deep}."


def judged(shifts, sizes=(1, 30, 1000), **options):
    x = stats.norm.ppf((np.arange(3000) + 0.5) / 3000)
    samples = {n: x + shift for n, shift in zip(sizes, shifts, strict=True)}
    return compare.judge(samples, stats.norm(), tolerance=0.05, **options)


@pytest.mark.parametrize(
    ("shifts", "sizes", "reach"),
    [
        ((1, 0, 0), (1, 30, 1000), "from n = 30 on"),
        ((0, 1, 0), (1, 30, 1000), "from n = 1,000 on"),
        ((0, 0), (0.1, 0.01), "from n = 0.1 on, the first size tried"),
        ((2, 2, 2), (1, 30, 1000), "no, as seen up to n = 1,000"),
        ((1,), (30,), "undecided at n = 30"),
    ],
)
def test_from_what_size_it_holds(shifts, sizes, reach):
    assert opening.reach(judged(shifts, sizes)).replace("\u00a0", " ") == reach


@pytest.mark.parametrize(
    ("sizes", "ahead", "end"),
    [((1, 4, 16), (50, 900), "900"), ((1, 0.25, 0.0625), (0.01, 0.001), "0.001")],
)
def test_the_slowest_check_says_when_it_is_expected(sizes, ahead, end):
    result = judged((2, 1, 0.5), sizes)
    checks = tuple(replace(result.deciding, would_agree_at=size) for size in ahead)
    assert opening.reach(replace(result, checks=checks)).endswith(f"near n\u00a0=\u00a0{end}")
    checks += (replace(result.deciding, would_agree_at=None),)
    assert "expected" not in opening.reach(replace(result, checks=checks))


def test_the_first_figure_is_of_what_sets_the_verdict():
    right, wrong = judged((0, 0, 0)), replace(judged((1, 1, 1)).deciding, kind="dynamics")
    both = replace(right, checks=(*right.checks, wrong))
    rate = compare.Rate("MSE", compare.Verdict.DISAGREES, "", None, 1.0, None, 0.05, None)
    for result, subject in (
        (right, right.deciding),
        (both, wrong),
        (replace(right, rates=(rate,)), rate),
    ):
        for brief in (False, True):
            assert plots.of(result, brief=brief)[0].draw.args == (subject,)
