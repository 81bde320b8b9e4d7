import numpy as np
import pytest

from limits import JumpDiffusion, solve
from tests.sampling import Z, mean_z

OPTIONS = {"x0": 0, "dt": 0.1, "rng": 0, "compiled": False}


@pytest.mark.parametrize("solver", [None, "euler"])
def test_a_rate_that_is_switched_on_and_off_counts_in_full(solver):
    sde = JumpDiffusion(jump_rate="2.5*(1 + sign(t - 1))*(1 + sign(2 - t))", jump_size=1)
    x = solve(sde, save_at=[1, 2, 3], solver=solver, **OPTIONS).values[..., 0]
    assert not x[:, 0].any()
    assert (x[:, 1] == x[:, 2]).all()
    assert mean_z(x[:, 1], 10) < Z < mean_z(x[:, 1], 9.59)


@pytest.mark.parametrize("solver", ["euler", "heun", "shark", "implicit"])
@pytest.mark.parametrize(
    ("drift", "start"),
    [
        ("(1 + sign(t - 1))/2", 1),
        ("(1 + sign(t**2 - 2))/2", 2**0.5),
        (lambda t, x: np.where(t >= 1.03, 1.0, 0 * x), 1.03),
        (lambda t, x: 0 * x + (1 if t >= 1 else 0), 1),
        (lambda t, x: 0 * x + (1 if t > 1 else 0), 1),
    ],
)
def test_a_drift_starts_when_it_is_switched_on(drift, start, solver):
    run = solve(JumpDiffusion(drift=drift), save_at=[1, 2], solver=solver, replicas=2, **OPTIONS)
    assert run.values[0, :, 0] == pytest.approx([0, 2 - start], abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "x0"), [(1, 0), (0, 0), (0, 0.5)])
def test_a_drift_that_jumps_is_not_taken_for_a_stiff_one(noise, x0):
    sde = JumpDiffusion(drift="-sign(x)", diffusion=noise)
    run = solve(sde, x0=x0, save_at=[1], dt=0.001, replicas=64, rng=0, compiled=False)
    assert np.abs(run.values).mean() < 0.002 + noise


@pytest.mark.parametrize(
    ("rate", "until", "count"),
    [
        ("500*(1 + sign(0.005 - abs(t - 50.3)))", 1000, 10),
        (lambda t, x: np.where(abs(t - 50.3) < 0.005, 1000, 0 * x[:, 0]), 1000, 10),
        ("(1 + sign(sin(2*pi*t)))/2000", 20_000, 10),
    ],
)
@pytest.mark.slow
def test_switches_that_a_scan_would_miss_still_count_in_a_pure_jump_process(rate, until, count):
    sde = JumpDiffusion(jump_rate=rate, jump_size=1)
    x = solve(sde, save_at=[until], replicas=256, x0=0, rng=0).values[:, 0]
    assert mean_z(x, count) < Z < mean_z(x, 0.8 * count)
