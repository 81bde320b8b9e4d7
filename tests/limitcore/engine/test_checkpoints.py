import numpy as np
import pytest

import discrete
from limitcore import Schedule
from limitcore.engine import checkpoints, walk
from limitcore.projected import datasets
from tests.limitcore.engine.test_executor import SIMULATIONS
from tests.tiers import quick_only

WIDE = datasets.synthetic(1, 1, clients=3, features=9, classes=3, rows=20)


SKIP = Schedule(eta0=0.5, alpha=0.8, beta=0.3, variant="proxskip")


RESUMABLE = {name: run for name, run in SIMULATIONS.items() if name != "exact"} | {
    "wide": lambda **options: discrete.lpsa(WIDE, SKIP, save_at=[7, 33], **options)
}


class Stop(Exception):
    pass


@pytest.mark.parametrize("kind", quick_only(RESUMABLE, *SIMULATIONS))
def test_a_run_goes_on_from_the_middle_of_a_rung(kind, tmp_path, monkeypatch):
    simulate = RESUMABLE[kind]
    whole = simulate(replicas=100, rng=3)
    monkeypatch.setattr(walk, "_LONGEST_CHUNK", 3)
    for stop, threads in ((0.2, 1), (0.7, 2)):

        def interrupt(share, stop=stop):
            if share > stop:
                raise Stop

        with checkpoints.kept_in(tmp_path, 1e-9), pytest.raises(Stop):
            simulate(replicas=100, rng=3, threads=threads, progress=interrupt)
    with checkpoints.kept_in(tmp_path, 1e-9) as kept:
        resumed = simulate(replicas=100, rng=3, threads=3)
    assert 0.45 < kept.reused / kept.work < 1
    for name in ("values", "earlier", "projections", "acceptance"):
        np.testing.assert_array_equal(getattr(resumed, name), getattr(whole, name))
