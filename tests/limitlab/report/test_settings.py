"""The files that we write do not depend on the user's Matplotlib settings, nor change them."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from scipy import stats

import compare
from compare import Tolerance
from compare.rules.planning import Approach
from limitcore import Quadratic
from limitlab import workers
from limitlab.projected import planner as projected
from limitlab.report import pages
from limitlab.rules import planner as rules

pytestmark = pytest.mark.truetype

HOSTILE = {
    "text.usetex": "True",
    "text.latex.preamble": r"\oops",
    "text.hinting": "no_hinting",
    "text.color": "red",
    "font.size": "5",
    "font.sans-serif": "DejaVu Sans Mono",
    "pdf.fonttype": "3",
    "pdf.use14corefonts": "True",
    "savefig.bbox": "tight",
    "savefig.dpi": "30",
    "figure.facecolor": "black",
    "axes.grid": "True",
    "lines.linewidth": "9",
}
DRAWS = np.random.default_rng(0).normal(size=200)
RESULT = compare.judge(DRAWS, stats.norm(), name="the share of infected people in the largest town")


@pytest.fixture(scope="module")
def usual():
    return pages.draw(RESULT, 0, brief=True)


def test_figures_are_the_same_in_any_style_and_from_several_threads(usual):
    with matplotlib.rc_context(HOSTILE), ThreadPoolExecutor(2) as threads:
        before = dict(matplotlib.rcParams)
        tasks = [threads.submit(pages.draw, RESULT, 0, brief=True) for _ in range(2)]
        assert [task.result() for task in tasks] == [usual, usual]
        assert dict(matplotlib.rcParams) == before
    pdf = usual[0].files[".pdf"]
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_a_sweeps_map_is_the_same_in_any_style(tmp_path):
    picture = pages.draw_map({1: RESULT}, ["beta"], tmp_path / "usual")
    with matplotlib.rc_context(HOSTILE):
        assert pages.draw_map({1: RESULT}, ["beta"], tmp_path / "hostile") == picture


@pytest.mark.slow
def test_a_drawing_process_ignores_the_matplotlibrc(usual, tmp_path, monkeypatch):
    lines = [f"{key}: {value}\n" for key, value in HOSTILE.items()]
    (tmp_path / "matplotlibrc").write_text("".join(lines), encoding="utf-8")
    monkeypatch.setenv("MATPLOTLIBRC", str(tmp_path))
    with workers.processes(1) as pool:
        assert pool.submit(lambda: matplotlib.rcParams["text.usetex"]).result()
        assert pool.submit(pages.draw, RESULT, 0, brief=True).result() == usual


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [
        partial(projected._diagram, Quadratic([[1]], [0], noise_cov=1), projected.Answer()),
        partial(
            rules._figure, Approach(np.array([1, 10]), np.array([1, 0.1]), 10), "n", Tolerance()
        ),
    ],
)
def test_a_plans_figure_is_the_same_in_any_style(draw):
    expected = pages.rendered(draw())
    with matplotlib.rc_context(HOSTILE):
        assert pages.rendered(draw()) == expected


@pytest.mark.slow
@pytest.mark.parametrize("command", ["plan rwm-stationary", "paper --quick --figure 3"])
def test_a_command_writes_the_same_pictures_in_any_style(limitlab, command):
    def pictures(out):
        assert limitlab(*command.split(), "--out", out).exit_code == 0
        return {path.name: path.read_bytes() for path in Path(out).rglob("*.p[dn][fg]")}

    expected = pictures("usual")
    with matplotlib.rc_context(HOSTILE):
        assert pictures("hostile") == expected
    assert len(expected) == 2
