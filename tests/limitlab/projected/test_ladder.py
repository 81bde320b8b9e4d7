"""Ladders that leap, that the forecast chooses, and whose rungs have their own replicas."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray

import limitlab as package
from compare import Tolerance
from discrete.projected.journey import LPSASetup
from limitlab.projected.ladder import choose_sizes
from tests import reference
from tests.limitlab.conftest import METROPOLIS, QUADRATIC

pytestmark = pytest.mark.usefixtures("no_pictures")
FAR = QUADRATIC.replace("[10, 100]", "[100, 1e8]")
RULE = QUADRATIC.replace('"lpsa"', '"rule"\nrule = "heavy-ball"').replace("beta = 0.7", "")
RULE = RULE.replace("constraints = [[1, 1]]", "").replace("eta0 = 3", "eta0 = 1")
CONSTANT = RULE.replace("eta0 = 1\nalpha = 1", "").replace("[10, 100]", "[0.1, 0.05]")
SLOW_RULES = [pytest.param(text, marks=pytest.mark.slow) for text in (CONSTANT, RULE)]


def chosen(plan, tolerance=None):
    setup = LPSASetup(reference.QUADRATIC, plan, np.zeros(3))
    return choose_sizes(setup, 32_768, tolerance or Tolerance(), "auto")


@pytest.mark.slow
def test_a_chosen_ladder_ends_beyond_where_the_limit_holds_or_says_why_not():
    # The mean distance from the bias is 0.058 at 10¹² and 0.035 at 10¹³.
    sizes, note = chosen(reference.schedule(0.8, 0.7, 0.5))
    assert 10**13 <= sizes[-1] <= 10**14
    assert all(words in note for words in ("should agree", "leaps", "of one core"))
    assert chosen(reference.schedule(0.8, 0.7, 0.5), Tolerance(w1=0.04)).sizes[-1] > sizes[-1]
    assert "not agree even at n = 10¹⁵" in chosen(reference.schedule(0.8, 0.9, 0.5)).note
    sizes, note = chosen(reference.schedule(0.8, 0, 0.5))
    assert (sizes[-1] < 10**6, "To agree would take" in note) == (True, True)


@pytest.mark.slow
def test_an_automatic_ladder_agrees_and_tells_its_cost(run):
    text = QUADRATIC.replace("[10, 100]", '"auto"').replace("= 300", "= 4096\ntolerance = 0.06")
    results, printed = run(text, "out")
    assert json.loads(results)["studies"][0]["verdict"] == "agrees"
    assert "The ladder is n = 100;" in printed


@pytest.mark.slow
def test_leapt_rungs_are_stored_with_their_errors_and_come_from_checkpoints(run):
    results, _ = run(FAR, "out")
    assert package.load("out")["study"].leaps.sizes == (10**8,)
    with xarray.open_dataset("out/data/study.nc") as stored:
        assert stored.leapt.values.tolist() == [0, 1]
        assert np.array_equal((stored.error + stored.optimum)[:, 1], stored.state[:, 1])
    again, printed = run(FAR, "out", "--threads", "1")
    assert (again, "100% came from checkpoints" in printed) == (results, True)
    other = FAR.replace("1e8", "2e8")
    assert run(other, "out")[0] == run(other, "fresh")[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", [FAR, METROPOLIS, *SLOW_RULES], ids=["lpsa", "rwm", "constant steps", "falling steps"]
)
@pytest.mark.usefixtures("few_particles")
def test_each_rung_may_have_its_own_replicas(run, text):
    def counts(*options):
        study = json.loads(run(text + "replicas = [200, 100]\n", "out", *options)[0])["studies"][0]
        return [rung["replicas"] for rung in study["checks"][0]["rungs"]]

    assert counts() == [200, 100]
    assert counts("--replicas", "64") == [64, 64]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QUADRATIC.replace("[10, 100]", '"Auto"'), 'a list or "auto"'),
        (METROPOLIS.replace("[4, 8]", '"auto"'), "list the sizes"),
        (QUADRATIC + "replicas = [5]", "one for each size"),
        (QUADRATIC + "replicas = 5", "above the first table"),
        (QUADRATIC + "replicas = [5, 0]", "[ladder] replicas"),
        (QUADRATIC.replace("[10, 100]", '"auto"\nreplicas = [5]'), "List the sizes too"),
        (QUADRATIC.replace("beta", 'method = "jumps"\nbeta'), "leaps"),
        (FAR.replace("1e8", "1e14").replace("beta", 'method = "steps"\nbeta'), "out of reach"),
    ],
    ids=range(8),
)
def test_a_bad_ladder_is_refused_before_any_work(limitlab, text, message):
    Path("study.toml").write_text(text)
    outcome = limitlab("run", "study.toml")
    assert (outcome.exit_code, message in outcome.stderr) == (2, True)
