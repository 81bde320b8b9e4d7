import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import compare
import limitlab as package
from limitlab.report import drawer
from limitlab.studies import runner
from tests.limitlab.conftest import BRIDGE, QUADRATIC

NASTY = "=../<script>alert(1)</script> $x_1^2$ 5% & #{a}\\ |[b](c)"


def contents(folder):
    return {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and ".limitlab" not in path.parts
    }


@pytest.mark.slow
@pytest.mark.usefixtures("few_particles")
def test_report_redraws_the_same_files_without_simulating(limitlab, monkeypatch):
    Path("a.toml").write_text(QUADRATIC)
    Path("b.toml").write_text(BRIDGE)
    assert limitlab("run", "a.toml", "b.toml", "--out", "out").exit_code == 0
    before = contents("out")
    for path in (*before, Path("a.toml"), Path("b.toml")):
        if path.suffix not in (".nc", ".json"):
            path.unlink()
    monkeypatch.setattr("limitcore.engine.streams.Streams.__init__", None)
    assert limitlab("report", "out").exit_code == 0
    assert contents("out") == before
    assert package.load("out")["a"].to_markdown() == Path("out/tables/a.checks.md").read_text()
    record = json.loads(Path("out/results.json").read_text())
    for damage, message in (
        ({"format": 2}, "Upgrade"),
        ({"studies": [{"name": "../x"}]}, "damaged"),
    ):
        Path("out/results.json").write_text(json.dumps(record | damage))
        assert message in limitlab("report", "out").stderr


@pytest.mark.slow
@pytest.mark.truetype
def test_a_second_process_draws_the_same_files(limitlab, monkeypatch):
    taken, take = [], drawer.Drawer._taken
    monkeypatch.setattr(
        drawer.Drawer, "_taken", lambda *both: taken.append(take(*both)) or taken[-1]
    )
    monkeypatch.setattr(drawer, "_PATIENCE", 60)
    # A process that yields to all others would get no core while other tests run.
    processes = drawer.workers.processes
    monkeypatch.setattr(drawer.workers, "processes", lambda count, **_: processes(count))
    monkeypatch.setattr(runner, "_WORTH_A_PROCESS", 0)
    Path("a.toml").write_text(QUADRATIC)
    assert limitlab("run", "a.toml", "--out", "out", "--threads", "2").exit_code == 0
    assert any(taken)
    shared = contents("out")
    taken.clear()
    assert limitlab("report", "out").exit_code == 0
    assert not any(taken)
    assert contents("out") == shared


@pytest.mark.truetype
def test_users_text_stays_text(tmp_path):
    x = np.random.default_rng(0).normal(1, size=300)
    result = compare.judge({1: x, 2: x}, stats.norm(), name=NASTY, parameter="$n_1")
    wrong = compare.judge(x, stats.norm())
    page = package.save({NASTY: result, "wrong": wrong}, out := tmp_path / "deep" / "out")
    assert all(out in path.parents for path in contents(tmp_path))
    assert all(re.fullmatch(r"[\w.-]+", path.name) for path in contents(out))
    for html in (
        page.read_text(encoding="utf-8"),
        result._repr_html_(),
        result.checks[0]._repr_html_(),
    ):
        assert "<script" not in html
        assert "&lt;script&gt;" in html
    rows = list(csv.DictReader((out / "tables/verdicts.csv").read_text("utf-8-sig").splitlines()))
    assert rows[0]["study"] == rows[0]["check"] == f"'{NASTY}"
    assert float(rows[0]["ks"]) == result.checks[0].rungs[0].ks.value
    line = result.to_latex().splitlines()[4]
    assert not re.search(r"(?<!\\)[$%_#^]", line)
    assert len(re.findall(r"(?<!\\)&", line)) == 4
    line = result.to_markdown().splitlines()[2]
    assert not re.search(r"(?<!\\)[$<_]|]\(", line)
    assert len(re.findall(r"(?<!\\)\|", line)) == 6
    junit = ElementTree.parse(out / "junit.xml").getroot()
    assert junit[0].get("name") == NASTY
    counts = [[suite.get(key) for key in ("tests", "failures", "skipped")] for suite in junit]
    assert counts == [["1", "0", "1"], ["1", "1", "0"]]
