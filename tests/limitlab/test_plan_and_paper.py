import json
from pathlib import Path

import pytest

from limitlab.paper import FIGURES, Options, runner
from limitlab.paper.case import IID, Case
from tests.limitlab.conftest import METROPOLIS, QUADRATIC


def test_plan_prints_settings_intervals_and_assumptions(limitlab):
    outcome = limitlab(
        "plan", "federated-rare", "--target=0.01", "--learning-rate=0.05", "--steps=200"
    )
    assert outcome.exit_code == 0
    for words in ("jump regime", "eta0 = ", "constant learning rate", "Full participation"):
        assert words in outcome.stdout
    assert Path("limitlab-out/plots/federated-rare-phases.png").read_bytes().startswith(b"\x89PNG")


def test_plan_needs_no_algorithm_and_prints_json(limitlab):
    Path("bare.toml").write_text(QUADRATIC.partition("[algorithm]")[0])
    options = ("--target", "0.001", "--step-price", "2", "--simulate", "4096", "--json")
    found = json.loads(limitlab("plan", "bare.toml", *options).stdout)
    plan = found["plan"]
    assert plan["cost"] == pytest.approx(2 * plan["steps"] + 10 * plan["projections"])
    assert found["simulated"]["cost"]["value"] == pytest.approx(plan["cost"], rel=0.15)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (METROPOLIS, ("--target", "0.1"), "The rest is for LPSA"),
        (METROPOLIS.partition("[algorithm]")[0], (), "Give --dim"),
        (METROPOLIS.replace("start = 2", 'start = "stationary"'), ("--simulate=9",), "a burn-in"),
        (QUADRATIC, ("--dim", "9"), "for a sampler"),
        (QUADRATIC.partition("[algorithm]")[0], (), "Give --target"),
        (QUADRATIC, ("--target", "-1"), "target must be above 0"),
        (QUADRATIC, ("--learning-rate", "50"), "Lower --learning-rate"),
        (QUADRATIC, ("--decay", "2"), "from 0 to 1"),
    ],
)
def test_a_bad_question_gets_one_message_and_writes_nothing(limitlab, text, options, message):
    Path("study.toml").write_text(text)
    outcome = limitlab("plan", "study.toml", *options)
    assert (outcome.exit_code, Path("limitlab-out").exists()) == (2, False)
    assert message in outcome.stderr


def test_the_papers_settings():
    assert list(FIGURES) == list(range(1, 17))
    plan = Case(IID, 0.8, 0.6, Options(False, 0, None)).schedule
    assert (plan.eta0, plan.probability(100)) == pytest.approx((40, 0.5 * 100**-0.48))


def test_a_stopped_paper_goes_on_from_the_figures_it_has(limitlab, monkeypatch):
    made, make = [], runner._make

    def interrupted(number, *arguments):
        made.append(number)
        if made == [5, 8, 11]:
            raise KeyboardInterrupt
        return make(number, *arguments)

    monkeypatch.setattr(runner, "_make", interrupted)
    command = ["paper", "--quick", "--out", "out", *(f"--figure={n}" for n in (5, 8, 11, 14, 16))]
    assert limitlab(*command).exit_code == 130
    Path("out/figure-08-quick.json").write_text('{"format": 1, "se')
    assert limitlab(*command).exit_code == 0
    assert made == [5, 8, 11, 8, 11, 14, 16]
    assert Path("out/paper-quick.html").read_text(encoding="utf-8").count("<img") == 5

    # At α = 1 this small problem is close to its limit, in each kind of figure.
    for name in ("05", "08", "11", "14", "16"):
        first = json.loads(Path(f"out/figure-{name}-quick.json").read_text())["findings"][0]
        value, low, high = first["measured"].values()
        assert abs(value - first["forecast"]) < high - low + first["tolerance"]
        assert first["forecast"] == pytest.approx(first["limit"], abs=0.25)
    other = limitlab(*command, "--seed", "1")
    assert (other.exit_code, "--seed 0" in other.stderr) == (2, True)
    assert limitlab("paper", "--figure", "17").exit_code == 2
