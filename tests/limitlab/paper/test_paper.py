import json
from pathlib import Path

import pytest

from limitlab.paper import FIGURES, Options, runner
from limitlab.paper.case import IID, Case


def test_the_papers_settings():
    assert list(FIGURES) == list(range(1, 18))
    plan = Case(IID, 0.8, 0.6, Options(False, 0, None)).schedule
    assert (plan.eta0, plan.probability(100)) == pytest.approx((40, 0.5 * 100**-0.48))


@pytest.mark.slow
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
    assert limitlab("paper", "--figure", "18").exit_code == 2


@pytest.mark.slow
def test_two_processes_make_the_figures_that_one_makes(limitlab, monkeypatch):
    monkeypatch.setattr(runner, "_WORTH_PROCESSES", 2)
    for threads in "12":
        figures = ("--figure=14", "--figure=17")
        outcome = limitlab("paper", "--quick", "--out", threads, "--threads", threads, *figures)
        assert outcome.exit_code == 0
    assert Path("1/paper-quick.html").read_bytes() == Path("2/paper-quick.html").read_bytes()
    record = json.loads(Path("2/figure-17-quick.json").read_text())
    assert record["summary"] == "Of 4 settings: 4 shown."
