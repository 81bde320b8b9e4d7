import json
from pathlib import Path

import pytest

from tests.limitlab.conftest import METROPOLIS


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.slow
def test_a_sweep_runs_its_grid(limitlab, run):
    text = METROPOLIS.replace("ell = 1", "ell = [1, 1.5]").replace(
        "start = 2", "start = [2, 'stationary']"
    )
    studies = json.loads(run(text, "out")[0])["studies"]
    assert [[*each["sweep"]["values"].values()] for each in studies] == [
        [ell, start] for ell in (1, 1.5) for start in (2, "stationary")
    ]
    alone = json.loads(run(METROPOLIS.replace("ell = 1", "ell = 1.5"), "alone")[0])["studies"]
    assert studies[2]["checks"] == alone[0]["checks"] != studies[0]["checks"]
    assert len(Path("out/tables/study.sweep.md").read_text(encoding="utf-8").splitlines()) == 6
    assert Path("out/plots/study-map.pdf").is_file()
    for bad, message in (
        ("[1, -1]", "at ell = -1"),
        ("[]", "one or more"),
        ([*range(1, 300)], "limit is"),
    ):
        Path("bad.toml").write_text(METROPOLIS.replace("ell = 1", f"ell = {bad}"))
        assert message in limitlab("run", "bad.toml").stderr


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.slow
def test_two_sweeps_of_one_name_stay_apart_and_a_plan_refuses_one(limitlab):
    for folder, values in (("a", "[100, 200]"), ("b", "[100, 150, 250]")):
        Path(folder).mkdir()
        Path(folder, "s.toml").write_text(METROPOLIS.replace("300", values))
    assert limitlab("run", "a/s.toml", "b/s.toml", "--out", "out").exit_code == 0
    tables = sorted(Path("out/tables").glob("*.sweep.csv"))
    assert [len(path.read_text(encoding="utf-8").splitlines()) for path in tables] == [4, 3]
    assert "is a sweep" in limitlab("plan", "a/s.toml").stderr
