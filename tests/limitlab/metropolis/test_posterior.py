import json
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

import limitlab as ll

EXAMPLES = Path(__file__).parents[3] / "examples"
STUDY = """
seed = 3
[problem]
kind = "logistic"
data = "anes96"
label = "vote"
features = ["selfLR", "age"]
ridge = 0.001
[algorithm]
kind = "hmc"
length = 2
cov = "target"
"""


@pytest.mark.slow
def test_the_plan_of_a_posterior_is_what_tune_finds(limitlab):
    Path("votes.toml").write_text(STUDY)
    found = json.loads(limitlab("plan", "votes.toml", "--json").stdout)
    voters = ll.read_data("anes96")
    model = ll.Logistic.from_table(voters, label="vote", features=["selfLR", "age"], ridge=0.001)
    tuned = ll.tune(model, sampler="hmc", length=2, cov="target", rng=3)
    assert found["acceptance"] == pytest.approx(tuned.acceptance._asdict())
    assert found["leapfrog_steps"] == tuned.leapfrog_steps
    assert "few dimensions" in found["rule"]["failures"]
    assert Path(found["figure"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_examples_run(limitlab, capsys):
    shown = limitlab("plan", str(EXAMPLES / "anes96-posterior.toml")).stdout
    assert all(words in shown for words in ("0.234, holds here", "N(0, 1.06)", "944 rows"))
    runpy.run_path(str(EXAMPLES / "tune_posterior.py"))
    assert capsys.readouterr().out.count("The best step of") == 4
    pyplot.close("all")


@pytest.mark.parametrize(
    ("old", "new", "arguments", "words"),
    [
        ("", "", ["run"], "limitlab plan"),
        ("", "", ["plan", "--dim", "8"], "only --out and --json"),
        ('"hmc"', '"rwm"', ["plan"], "length is for"),
        ("length", "ell", ["plan"], "unknown key 'ell'"),
        ("ridge =", 'client = "educ"\nridge =', ["plan"], 'weights = "rows"'),
    ],
)
def test_what_makes_no_sense_for_a_posterior_is_refused(limitlab, old, new, arguments, words):
    Path("votes.toml").write_text(STUDY.replace(old, new))
    outcome = limitlab(*arguments, "votes.toml")
    assert (outcome.exit_code, words in outcome.stderr) == (2, True)
