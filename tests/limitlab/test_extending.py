"""A sampler, and a whole family, that live in this file and nowhere in the source."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from compare import registry as pairings
from compare.paths import pairing as paths
from compare.verdicts.ladder import Ladder
from limitcore import Run
from limitcore.metropolis.proposals import RWM, Proposal
from limitcore.run import InitialCondition, Setup, recorded
from limitlab import registry
from limitlab.family import Family
from limitlab.metropolis.planner import plan
from limitlab.metropolis.tables import SamplerTable
from limitlab.schema.base import AlgorithmTable, ProblemTable
from limitlab.studies import resumption, study
from limits import OrnsteinUhlenbeck
from tests.limitcore.metropolis.test_proposals import ProposalContract
from tests.limitlab.conftest import METROPOLIS
from tests.limitlab.test_families import FamilyContract, sized


class UniformWalk(Proposal):
    """A random walk with uniform steps. Only their variance enters the limit, so it is RWM's."""

    name, power, expected_rate, symmetric = "Uniform walk", 1.0, 0.5, True

    def draw(self, energy, streams, x, size):
        return x + size * 12**0.5 * (streams.uniforms(x.shape[1]) - 0.5)

    def coefficients(self, target, ell, a, b):
        return RWM.coefficients(target, ell, a, b)

    def log_ratio(self, target, ell, a, b):
        return RWM.log_ratio(target, ell, a, b)


class UniformWalkTable(SamplerTable):
    proposal = UniformWalk()


@dataclass(frozen=True)
class Urn:
    """Ehrenfest's: N balls in two urns, and at each step a random one changes its urn."""

    excess: float


class UrnTable(ProblemTable):
    model = Urn

    excess: float


class UrnSetup(Setup):
    over, expected_rate = "dimension", 0.5

    def __init__(self, urn):
        self.urn = urn

    @property
    def start(self):
        return InitialCondition(0.0, np.array([self.urn.excess]))

    def __str__(self):
        return "Ehrenfest's urn"


@dataclass(frozen=True)
class UrnLimit:
    """(2K − N)/√N at step k = tN tends to dX = −2X dt + 2 dW."""

    process = OrnsteinUhlenbeck(2.0, 4.0)


class EhrenfestTable(AlgorithmTable):
    problems = ("urn",)

    def ladder(self, model, table, replicas):
        return Ladder.of([int(n) for n in table.sizes], "dimension")

    def limit(self, model, seed):
        return UrnLimit()

    def run(self, model, table, replicas, seed, threads=None, client=None, progress=None):
        runs, rng = [], np.random.default_rng(seed)
        for n in map(int, table.sizes):
            balls, saved = np.full(replicas, round((n + model.excess * n**0.5) / 2)), []
            for steps in np.diff(np.rint(np.multiply(table.times, n)), prepend=0):
                for _ in range(int(steps)):
                    balls = balls + np.where(rng.random(replicas) < balls / n, -1, 1)
                saved.append((2 * balls - n) / n**0.5)
            run = Run(np.transpose(saved), table.times, size=n)
            runs.append(recorded(**vars(run) | {"setup": UrnSetup(model), "seed": seed}))
            if progress:
                progress(len(runs) / len(table.sizes))
        return runs


def pair_urn(request):
    return paths.pair(replace(request, limit=request.limit.process))


@pytest.fixture(autouse=True)
def registered(own_registry, monkeypatch):
    monkeypatch.setitem(pairings.PAIRINGS, UrnLimit, pair_urn)
    registry.register(Family(algorithms={"uniform-walk": UniformWalkTable}, plan=plan))
    registry.register(Family(algorithms={"ehrenfest": EhrenfestTable}, problems={"urn": UrnTable}))


class TestUniformWalk(ProposalContract):
    proposal = UniformWalk()


class TestUniformWalkStudy(FamilyContract):
    right = sized(METROPOLIS, [8, 32, 128]).replace('"rwm"', '"uniform-walk"')
    wrong = '[limit]\nkind = "rwm"\nell = 2.0'


class TestEhrenfest(FamilyContract):
    right = """replicas = 10000
tolerance = 0.05

[problem]
kind = "urn"
excess = 2.0

[algorithm]
kind = "ehrenfest"

[ladder]
sizes = [16, 256, 4096]
times = [0.25, 0.5]
"""
    wrong = '[limit]\nkind = "ou"\nmean_reversion = 1\nnoise_cov = 2'


def test_checkpoints_do_not_outlive_a_change_to_a_registered_samplers_code(tmp_path, monkeypatch):
    (path := tmp_path / "study.toml").write_text(TestUniformWalkStudy.right)
    loaded = study.load(path, {})
    first = resumption.identity(loaded)
    assert resumption.identity(loaded) == first
    (edited := tmp_path / "edited.py").write_text("# Another sampler.")
    monkeypatch.setitem(globals(), "__file__", str(edited))
    assert resumption.identity(loaded) != first
    monkeypatch.delitem(globals(), "__file__")
    assert resumption.identity(loaded) != resumption.identity(loaded)
