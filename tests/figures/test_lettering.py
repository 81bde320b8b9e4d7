"""On the user's own Axes, figures follow the user's style and leave it as it is."""

import io
import shutil
import subprocess
import warnings

import matplotlib
import pytest
from matplotlib.figure import Figure

import figures
from tests.figures.test_masses import WAITS
from tests.figures.test_overlays import FIRST, SECOND


def panel():
    return Figure((3.3, 2.6), dpi=50).add_subplot()


def test_the_users_style_is_followed_and_kept():
    theirs = {"font.family": "cmss10", "text.color": "white", "pdf.fonttype": 3}
    with matplotlib.rc_context(theirs), warnings.catch_warnings(action="error"):
        before = dict(matplotlib.rcParams)
        ax = figures.cdf(WAITS, panel(), label="W₁")
        ax.figure.draw_without_rendering()  # This font lacks ₁ and ∞, which would be a warning.
        assert dict(matplotlib.rcParams) == before
    assert ax.xaxis.label.get_fontfamily()[0] == "cmss10"
    assert ax.lines[-1].get_color() == "#ffffff"


def test_with_usetex_the_words_are_latex_unless_it_cannot_set_them(monkeypatch):
    # Ticks and words are only inspected here, so LaTeX need not be installed.
    monkeypatch.setitem(matplotlib.rcParams, "text.usetex", True)
    ax = figures.distances({"5% of $x_1": FIRST, "шаг": SECOND}, panel(), of="W1")
    labels = {each.get_text(): each.get_usetex() for each in ax.get_legend().get_texts()}
    assert labels == {r"5\% of \$x\_1": True, "шаг": False, r"W\textsubscript{1} tolerance": True}
    assert ax.xaxis.get_major_formatter()(10) == "10"
    assert figures.cdf(WAITS, panel()).xaxis.get_major_formatter()(-1) == r"\ensuremath{-}1"


@pytest.mark.slow
def test_latex_sets_a_figure():
    find = ["kpsewhich", "type1cm.sty", "type1ec.sty", "underscore.sty"]
    if not shutil.which("latex") or subprocess.run(find, capture_output=True).returncode:
        pytest.skip("LaTeX, or a package that Matplotlib loads, is not installed.")
    with matplotlib.rc_context({"text.usetex": True}):
        ax = figures.cdf(WAITS, panel(), label="Dąbrowski’s W₁, 5% & $")
        ax.figure.savefig(buffer := io.BytesIO(), format="pdf")
    assert b"+CMS" in buffer.getvalue()
    assert b"DejaVu" not in buffer.getvalue()
