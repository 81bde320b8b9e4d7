"""Study files that name an update rule, and the code that one may run."""

import json
import sys
from pathlib import Path

import pytest

import limitlab as package
from limitcore import InputError
from limitlab.rules.tables import READY_MADE
from limitlab.studies import resumption, study

CODE = """
from pathlib import Path
from limitcore import UpdateRule
from settings import PULL

Path("ran").touch()


def make(noise=1.0):
    def direction(x, memory, eta, rng):
        return noise * rng.standard_normal(x.shape) - PULL * x, {}

    return UpdateRule(direction, x0=[1.0])


rule = make()
"""
STUDY = """replicas = 300
[algorithm]
kind = "rule"
rule = "mine.py:rule"
[ladder]
sizes = [0.1, 0.05]
"""


@pytest.fixture
def files(limitlab):
    for name, text in (("mine.py", CODE), ("settings.py", "PULL = 2.0"), ("own.toml", STUDY)):
        Path(name).write_text(text)


@pytest.mark.usefixtures("files")
def test_code_is_refused_before_it_is_imported(limitlab):
    Path("draws.csv").write_text("x\n1\n2\n3\n")
    for command in (["run"], ["plan"], ["compare", "draws.csv", "--against"]):
        outcome = limitlab(*command, "own.toml")
        assert (outcome.exit_code, "--allow-code" in outcome.stderr) == (2, True)
    with pytest.raises(InputError, match="allow_code=True"):
        package.run("own.toml")
    assert not Path("ran").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("files", "no_pictures")
def test_a_report_runs_no_code_and_an_edit_makes_checkpoints_stale(limitlab):
    def run():
        outcome = limitlab("run", "own.toml", "--allow-code", "--out", "out")
        assert outcome.exit_code == 0
        return outcome.output

    run()
    assert "100% came from checkpoints" in run()
    Path("ran").unlink()
    assert limitlab("report", "out").exit_code == 0
    assert not Path("ran").exists()
    Path("settings.py").write_text("PULL = 3.0")
    assert "starts afresh" in run()
    assert "J = -3" in package.load("out")["own"].limit
    assert "settings" not in sys.modules


@pytest.mark.slow
@pytest.mark.usefixtures("files")
def test_an_edit_that_no_trial_would_show_still_changes_the_identity():
    before = resumption.identity(study.load(Path("own.toml"), {}, allow_code=True))
    Path("mine.py").write_text(CODE + "# A comment\n")
    assert resumption.identity(study.load(Path("own.toml"), {}, allow_code=True)) != before


@pytest.mark.slow
@pytest.mark.usefixtures("files")
def test_parameters_are_swept_and_the_plan_has_the_limit(limitlab):
    swept = STUDY.replace('mine.py:rule"', 'mine.py:make"\nparameters = { noise = [1, 3] }')
    Path("swept.toml").write_text(swept)
    loaded = study.load_all([Path("swept.toml")], {}, allow_code=True)
    assert [each.limit.noise_cov.item() for each in loaded] == pytest.approx([1, 9], rel=0.01)
    plan = json.loads(limitlab("plan", "own.toml", "--allow-code", "--json").stdout)
    assert plan["jacobian"] == [[pytest.approx(-2)]]
    # The deviation is 1/√(1 − η) times the limit's, so the gap in W₁ is 0.4 η, or 0.8 η over a lag.
    assert 0.015 < plan["holds_from"] < 0.04


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mine.py:rule", "mine.py:rul", "Did you mean 'rule'"),
        ("mine.py:rule", "gone.py:rule", "There is no file"),
        ("mine.py:rule", "mine.py", '"file.py:name"'),
        ("mine.py:rule", "mine.py:PULL", "must be an UpdateRule"),
        ("mine.py:rule", "broken.py:rule", "broken.py failed in line 2: ZeroDivisionError"),
        ("mine.py:rule", "adamm", "Did you mean 'adam'"),
        ("mine.py:rule", "adam", r"needs a \[problem\]"),
        (':rule"', ':make"\nparameters = { nois = 2 }', "It takes: noise"),
        (':rule"', ':rule"\nparameters = { noise = 2 }', "would be ignored"),
        (':rule"', ':rule"\neta0 = 1', "both eta0 and alpha"),
        (':rule"', ':rule"\noffset = 5', "both eta0 and alpha"),
        (':rule"', ':rule"\nschedule = "1/n"\neta0 = 1', "takes the place of"),
        (':rule"', ':rule"\nschedule = "1/k"', "'k' is unknown"),
        (':rule"', ':rule"\nschedule = 0.1', "must be a formula in n"),
        (':rule"', ':rule"\nprox = { kind = "boxx" }', "Did you mean 'box'"),
        (':rule"', ':rule"\nprox = { kind = "box", low = 0 }', "It takes: lower, upper"),
        (':rule"', ':rule"\nprox = { kind = "box", lower = true }', "no true or false"),
        ("[0.1, 0.05]", "[100, 1000]", "look like numbers of steps"),
    ],
)
def test_a_mistake_in_the_study_is_named(old, new, words):
    Path("broken.py").write_text("x = 1\nx / 0\n")
    Path("own.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(InputError, match=words):
        study.load(Path("own.toml"), {}, allow_code=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in READY_MADE if name not in ("td", "tdc")])
def test_each_ready_made_rule_has_a_study_that_agrees(name):
    """That of TD is in the tour."""
    assert checked(f"rule-{name}").verdict == "agrees"


@pytest.mark.slow
def test_the_study_of_two_time_scales_follows_its_forecast():
    result = checked("rule-tdc")
    assert (result.verdict, result.forecast.matches) == ("approaching", True)


@pytest.mark.slow
def test_the_study_that_leaves_out_a_curvature_disagrees():
    assert checked("wrong-rule-projected-sgd").verdict == "disagrees"


@pytest.mark.slow
def test_the_plan_names_the_active_constraints_and_its_size_agrees(limitlab):
    plan = json.loads(limitlab("plan", "rule-proximal-sgd", "--json", "--simulate", "32768").stdout)
    assert plan["active"] == ["x[1] is held at 0"]
    assert plan["simulated"]["verdict"] == "agrees"


def checked(name):
    loaded = study.load(study.locate(name), {})
    runs = loaded.algorithm.run(loaded.model, loaded.ladder, loaded.replicas, loaded.seed)
    assert loaded.remarks == ()
    assert all("replicas" in warning for warning in loaded.warnings)
    return loaded.check(runs)
