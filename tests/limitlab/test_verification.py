"""`verify` for each family, and studies that leave out their sizes."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import limitlab as ll
from tests.own_algorithms import SGD

QUIET = {"rng": 0, "progress": False, "tolerance": 0.05}
PROBLEM = ll.Quadratic([[1.0]], noise_cov=1.0)
GAUSSIAN = ll.ProductTarget("x**2/2")
METHODS = f"import numpy as np\n\n{inspect.getsource(SGD)}"
STUDY = """
tolerance = 0.05
[algorithm]
kind = "methods"
methods = "walk.py:SGD"
over = "step size"
parameters = { pull = 2 }
[limit]
kind = "ou"
mean_reversion = 2
noise_cov = 1
"""


def sgd(x, memory, eta, rng):
    return -x + rng.standard_normal(x.shape), {}


RULE = ll.UpdateRule(sgd, x0=[1.0])


@pytest.mark.parametrize(
    ("algorithm", "twin"),
    [
        (ll.LPSA(PROBLEM, ll.Schedule(eta0=3, alpha=1)), ll.OrnsteinUhlenbeck(0.5, 1)),
        (ll.RWM(GAUSSIAN, ell=1, x0=2.0), ll.rwm_limit(GAUSSIAN, ell=1.5, x0=2.0)),
        *(
            pytest.param(*pair, marks=pytest.mark.slow)
            for pair in (
                (RULE, ll.OrnsteinUhlenbeck(1, 1.5)),
                (ll.Iteration(RULE, ll.Schedule(eta0=1, alpha=0.7)), ll.OrnsteinUhlenbeck(2, 1)),
                (ll.MALA(GAUSSIAN, ell=0.8), ll.mala_limit(GAUSSIAN, ell=0.4)),
                (ll.HMC(GAUSSIAN, ell=1), ll.hmc_limit(GAUSSIAN, ell=1, length=2)),
            )
        ),
    ],
    ids=lambda each: type(each).__name__,
)
def test_the_derived_limit_agrees_and_a_twin_does_not(algorithm, twin):
    assert ll.verify(algorithm, **QUIET).verdict == "agrees"
    assert ll.verify(algorithm, twin, **QUIET).verdict == "disagrees"


def test_it_stops_at_once_where_the_forecast_sees_no_end():
    problem = ll.Quadratic([[2, 0.5], [0.5, 1]], [3, 0], constraints=[[1, 1]], noise_cov=1)
    result = ll.verify(ll.LPSA(problem, ll.Schedule(eta0=1, alpha=0.6, beta=0.48)), **QUIET)
    assert (result.verdict, result.search.stopped_by) == ("approaching", "reach")
    assert result.sizes == (30, 300)


@pytest.mark.slow
def test_first_steps_that_are_unstable_are_passed_over():
    claim = ll.OrnsteinUhlenbeck(60, 1)
    result = ll.verify(SGD(60), claim, over="step size", times=[1], lag=0.01, **QUIET)
    assert result.verdict == "agrees"
    assert result.agrees_from < 1 / 60


@pytest.mark.slow
def test_a_clock_whose_ticks_depend_on_the_size():
    uneven = SGD(1)
    uneven.clock = lambda n, h: n * h * (1 + h / 3)
    result = ll.verify(uneven, ll.OrnsteinUhlenbeck(1, 1), over="step size", **QUIET)
    assert (result.verdict, result.leading.time) == ("agrees", 1)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.zeros(3),), {}, "use check or judge"),
        ((SGD(1), ll.OrnsteinUhlenbeck(1, 1)), {}, "Say what the size"),
        ((SGD(1),), {"over": "step size"}, "State the one that you claim"),
        ((RULE,), {"lag": 1}, "no lag for this algorithm"),
        ((ll.LPSA(PROBLEM, ll.Schedule(eta0=3, alpha=1)),), {"times": [1]}, "has no times"),
        ((RULE,), {"budget": 0}, "budget must be above 0"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ll.InputError, match=message):
        ll.verify(*arguments, **QUIET, **options)


@pytest.mark.slow
def test_a_result_plots_and_saves_itself(tmp_path):
    result = ll.verify(SGD(1), ll.OrnsteinUhlenbeck(1, 1), over="step size", **QUIET)
    assert all(ax.lines for ax in result.plot().axes)
    pyplot.close("all")
    assert result.save(tmp_path, title="walk").is_file()
    loaded = ll.load(tmp_path)["walk"]
    assert (loaded.search, loaded.sizes, loaded.replicas) == (
        result.search,
        result.sizes,
        result.replicas,
    )
    assert (loaded.agrees_from, loaded._seed) == (result.agrees_from, 0)
    assert loaded.plot().axes
    pyplot.close("all")


@pytest.mark.slow
def test_a_study_names_four_methods_and_goes_on_from_its_checkpoints(limitlab):
    Path("walk.py").write_text(METHODS)
    Path("walk.toml").write_text(STUDY)
    assert "--allow-code" in limitlab("run", "walk.toml").stderr
    command = ("run", "walk.toml", "--allow-code", "--out", "out")
    assert limitlab(*command, "--strict").exit_code == 0
    first = json.loads(Path("out/results.json").read_text())["studies"][0]
    assert first["search"]["stopped_by"] == "verdict"
    assert "100% came from checkpoints" in limitlab(*command).stdout
    assert (
        json.loads(Path("out/results.json").read_text())["studies"][0]["checks"] == first["checks"]
    )
    Path("walk.toml").write_text(STUDY.replace("pull = 2", "pull = 1"))
    assert limitlab(*command).exit_code == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget = 5\n" + STUDY + "[ladder]\nsizes = [0.1]", "A budget is for a search"),
        (STUDY + "[ladder]\nreplicas = [10]", "List the sizes too"),
        (STUDY.partition("[limit]")[0], "State yours in a [limit] table"),
    ],
    ids=range(3),
)
def test_a_doubtful_study_is_refused(limitlab, text, message):
    Path("walk.py").write_text(METHODS)
    Path("walk.toml").write_text(text)
    assert message in limitlab("run", "walk.toml", "--allow-code").stderr


def test_the_names_are_imported_only_when_they_are_used():
    code = "import sys, limitlab.cli; print('numpy' in sys.modules, 'verify' in dir(limitlab))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "False",
        "True",
    ]
