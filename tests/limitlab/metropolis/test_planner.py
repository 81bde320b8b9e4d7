import json
import re
import tomllib
from pathlib import Path

import pytest

from limitlab import terminal
from tests.limitlab.conftest import METROPOLIS


@pytest.mark.slow
def test_a_planned_schedule_can_be_pasted_into_the_study(limitlab):
    Path("cold.toml").write_text(text := METROPOLIS.replace("start = 2", 'start = "norm(6, 1)"'))
    outcome = limitlab("plan", "cold.toml", "--dim", "256", "--simulate", "64")
    assert all(words in outcome.stdout for words in ("0.234", "Simulated steps", "This study"))
    assert Path("limitlab-out/plots/cold-tuning.png").read_bytes().startswith(b"\x89PNG")
    line = next(line for line in outcome.stdout.splitlines() if line.startswith("    ell = "))
    assert tomllib.loads(line)["ell"][-1][1] == 1.684
    Path("cold.toml").write_text(text.replace("ell = 1", line))
    found = json.loads(limitlab("plan", "cold.toml", "--dim", "256", "--json").stdout)["burn_in"]
    assert found["own"] == found["planned"]
    assert found["planned"]["steps"] < 0.9 * found["constant"]["steps"]


def test_a_plan_needs_only_the_target(limitlab):
    Path("bare.toml").write_text(METROPOLIS.partition("[algorithm]")[0])
    found = json.loads(limitlab("plan", "bare.toml", "--dim", "100", "--json").stdout)
    assert found["stationary"]["proposal_sd"] == pytest.approx(0.23812, rel=1e-4)
    assert found["burn_in"] == {}


@pytest.mark.slow
def test_a_long_plan_shows_its_progress_and_malas_schedule_names_its_scaling(limitlab, monkeypatch):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0.0)
    outcome = limitlab("plan", "mala-stalled", "--dim", "4096", "--simulate", "64")
    shares = [int(x) for x in re.findall(r"Planning the burn-in: (\d+)%", outcome.stderr)]
    assert (shares == sorted(shares), len(set(shares)) > 10, shares[-1]) == (True, True, 100)
    assert all(words in outcome.stdout for words in ('scaling = "transient"', "not simulated"))


def test_a_study_takes_a_law_or_a_support_as_its_target(limitlab):
    for target in ('"gamma(5)"', '"x - 4*log(x)"\nsupport = [0, inf]'):
        Path("gamma.toml").write_text(f'[problem]\nkind = "product"\npotential = {target}')
        found = json.loads(limitlab("plan", "gamma.toml", "--dim", "100", "--json").stdout)
        assert found["stationary"]["ell"] == pytest.approx(2.9164, abs=1e-4)
