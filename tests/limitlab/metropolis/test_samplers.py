import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
import xarray

import discrete
from limitlab.studies import catalogue, study
from tests.limitlab.conftest import BRIDGE, METROPOLIS
from tests.reference import TRANSITION

FOUR = ("rwm-stationary", "rwm-double-well", "rwm-bridge-stationary", "rwm-bridge")


@pytest.mark.parametrize("name", FOUR)
def test_each_limit_has_a_study_and_a_twin_that_differs_in_its_claim(name):
    right, twin = (study.load(catalogue.builtin()[n], {}) for n in (name, f"wrong-{name}"))
    for table in ("problem", "algorithm"):
        assert right.settings[table] == twin.settings[table]
    assert (right.warnings, twin.warnings) == ([], [])
    assert not np.allclose(right.limit.coefficients(0)[:2], twin.limit.coefficients(0)[:2], 0.1)


def test_a_bridge_study_stores_and_draws_all_that_it_watches(limitlab):
    Path("paths.toml").write_text(BRIDGE, encoding="utf-8")
    assert limitlab("run", "paths.toml", "--out", "out").exit_code == 0
    checks = json.loads(Path("out/results.json").read_text())["studies"][0]["checks"]
    s = next(check for check in checks if check["kind"] == "mean")["rungs"][-1]
    assert s["expected"] == pytest.approx(0.29844049)
    assert "&lt;b&gt;$area$ at t" in Path("out/report.html").read_text(encoding="utf-8")
    assert Path("out/plots/paths-whole-paths-1.png").exists()
    options = {"x0": "line", "save_at": [0.5], "replicas": 300, "rng": 0, "points": [0.5]}
    run = discrete.rwm(TRANSITION, ell=1, dim=8, **options)
    with xarray.open_dataset("out/data/paths.nc") as whole:
        stored = whole.sel(size=8)
        assert np.array_equal(
            stored.value.sel(quantity="path x(0.5)"), run.quantities["path x(0.5)"]
        )
        assert np.array_equal(stored.log_ratio, run.diagnostics.log_ratio)
        assert stored.s.mean() == pytest.approx(s["mean"]["value"])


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
