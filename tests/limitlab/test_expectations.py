"""Claims about a mean in studies, in the command, in pictures and in stored folders."""

import json

import numpy as np
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import figures
import limitlab as ll
from limitlab.cli import app
from tests.means import losses

STUDY = """
replicas = 2048
[problem]
kind = "quadratic"
hessian = [[1.0]]
noise_cov = 1.0
[algorithm]
kind = "rule"
rule = "heavy-ball"
parameters = {{ momentum = 0.0 }}
{ladder}
[limit]
kind = "expectation"
of = "x[0]**2"
term = "{term}"
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ladder", "term", "verdict"),
    [("", "eta/2", "agrees"), ("[ladder]\nsizes = [0.2, 0.1, 0.05]", "eta/3", "disagrees")],
)
def test_a_study_claims_a_mean(tmp_path, ladder, term, verdict):
    (path := tmp_path / "mean.toml").write_text(STUDY.format(ladder=ladder, term=term))
    result = ll.run(path, tmp_path / "out")["mean"]
    assert result.verdict == verdict
    assert any("averaged over time" in note for note in result.notes)
    rung = result.leading.rungs[-1]
    assert abs(rung.mean.value - rung.size / (2 - rung.size)) < rung.mean.high - rung.mean.low


@pytest.mark.slow
def test_a_stored_result_keeps_its_numbers_and_its_name_stays_text(tmp_path):
    claim = ll.Expectation(term="1/n", name="<b>loss</b> $")
    result = ll.judge(losses(lambda n: 0.5 / n, np.random.default_rng(0)), claim)
    page = result.save(tmp_path).read_text(encoding="utf-8")
    loaded = ll.load(tmp_path)["result"]
    assert (loaded.leading.mismatch, loaded.fit) == ("constant", result.fit)
    assert loaded.leading.rungs == result.leading.rungs
    assert "<b>loss" not in page
    assert "Ratio to the term" in page


@pytest.mark.parametrize(("term", "verdict"), [("0.5/n", "agrees"), ("1/n", "disagrees")])
def test_the_command_judges_a_mean_in_a_file(tmp_path, term, verdict):
    samples = losses(lambda n: 0.5 / n, np.random.default_rng(0), replicas=12_000)
    rows = [f"{n},{x:.6g}" for n, draws in samples.items() for x in draws]
    (path := tmp_path / "losses.csv").write_text("\n".join(["n,loss", *rows]))
    options = ["--var", "loss", "--size", "n", "--against", f"mean(0, {term})", "--json"]
    answer = CliRunner().invoke(app, ["compare", str(path), *options])
    assert json.loads(answer.stdout)["verdict"] == verdict


def test_the_mean_is_drawn_over_its_claim_on_log_scales():
    result = ll.judge({n: -2 / n for n in (10, 100, 1000)}, ll.Expectation(term="1/n"))
    ax = figures.mean(result)
    drawn = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert drawn["claimed term"] == pytest.approx([0.1, 0.01, 0.001])
    assert drawn["of the other sign"] == pytest.approx([0.2, 0.02, 0.002])
    pyplot.close("all")


def test_the_mean_path_is_drawn_over_its_curve():
    times, rng = np.array([0.5, 1.0]), np.random.default_rng(0)
    paths = {n: np.exp(-times) + 1 / n + rng.normal(0, 0.01, (512, 2)) for n in (10, 100)}
    runs = [ll.Run(np.insert(x, 0, 1, axis=1), [0, *times], size=n) for n, x in paths.items()]
    ax = figures.mean_path(ll.check(runs, ll.Expectation(limit=lambda t: np.exp(-t))))
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert drawn["n = 10"][:, 1] == pytest.approx([1, *paths[10].mean(axis=0)])
    assert drawn["limit"][:, 1] == pytest.approx(np.exp(-drawn["limit"][:, 0]))
    pyplot.close("all")
