from functools import partial

import numpy as np
import pytest

import discrete
from limitcore import Schedule
from limitcore.engine import checkpoints, tiles, walk
from limitcore.projected import datasets
from tests.limitcore.engine.test_compiler import flipped
from tests.limitcore.engine.test_executor import SIMULATIONS
from tests.tiers import quick_only

WIDE = datasets.synthetic(1, 1, clients=3, features=9, classes=3, rows=20)


SKIP = Schedule(eta0=0.5, alpha=0.8, beta=0.3, variant="proxskip")


RESUMABLE = {name: run for name, run in SIMULATIONS.items() if name != "exact"} | {
    "wide": lambda **options: discrete.lpsa(WIDE, SKIP, save_at=[7, 33], **options)
}


class Stop(Exception):
    pass


@pytest.mark.parametrize("kind", quick_only(RESUMABLE, "quadratic", "leaps", "rwm"))
def test_a_run_goes_on_from_the_middle_of_a_rung(kind, tmp_path, monkeypatch):
    simulate = RESUMABLE[kind]
    whole = simulate(replicas=100, rng=3)
    monkeypatch.setattr(walk, "LONGEST_CHUNK", 3)
    for stop, threads in ((0.2, 1), (0.7, 2)):
        with checkpoints.kept_in(tmp_path, 1e-9), pytest.raises(Stop):
            simulate(replicas=100, rng=3, threads=threads, progress=stop_at(stop))
    with checkpoints.kept_in(tmp_path, 1e-9) as kept:
        resumed = simulate(replicas=100, rng=3, threads=3)
    assert 0.45 < kept.reused / kept.work < 1
    for name in ("values", "earlier", "projections", "acceptance"):
        np.testing.assert_array_equal(getattr(resumed, name), getattr(whole, name))


def stop_at(limit):
    def interrupt(share):
        if share > limit:
            raise Stop

    return interrupt


def test_flipped_bits_cost_time_and_nothing_else(tmp_path, monkeypatch):
    simulate, rng = partial(SIMULATIONS["quadratic"], replicas=32, rng=3), np.random.default_rng(0)
    whole = simulate().values
    monkeypatch.setattr(walk, "LONGEST_CHUNK", 9)
    with checkpoints.kept_in(tmp_path, 1e-9), pytest.raises(Stop):
        simulate(progress=stop_at(0.5))
    (path,) = tmp_path.rglob("*.npz")
    sound = path.read_bytes()
    for data in (sound, *(flipped(sound, rng) for _ in range(60))):
        path.write_bytes(data)
        with checkpoints.kept_in(tmp_path, 1e9) as kept:
            np.testing.assert_array_equal(simulate().values, whole)
        assert bool(kept.reused) == (data is sound)


@pytest.mark.slow
def test_a_large_regression_goes_on_with_other_vectors(tmp_path, monkeypatch):
    """Its 10 features are padded to 12 or to 16."""
    simulate = partial(RESUMABLE["wide"], replicas=5, rng=3, threads=1)
    whole = simulate().values
    monkeypatch.setattr(walk, "LONGEST_CHUNK", 3)
    monkeypatch.setattr(tiles, "_vector_length", lambda: 8)
    with checkpoints.kept_in(tmp_path, 1e-9), pytest.raises(Stop):
        simulate(progress=stop_at(0.3))
    monkeypatch.setattr(tiles, "_vector_length", lambda: 4)
    with checkpoints.kept_in(tmp_path, 1e-9) as kept:
        np.testing.assert_allclose(simulate().values, whole, rtol=1e-9, atol=1e-12)
    assert 0.2 < kept.reused / kept.work < 0.5
