import json
from pathlib import Path

import numpy as np
import pytest
import xarray

import compare
import discrete
from limitcore import InputError
from limitlab.studies import catalogue, study
from tests.limitlab.conftest import BRIDGE
from tests.reference import GAUSSIAN, TRANSITION, chains

FOUR = ("rwm-stationary", "rwm-double-well", "rwm-bridge-stationary", "rwm-bridge")


@pytest.mark.parametrize("name", FOUR)
def test_each_limit_has_a_study_and_a_twin_that_differs_in_its_claim(name):
    right, twin = (study.load(catalogue.builtin()[n], {}) for n in (name, f"wrong-{name}"))
    for table in ("problem", "algorithm"):
        assert right.settings[table] == twin.settings[table]
    assert (right.warnings, twin.warnings) == ([], [])
    assert not np.allclose(right.limit.coefficients(0)[:2], twin.limit.coefficients(0)[:2], 0.1)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_study_states_the_mean_field_limit_as_an_equation(tmp_path):
    text = catalogue.builtin()["own-equation"].read_text(encoding="utf-8")
    head, marker, jumps = text.partition("# [[limit.jumps]]")
    runs = chains(GAUSSIAN, 2.0, 0, times=(1.0, 2.0), sizes=(16, 64, 256))
    for more, verdict in (("", "agrees"), ((marker + jumps).replace("# ", ""), "disagrees")):
        (path := tmp_path / "own.toml").write_text(head + more, encoding="utf-8")
        assert compare.check(runs, study.load(path, {}).limit).verdict == verdict
    path.write_text(head + "[[limit.jumps]]\nrate = 1\nsise = 1", encoding="utf-8")
    with pytest.raises(
        InputError, match=r"number 1 has the unknown key 'sise'\. Did you mean 'size'"
    ):
        study.load(path, {})


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["hmc-stationary", "barker-stationary", "mala-cold", "mala-stalled", "rwm-scales"]
)
def test_a_further_samplers_study_holds_and_its_twin_disagrees_on_the_same_runs(name):
    right, twin = (study.load(catalogue.builtin()[n], {}) for n in (name, f"wrong-{name}"))
    for table in ("problem", "algorithm", "ladder"):
        assert right.settings[table] == twin.settings[table]
    runs = right.algorithm.run(right.model, right.ladder, right.replicas, right.seed)
    result = right.check(runs)
    assert result.verdict == "agrees" or (result.verdict, result.forecast.matches) == (
        "approaching",
        True,
    )
    assert twin.check(runs).verdict == "disagrees"
