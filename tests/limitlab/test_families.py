"""What every algorithm of the command must satisfy. A new one subclasses `FamilyContract`."""

import json
import re

import numpy as np
import pytest

import limitlab as package
from compare.pairing import Request
from compare.registry import pair
from limitcore.run import SIZE_SYMBOLS
from limitlab import registry
from limitlab.family import Family
from limitlab.studies import study
from tests.limitlab.conftest import METROPOLIS, QUADRATIC


class FamilyContract:
    """Set these in a subclass whose name starts with Test."""

    right = None
    """A study that agrees with its derived limit, in a few seconds."""
    wrong = None
    """A [limit] table with which the same study disagrees."""

    @pytest.fixture
    def path(self, tmp_path):
        (path := tmp_path / "study.toml").write_text(self.right, encoding="utf-8")
        return path

    def runs(self, loaded, seed=0, **where):
        return loaded.algorithm.run(loaded.model, loaded.ladder, 70, seed, **where)

    def test_runs_depend_on_the_seed_alone(self, path):
        loaded, shares = study.load(path, {}), []
        one, two = (
            self.runs(loaded, threads=1, progress=shares.append),
            self.runs(loaded, threads=2),
        )
        for run, same, other in zip(one, two, self.runs(loaded, seed=1), strict=True):
            assert run.values.shape[:2] == (70, len(run.times))
            np.testing.assert_array_equal(run.values, same.values)
            assert not np.array_equal(run.values, other.values)
        assert shares == sorted(shares)
        assert shares[-1] == pytest.approx(1)

    def test_the_runs_know_the_ladder_that_the_study_declares(self, path):
        loaded = study.load(path, {})
        runs = self.runs(loaded)
        declared = loaded.algorithm.ladder(loaded.model, loaded.ladder, 70)
        assert pair(Request(runs, loaded.limit)).ladder == declared
        assert runs[0].setup.over == declared.over in SIZE_SYMBOLS
        assert "object at" not in repr(runs[0])

    def test_comparisons_are_plain_values_that_cover_the_dynamics(self, path):
        loaded = study.load(path, {})
        pairing = pair(Request(self.runs(loaded), loaded.limit))
        first, again = pairing.compare(), pairing.compare()
        names = [each.name for each in first.comparisons]
        assert names == [each.name for each in again.comparisons]
        assert first.notes() == again.notes()
        assert len(set(names)) == len(names)
        assert {"marginal", "dynamics"} <= {each.kind for each in first.comparisons}
        for each in first.comparisons:
            assert len(each.samples) == len(each.laws) == len(pairing.ladder.sizes)

    @pytest.mark.slow
    def test_the_right_limit_agrees_and_is_reported_and_stored(self, path, limitlab):
        assert limitlab("run", path.name, "--out", "out", "--strict").exit_code == 0
        (result,) = package.load("out").values()
        page = (path.parent / "out/report.html").read_text(encoding="utf-8")
        assert result.verdict == "agrees"
        assert not result.marginals_only
        assert re.search(r'<h2>[^<]*<span class="verdict agrees">', page)
        assert page.count("<img") >= 4

    @pytest.mark.slow
    @pytest.mark.usefixtures("no_pictures")
    def test_a_wrong_limit_disagrees(self, path, limitlab):
        path.write_text(self.right + self.wrong, encoding="utf-8")
        assert limitlab("run", path.name, "--out", "out").exit_code == 1
        assert package.load("out")["study"].verdict == "disagrees"

    def test_a_misspelt_key_is_refused(self, path, limitlab):
        path.write_text(self.right.replace("[algorithm]", "[algorithm]\nspeed = 1"))
        outcome = limitlab("run", path.name)
        assert (outcome.exit_code, "unknown key 'speed'" in outcome.stderr) == (2, True)

    @pytest.mark.slow
    def test_it_has_a_plan_with_a_figure_or_says_that_it_has_none(self, path, limitlab):
        outcome = limitlab("plan", path.name, "--json", "--out", "out")
        if study.outline(path)[0].plan is None:
            assert (outcome.exit_code, "There is no plan" in outcome.stderr) == (2, True)
        else:
            assert json.loads(outcome.stdout)["format"] == 1
            assert len(list(path.parent.glob("out/plots/*.png"))) == 1


def sized(text, sizes):
    """With a wide tolerance, and the replicas with which a right limit is nearly sure to agree."""
    text = text.replace("replicas = 300", "replicas = 8192\ntolerance = 0.05")
    return re.sub(r"sizes = .*", f"sizes = {sizes}", text)


class TestLPSA(FamilyContract):
    right = sized(QUADRATIC, [30, 300, 3000]).replace("beta = 0.7", "beta = 0")
    wrong = '[limit]\nkind = "law"\nlaw = "norm(0, 2)"'


class TestRWM(FamilyContract):
    right = sized(METROPOLIS, [16, 64, 256])
    wrong = '[limit]\nkind = "rwm"\nell = 2.0'


class TestMALA(FamilyContract):
    right = sized(METROPOLIS, [27, 216, 1000]).replace("rwm", "mala")
    right = right.replace("start = 2", 'start = "stationary"')
    # Too fast a limit. One that is too slow is excused while a proposal is wider than its steps.
    wrong = '[limit]\nkind = "rwm"\ndrift = 3.0\nsquared_diffusion = 6.0'


@pytest.mark.slow
class TestHMC(FamilyContract):
    right = sized(METROPOLIS, [16, 81, 256]).replace("rwm", "hmc")
    right = re.sub(r"times = .*", "times = [1, 2]", right)
    right = right.replace("start = 2", 'start = "stationary"')
    wrong = '[limit]\nkind = "sampler"\nlength = 2.0'


@pytest.mark.slow
class TestBarker(FamilyContract):
    right = TestMALA.right.replace("mala", "barker").replace("ell = 1", "ell = 0.3")
    wrong = '[limit]\nkind = "sampler"\nalgorithm = "mala"'


class TestRule(FamilyContract):
    right = """replicas = 8192
tolerance = 0.05
problem = { kind = "quadratic", hessian = [[2]], noise_cov = [[1]] }
[algorithm]
kind = "rule"
rule = "heavy-ball"
parameters = { momentum = 0.5 }
[ladder]
sizes = [0.1, 0.01, 0.001]
"""
    wrong = '[limit]\nkind = "rule"\njacobian = [[-2]]'


class TestPopulation(FamilyContract):
    right = """replicas = 8192
tolerance = 0.05
[problem]
kind = "population"
start = { S = 0.9, I = 0.1 }
parameters = { beta = 2 }
transitions = [
    { change = { S = -1, I = 1 }, rate = "beta * S * I" },
    { change = { I = -1 }, rate = "I" },
]
[algorithm]
kind = "gillespie"
[ladder]
sizes = [30, 300, 3000]
times = [1]
"""
    wrong = '[limit]\nkind = "population"\nparameters = { beta = 2.1 }'


def test_no_algorithm_is_left_out():
    texts = "".join(suite.right for suite in FamilyContract.__subclasses__())
    # Four methods have no derived limit, and test_verification.py has their studies.
    assert set(registry.ALGORITHMS) - {"methods"} <= set(
        re.findall(r'\[algorithm\]\nkind = "(.*)"', texts)
    )


def test_a_kind_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="Another family has the kind 'rwm'"):
        registry.register(Family(algorithms={"rwm": registry.ALGORITHMS["mala"]}))
    assert registry.ALGORITHMS["rwm"] is not registry.ALGORITHMS["mala"]
