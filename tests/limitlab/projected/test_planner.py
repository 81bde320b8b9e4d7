import json
from pathlib import Path

import pytest

from tests.limitlab.conftest import QUADRATIC


@pytest.mark.slow
def test_plan_prints_settings_intervals_and_assumptions(limitlab):
    outcome = limitlab(
        "plan", "federated-rare", "--target=0.01", "--learning-rate=0.05", "--steps=200"
    )
    assert outcome.exit_code == 0
    for words in ("jump regime", "eta0 = ", "constant learning rate", "Full participation"):
        assert words in outcome.stdout
    assert Path("limitlab-out/plots/federated-rare-phases.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_plan_needs_no_algorithm_and_prints_json(limitlab):
    Path("bare.toml").write_text(QUADRATIC.partition("[algorithm]")[0])
    options = ("--target", "0.001", "--step-price", "2", "--simulate", "4096", "--json")
    found = json.loads(limitlab("plan", "bare.toml", *options).stdout)
    plan = found["plan"]
    assert plan["cost"] == pytest.approx(2 * plan["steps"] + 10 * plan["projections"])
    assert found["simulated"]["cost"]["value"] == pytest.approx(plan["cost"], rel=0.15)
