import json
import tomllib
from pathlib import Path

import pytest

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
