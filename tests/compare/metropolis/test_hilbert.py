import numpy as np
import pytest

import compare
import discrete
import limits
from limitcore import Run
from tests.compare.outcomes import named
from tests.reference import LINEAR_BRIDGE, TRANSITION, chains

WATCHED = {"points": [0.25], "functionals": {"side": lambda path: np.tanh(path).mean(axis=1)}}


QUICK = {"sizes": (4, 16, 64), "replicas": 8192}


@pytest.mark.parametrize(
    ("x0", "wrong"),
    [
        ("line", {"coefficients": (0.4795, 0.959)}),
        pytest.param("stationary", {"ell": 2**0.5}, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_transition_paths_agree_and_a_wrong_twin_does_not(x0, wrong):
    runs = chains(TRANSITION, x0, 0, times=[0.5], sizes=(8, 32, 128), replicas=2**14, **WATCHED)
    right, twin = (
        compare.check(
            runs, limits.rwm_limit(TRANSITION, x0=x0, particles=2**15, **pace), tolerance=t
        )
        for pace, t in (({"ell": 1}, 0.035), (wrong, 0.02))
    )
    assert (right.verdict, twin.verdict) == ("agrees", "disagrees")
    assert {"mode 3", "path x(0.25)", "side", "mean of S"} < named(right, "agrees")


@pytest.mark.slow
@pytest.mark.parametrize(("x0", "dim"), [("line", 32), ("sin(pi*t)", 512)])
def test_reference_sizes_at_which_mode_1_is_within_0_0125(x0, dim):
    # The reference is one measurement too, so its bound is taken as one on the interval's low end.
    values = discrete.rwm(LINEAR_BRIDGE, ell=1, dim=dim, x0=x0, save_at=[1], replicas=8192, rng=0)
    law = limits.rwm_limit(LINEAR_BRIDGE, ell=1, x0=x0, particles=2**15).law(1)
    assert compare.ks(values.values[:, 0, 0], law).confidence_interval().low < 0.0125
    early = discrete.rwm(LINEAR_BRIDGE, ell=1, dim=2, x0=x0, save_at=[1], replicas=8192, rng=0)
    assert compare.ks(early.values[:, 0, 0], law).confidence_interval().low > 0.0125


@pytest.mark.slow
def test_a_ladder_on_which_psi_still_sways_the_chain_is_not_called_wrong():
    runs = chains(LINEAR_BRIDGE, "8*sin(pi*t)", 0, **QUICK)
    limit = limits.rwm_limit(LINEAR_BRIDGE, ell=1, x0="8*sin(pi*t)", particles=2**14)
    for ladder in (runs, [Run(run.values, run.times, size=run.size) for run in runs]):
        result = compare.check(ladder, limit)
        assert result.verdict in ("approaching", "inconclusive")
        assert "still sway each acceptance" in result.summary
