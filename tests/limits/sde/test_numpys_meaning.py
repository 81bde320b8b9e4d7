"""A compiled coefficient has the ties, the names and the mean field that the user wrote."""

import numpy as np
import pytest
from scipy import stats

from limitcore import InputError
from limits import JumpDiffusion, solve
from limits.sde.stepping import running
from tests.tiers import quick_only

RATES = {
    "a quotient": (lambda t, x: 50.0 * (x / 10 <= 0.3), 4),
    "a power": (lambda t, x: 50.0 * (2**x < 8), 3),
    "a logarithm": (lambda t, x: 50.0 * (np.floor(np.log10(x)) < 1), 10),
    "a formula": ("25 * (1 - sign(x/k - 0.3)) * (1 - sign(x - 8.5))", 4),
    "a formula's power": ("50 * sign(8 - 2**x)**2", 3),
}


@pytest.mark.parametrize("name", quick_only(RATES, "a quotient", "a formula"))
def test_a_rate_switches_off_where_numpy_says(name):
    rate, end = RATES[name]
    counting = JumpDiffusion(jump_rate=rate, jump_size=1, parameters={"k": 10})
    assert set(solve(counting, x0=1, save_at=[5], replicas=64, rng=0).values.flat) == {end}


def mean_field(t, x):
    return np.where((t > 1) & (t < 1.8), 5, 0) * (x.mean(axis=0) - x)


@pytest.mark.parametrize("drift", [mean_field, lambda t, x: mean_field(t, np.array(x, float))])
def test_a_mean_field_that_is_idle_at_first_is_kept(drift, monkeypatch):
    monkeypatch.setattr(running, "_WORTH_TRACING", 0)
    run = solve(
        JumpDiffusion(drift=drift),
        x0=stats.norm(),
        save_at=[2],
        dt=0.002,
        rng=0,
        threads=2,
        replicas=2048,
    )
    assert run.values.std() == pytest.approx(np.exp(-4), rel=0.08)  # 5 standard errors.


@pytest.mark.slow
def test_a_kernel_is_held_against_its_callable_where_the_run_went(monkeypatch):
    def drift(t, x):
        return 1000.0 + (x > 900) * (0.0 if isinstance(x, np.ndarray) else 500.0) + 1e-9 * np.sin(x)

    monkeypatch.setattr(running, "_WORTH_TRACING", 0)
    run = solve(JumpDiffusion(drift=drift), x0=0, save_at=[2], dt=0.1, replicas=32)
    assert run.values == pytest.approx(2000)


@pytest.mark.parametrize("name", ["µ", "ϵ", "ϕ", "ℓ", "μ"])
def test_a_parameter_may_have_a_name_that_python_spells_otherwise(name):
    run = solve(JumpDiffusion(drift=name, parameters={name: 0.5}), x0=0, save_at=[2], replicas=1)
    assert run.values.item() == pytest.approx(1.0)


@pytest.mark.parametrize(("names", "words"), [("ℓl", "cannot tell"), ("ℯ", "cannot be called")])
def test_names_that_python_would_confuse_are_refused(names, words):
    with pytest.raises(InputError, match=words):
        JumpDiffusion(drift="-x", parameters=dict.fromkeys(names, 1.0))
