"""From a limit's description to the report's headline and lines."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from markupsafe import escape
from scipy import stats

import compare
import limitlab
import limits
from compare.pairing import your_claim
from limitcore import Bridge, Gaussian, ProductTarget, Quadratic, Schedule, UpdateRule
from limitcore.description import detail, formula, plain, sentences, words
from limitcore.laws import describe_law
from limitlab import folder
from tests.limitlab.report.test_report import NASTY

STORED = Path(__file__).parents[2] / "stored/format-1-0ab92dd"
pytestmark = pytest.mark.usefixtures("no_pictures", "few_particles")


def marked(line):
    return "".join(f"${piece.text}$" if piece.is_formula else piece.text for piece in line)


def test_a_detail_is_in_the_text_and_not_in_the_headline():
    description = sentences(
        detail("A regime"),
        words(formula("u"), " tends to ", detail(formula("m = [1, 2]"), short=formula("m"))),
        words("v stays", detail(" here", fits=5), detail(" for ever", fits=5)),
    )
    assert str(description) == "A regime.\nu tends to m = [1, 2].\nv stays here for ever."
    assert marked(description.headline) == "$u$ tends to $m$; v stays here."


@pytest.mark.parametrize("text", ["", "one", "\none\n\ntwo\r\n", NASTY])
def test_plain_text_comes_back_as_it_was(text):
    assert str(plain(text)) == str(words(text)) == text


def lpsa(beta, summary=""):
    problem = Quadratic([[2, 0.5], [0.5, 1]], [1, -2], constraints=[[1, 1]], noise_cov=1)
    problem.__dict__["summary"] = summary
    return limits.lpsa_limit(problem, Schedule(eta0=3, alpha=1, beta=beta)).description


def rule():
    def sgd(x, memory, eta, rng):
        return -x + rng.standard_normal(x.shape), {}

    limit = limits.rule_limit(UpdateRule(sgd, x0=[1.0]), jacobian=-1)
    assert limit.measured
    return limit.description


def sampler(target, x0):
    return sentences(limits.rwm_limit(target, ell=1, x0=x0).description)


def equation(**terms):
    return your_claim(limits.JumpDiffusion(**terms).description)


LONG_SUM = " + ".join(f"{k}*x[0]" for k in range(20))
HEADLINES = {
    "$(u − x*)/√η$ tends to the Ornstein–Uhlenbeck process $dX = −M X dt + Σ^½ dW$.": (
        lambda: lpsa(0.2)
    ),
    "$(u − x*)/η^0.3$ tends to the constant $m$; $v/η^0.3$ tends to the Poisson-reset process "
    "$dY = c dt − Y₋ dN$.": lambda: lpsa(0.7),
    "For the rule sgd, $u = (x − x*)/√η$ tends to $du = J u dt + Σ^½ dW$, with your $J$.": rule,
    "Mean-field diffusion $dZ = −D V′(Z) dt + √G dW$ from $Z₀ = 2$, with $V = x**2/2$ and "
    "$ℓ = 1$.": lambda: sampler(ProductTarget("x**2/2"), 2),
    "Hilbert-space diffusion $dz = −D (z + C∇Ψ(z)) dt + √G dW_C$ from the straight line.": (
        lambda: sampler(Bridge("x**2", beta=1, ends=[0, 1]), "line")
    ),
    "The law norm(0, 1).": lambda: your_claim(describe_law(stats.norm(0, 1))),
    "The law $Gaussian(mean=[0.0, 0.0], cov=[…])$.": (
        lambda: your_claim(describe_law(Gaussian([0, 0], np.eye(2))))
    ),
    "The equation $dX = (1 - k*x) dt + 1 dW$, jumps of $(-x)$ at rate $2$, $k = 3$.": (
        lambda: equation(
            drift="\n1 -\n  k*x\n", diffusion=1, jump_rate=2, jump_size="-x", parameters={"k": 3}
        )
    ),
    "The equation $dX = (x[0] - tanh(…)) dt + 1 dW$.": (
        lambda: equation(drift=f"x[0] - tanh({LONG_SUM})", diffusion=1)
    ),
}


@pytest.mark.parametrize("expected", HEADLINES, ids=range(len(HEADLINES)))
def test_the_headline(expected):
    assert marked(HEADLINES[expected]().headline) == expected


def test_the_names_of_data_are_no_formulas_and_no_claim():
    summary = f"The columns are a*b = [[1]], x tends to (y, {NASTY}."
    description = lpsa(0.2, summary)
    assert marked(description.lines[1]) == summary
    assert description.headline == lpsa(0.2).headline


@pytest.fixture(scope="module")
def result():
    law = Gaussian([0, 0], np.eye(2))
    return compare.judge(law.rvs(300, rng=0), law)


def shown(report):
    """Give the HTML of each study's headline, and of the lines of its limit."""
    page = report.read_text(encoding="utf-8")
    headlines = re.findall(r'href="#study-.*?</td><td>.*?</td><td>(.*?)</td>', page)
    limits = re.findall(r'<div class="limit">(.*?)</div>', page, re.S)
    return headlines, [re.findall("<p>(.*?)</p>", limit) for limit in limits]


def test_a_description_is_stored_and_comes_back(result, tmp_path):
    (headline,), ((line,),) = shown(limitlab.save(result, tmp_path))
    assert headline.startswith("The law <math>")
    assert line.startswith("Your claim: the law <math>")
    assert "<mtable>" in line
    assert "<mtable>" not in headline
    assert limitlab.load(tmp_path)["result"].description == result.description


def test_a_long_matrix_folds_away_below_the_picture(result, tmp_path):
    long = formula("M = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]")
    description = sentences(words("It has ", long, " and ", formula("Σ = [[1, 0], [0, 1]]")))
    assert marked(description.statement[0]) == "It has $M = […]$ and $Σ = [[1, 0], [0, 1]]$."
    described = replace(result, limit=str(description), _description=description)
    page = limitlab.save(described, tmp_path).read_text(encoding="utf-8")
    above, below = page.split('<div class="evidence">')
    folded = re.search(r'<details class="printed matrices">(.*?)</details>', below, re.S)[1]
    assert (above.count("<mtd>"), folded.count("<mtd>")) == (4, 4 + 9)


def test_a_users_own_text_replaces_the_description(result, tmp_path):
    lines = [f"x = [[1]] tends to {NASTY}", "dX = dW."]
    report = limitlab.save(replace(result, limit="\n".join(lines)), tmp_path)
    assert shown(report) == ([escape(lines[0])], [list(map(escape, lines))])


def test_an_earlier_release_is_shown_as_plain_text(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    studies = json.loads((out / "results.json").read_bytes())["studies"]
    texts = [list(map(escape, study["limit"].splitlines())) for study in studies]
    folder.redraw(out, strict=False)
    assert shown(out / "report.html") == ([lines[0] for lines in texts], texts)
