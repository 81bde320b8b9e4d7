import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import stats

import discrete
from limitlab.studies import study
from tests.families import autoregression
from tests.limitlab.conftest import METROPOLIS, QUADRATIC
from tests.limitlab.readers import formats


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


def test_components_are_paired_by_their_labels(limitlab):
    a, b = np.random.default_rng(0).normal([0, 5], 1, (2, 2000, 2))
    pandas.DataFrame(a, columns=["t[north]", "t[south]"]).to_csv("a.csv")
    pandas.DataFrame(b[:, ::-1], columns=["u[south]", "u[north]"]).to_csv("b.csv")
    pandas.DataFrame(b, columns=["t[east]", "t[west]"]).to_csv("c.csv")
    assert judged(limitlab, "a.csv", "--against", "b.csv", "--tolerance=0.1")["verdict"] == "agrees"
    assert "other labels" in limitlab("compare", "a.csv", "--against", "c.csv").stderr
    named = limitlab("compare", "a.csv", "--against", "b.csv", "--other-var", "nope")
    assert "no variable 'nope'" in named.stderr


def test_the_result_says_what_was_read(limitlab):
    Path("a.csv").write_text(formats.stan(formats.THETA[0], saved="1", warm=5))
    Path("b.nc").write_bytes(formats.arviz(formats.THETA))
    found = judged(limitlab, "a.csv", "--against", "b.nc")
    assert found["files"] == [
        {"file": "a.csv", "rows": 12, "chains": 1, "left_out": {"rows of warm-up": 5}}
    ]
    assert "b.nc, group 'posterior': read 24 rows, in 2 chains." in found["notes"]


@pytest.mark.parametrize(
    ("arguments", "groups"),
    [
        ("a.nc --against b.nc --group prior", ("prior", "posterior")),
        ("a.nc --against b.nc --other-group prior", ("posterior", "prior")),
        ("a.nc --against b.nc --group posterior --group prior", ("posterior", "prior")),
        ("a.npy --against b.nc --group prior", ("posterior", "prior")),
    ],
)
def test_a_group_of_either_file(limitlab, arguments, groups):
    for name in ("a.nc", "b.nc"):
        Path(name).write_bytes(formats.arviz(formats.THETA))
    np.save("a", formats.THETA)
    found, means = judged(limitlab, *arguments.split()), {"prior": 9, "posterior": 0}
    assert found["mean"] == pytest.approx(means[groups[0]], abs=0.5)
    assert found["vector"]["bures"] == pytest.approx(9 * 2**0.5)


def test_a_doubt_about_the_other_file_names_its_option(limitlab):
    np.save("x", [1.0, 2.0, 4.0])
    Path("y.txt").write_text("1,25\n3,75\n2,5\n")
    assert '--other-decimal ","' in limitlab("compare", "x.npy", "--against", "y.txt").stderr
    found = judged(limitlab, "x.npy", "--against", "y.txt", "--other-decimal", ",")
    assert found["other_files"][0]["rows"] == 3


def test_a_role_serves_whichever_file_has_its_column(limitlab):
    np.save("x", [1.0, 2.0, 4.0])
    Path("y.csv").write_text("y,weight\n1.5,0\n2.5,1\n3.5,3\n")
    asked = ("x.npy", "--against", "y.csv")
    assert '--weights "weight"' in limitlab("compare", *asked).stderr
    assert (
        "no variable 'wait'"
        in limitlab("compare", *asked, "--chain=wait", "--ignore=weight").stderr
    )
    weighted = judged(limitlab, *asked, "--weights", "weight")
    plain = judged(limitlab, *asked, "--ignore", "weight")
    assert (weighted["ks"]["value"], plain["ks"]["value"]) == pytest.approx((2 / 3, 1 / 3))
