from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

import compare
import limitlab
from compare import Estimate, Rate, Verdict
from limitcore import Gaussian, InputError

RNG = np.random.default_rng(0)
DRAWS = {n: RNG.normal(size=(2000, 2)) for n in (1, 30, 1000)}
RIGHT, WRONG = (
    compare.judge(DRAWS, Gaussian([shift, 0], np.diag([1.0, 1.01])), tolerance=0.1)
    for shift in (0, 1.5)
)


def body(result, **options):
    return [line[2:-2].split(" | ") for line in result.to_markdown(**options).splitlines()[2:]]


def test_a_table_keeps_the_deciding_checks_or_the_last_rung():
    failed = [check.name for check in WRONG.checks if check.verdict == "disagrees"]
    assert 1 < len(failed) < len(WRONG.checks)
    assert len(body(WRONG)) == 3 * len(WRONG.checks)
    assert body(WRONG, rungs="last") == [
        [c.name, "1,000", str(c.rungs[-1].ks or "–"), str(c.rungs[-1].w1), c.verdict]
        for c in WRONG.checks
    ]
    assert [row[0] for row in body(WRONG, checks="deciding", rungs="last")] == failed
    assert [row[0] for row in body(RIGHT, checks="deciding")] == ["sample[0]", "", ""]
    assert WRONG.to_latex(checks="deciding", rungs="last").count(r"\\") == 1 + len(failed)


def test_a_rate_that_sets_the_verdict_is_in_the_table():
    rate = Rate("MSE", Verdict.DISAGREES, "Slow.", Estimate(0.5, 0.4, 0.6), 1.0, None, 0.05, None)
    result, row = replace(RIGHT, rates=(rate,)), "rate of MSE: 0.500 [0.400, 0.600], against 1"
    assert body(result, checks="deciding") == [[row, "–", "–", "–", "disagrees"]]
    assert body(result)[-1][0] == row


def test_a_disagreement_quotes_the_check_that_is_surely_beyond_its_tolerance():
    def check(name, w1):
        rungs = (replace(WRONG.deciding.rungs[-1], ks=None, w1=Estimate(*w1)),)
        return replace(WRONG.deciding, name=name, rungs=rungs)

    both = check("noisy", (0.1, 0.0, 0.9)), check("sure", (0.5, 0.45, 0.55))
    assert replace(WRONG, checks=both).summary.startswith("sure:")


def test_a_loaded_result_has_its_whole_summary(tmp_path, monkeypatch):
    monkeypatch.setattr("limitlab.report.pages.draw", lambda *_, **__: [])
    limitlab.save(WRONG, tmp_path)
    assert "clearly off" in WRONG.summary
    assert limitlab.load(tmp_path)["result"].summary == WRONG.summary


def test_rules_caption_and_label():
    options = {"caption": "5% of $x_1$ {#a} <b>", "label": "tab:a_1"}
    lines = RIGHT.to_latex(booktabs=True, **options).splitlines()
    assert lines[:2] + lines[3:4] + lines[5:7] == [
        *(r"\begin{table}", r"\centering", r"\label{tab:a_1}"),
        *(r"\begin{tabular}{p{0.3\linewidth}llll}", r"\toprule"),
    ]
    assert lines[2].startswith(r"\caption{5\% of \$x\_1\$ \{\#a\}")
    assert [lines[8], *lines[-3:]] == [
        r"\midrule",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    assert (RIGHT.to_latex().count(r"\hline"), "rule" in RIGHT.to_latex()) == (3, False)
    page = MarkdownIt().enable("table").render(RIGHT.to_markdown(**options))
    assert page.endswith("</table>\n<p>Table: 5% of $x_1$ {#a} &lt;b&gt; {#tab:a_1}</p>\n")


@pytest.mark.parametrize("write", [RIGHT.to_latex, RIGHT.to_markdown])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checks": "decide"}, "Did you mean 'deciding'"),
        ({"rungs": 1}, "all, last"),
        ({"label": "tab:a"}, "needs a caption"),
        ({"caption": "A", "label": "a}%"}, "Use letters"),
        ({"caption": 3}, "caption must be text"),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(InputError, match=message):
        write(**options)


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [
        ((1.384e-4, 1.369e-4, 1.397e-4), "0.000138 [0.000137, 0.00014]"),
        ((1.047e-8, 1.038e-8, 1.056e-8), "1.05e-08 [1.04e-08, 1.06e-08]"),
        ((-0.01384, -0.01397, -0.01369), "-0.0138 [-0.014, -0.0137]"),
        ((1384.2, 1383.1, 1384.9), "1384 [1383, 1385]"),
        ((0.0004, 0.0, 0.009), "0.000 [0.000, 0.009]"),
        ((0.006, 0.001, 0.011), "0.006 [0.001, 0.011]"),
        ((0.0, 0.0, 0.0), "0.000 [0.000, 0.000]"),
    ],
)
def test_an_estimate_has_significant_digits_only_where_decimals_would_lose_it(numbers, shown):
    assert str(Estimate(*numbers)) == shown
