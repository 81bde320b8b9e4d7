import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from scipy import stats

import compare
import discrete
import limitlab as package
from limitlab.studies import study
from tests.families import autoregression
from tests.limitlab.conftest import BRIDGE, METROPOLIS, QUADRATIC
from tests.limitlab.readers import formats

NASTY = "=../<script>alert(1)</script> $x_1^2$ 5% & #{a}\\ |[b](c)"


def judged(limitlab, *arguments):
    outcome = limitlab("compare", *arguments, "--json")
    assert outcome.exit_code < 2, outcome.stderr
    found = json.loads(outcome.stdout)
    assert outcome.exit_code == (found["verdict"] == "disagrees")
    return found


def test_against_a_law(limitlab):
    np.save("x.npy", x := np.random.default_rng(0).beta(3, 9, 40_000))
    found = judged(limitlab, "x.npy", "--against", "beta(3, 9)")
    assert (found["verdict"], found["draws"]) == ("agrees", 40_000)
    assert found["mean"] == pytest.approx(x.mean())
    assert found["ks"]["value"] == pytest.approx(stats.kstest(x, stats.beta(3, 9).cdf).statistic)
    assert judged(limitlab, "x.npy", "--against", "beta(3, 8)")["verdict"] == "disagrees"
    np.save("sorted.npy", np.sort(x))
    assert "--independent" in limitlab("compare", "sorted.npy", "--against", "beta(3, 9)").stdout
    assert (
        judged(limitlab, "sorted.npy", "--against", "beta(3, 9)", "--independent")["verdict"]
        == "agrees"
    )


def test_a_slow_chain_does_not_disagree(limitlab):
    np.savetxt("x.txt", autoregression(0.998, 10_000, np.random.default_rng(0)))
    asked = ("x.txt", "--against", "norm(0, 1)")
    assert judged(limitlab, *asked)["verdict"] == "inconclusive"
    assert judged(limitlab, *asked, "--independent")["verdict"] == "disagrees"
    assert limitlab("compare", *asked, "--strict").exit_code == 1


def test_a_size_column_makes_a_ladder(limitlab):
    rng, sizes = np.random.default_rng(0), np.tile([1, 10, 100], 5000)
    table = {"size": sizes, "h": 1 / sizes, "x": rng.normal(3 / sizes**0.5)}
    pandas.DataFrame(table).to_csv("x.csv")
    asked = ("x.csv", "--var", "x", "--against", "norm(0, 1)")
    for more, order in (((), [1, 10, 100]), (("--size", "h", "--toward-zero"), [1, 0.1, 0.01])):
        found = judged(limitlab, *asked, *more)
        assert found["verdict"] == "approaching"
        assert [rung["size"] for rung in found["checks"][0]["rungs"]] == order


def test_against_a_file_sees_a_wrong_correlation(limitlab):
    rng = np.random.default_rng(0)
    for name, r in (("a", 0.8), ("same", 0.8), ("other", 0)):
        np.save(name, rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 1000))
    same, other = (judged(limitlab, "a.npy", "--against", f"{n}.npy") for n in ("same", "other"))
    assert (same["verdict"], other["verdict"]) == ("inconclusive", "disagrees")
    assert {each["verdict"] for each in other["variables"]} == {"inconclusive"}
    assert other["vector"]["bures"] == pytest.approx(np.hypot(1.8**0.5 - 1, 1 - 0.2**0.5), abs=0.1)
    Path("stan.csv").write_text(formats.stan(formats.THETA[0]))
    np.savez("b", theta=formats.THETA)
    mixed = limitlab("compare", "stan.csv", "--var", "theta[1]", "--against", "b.npz")
    assert mixed.exit_code == 2
    assert "from 0 and the other from 1" in mixed.stderr


def test_against_a_studys_limit(limitlab):
    Path("walk.toml").write_text(METROPOLIS)
    walk = study.load(Path("walk.toml"), {})
    np.save("z", z := walk.limit.law(1).rvs(30_000, 0))
    np.save("off", z + 0.2)
    assert judged(limitlab, "z.npy", "--against", "walk.toml")["verdict"] == "agrees"
    assert (
        judged(limitlab, "z.npy", "--against", "walk.toml", "--time", "3")["verdict"] == "disagrees"
    )
    asked = ("off.npy", "z.npy", "--sizes", "8,64", "--against", "walk.toml")
    assert judged(limitlab, *asked)["checks"][0]["agrees_from"] == 64
    Path("sgd.toml").write_text(QUADRATIC.replace("0.7", "0"))
    sgd, steps = study.load(Path("sgd.toml"), {}), [30, 300, 3000]
    x = discrete.lpsa(sgd.model, sgd.algorithm.schedule, save_at=steps, replicas=3000, rng=0).values
    for shift, verdict in (([0, 0], "agrees"), ([0.1, -0.1], "disagrees")):
        table = pandas.DataFrame((x + shift).reshape(-1, 2), columns=["x[0]", "x[1]"])
        table.assign(n=np.tile(steps, 3000)).to_csv("x.csv")
        assert (
            judged(limitlab, "x.csv", "--against", "sgd.toml", "--tolerance", "0.07")["verdict"]
            == verdict
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.csv", "--against", "norm(0, 1)"), "Cannot read"),
        (("x.npy", "--against", "normal(0, 1)"), "Did you mean"),
        (("x.npy", "--against", "norm"), "neither a file"),
        (("x.npy", "x.npy", "--against", "norm()"), "named twice"),
        (("x.npy", "--against", "norm()", "--sizes", "1,2"), "one number for each file"),
        (("x.npy", "--against", "norm()", "--discard", "9"), "leaves no draws"),
    ],
)
def test_bad_input_exits_with_2(limitlab, arguments, message):
    np.save("x", [1.0, 2.0])
    outcome = limitlab("compare", *arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def contents(folder):
    return {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and ".limitlab" not in path.parts
    }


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
    assert [junit.get(key) for key in ("tests", "failures", "skipped")] == ["2", "1", "1"]


def test_components_are_paired_by_their_labels(limitlab):
    a, b = np.random.default_rng(0).normal([0, 5], 1, (2, 2000, 2))
    pandas.DataFrame(a, columns=["t[north]", "t[south]"]).to_csv("a.csv")
    pandas.DataFrame(b[:, ::-1], columns=["u[south]", "u[north]"]).to_csv("b.csv")
    pandas.DataFrame(b, columns=["t[east]", "t[west]"]).to_csv("c.csv")
    assert judged(limitlab, "a.csv", "--against", "b.csv", "--tolerance=0.1")["verdict"] == "agrees"
    assert "other labels" in limitlab("compare", "a.csv", "--against", "c.csv").stderr
    named = limitlab("compare", "a.csv", "--against", "b.csv", "--other-var", "nope")
    assert "no variable 'nope'" in named.stderr
