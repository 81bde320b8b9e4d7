import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from limitcore.engine.streams import Source
from limits import Jump, JumpDiffusion
from limits.sde.integration import Integration
from limits.sde.stepping import running
from limits.sde.stepping.compiled import Program

NOISE = np.random.default_rng(0)


def begun(sde, dim=2):
    return Integration.of(sde, np.linspace(0, 1, 40 * dim).reshape(40, dim), np.ones(1))


@pytest.mark.parametrize(
    ("drift", "read"),
    [
        (lambda t, x: np.sin(t) - x @ [[1, 2], [0, 1]], True),
        (lambda t, x: np.where(x > 0.5, -(x**2.3), np.clip(x, 0, t)), True),
        (lambda t, x: np.stack([x[:, 1], -np.linalg.norm(x, axis=1)], axis=1), True),
        (lambda t, x: math.sin(t) - x, False),
        (lambda t, x: x.mean(axis=0) - x, False),
        (lambda t, x: x + NOISE.normal(), False),
        (lambda t, x: -x if isinstance(x, np.ndarray) else x, False),
    ],
)
def test_a_callable_is_read_as_formulas_only_if_they_give_its_values(drift, read):
    assert begun(JumpDiffusion(drift=drift)).terms.formulas == read


def test_a_root_that_is_guarded_implies_no_bound():
    noises = lambda t, x: np.sqrt(x), lambda t, x: np.where(x > 0, 1 + np.sqrt(x), 1.0)
    assert [begun(JumpDiffusion(diffusion=each)).terms.bounded for each in noises] == [True, False]


def test_new_constants_need_no_new_kernel():
    runs = [begun(JumpDiffusion(drift=lambda t, x, k=k: k * x + 3)) for k in (2.0, 5.0)]
    steppers = (r.steps(1) for r in runs)
    assert len({Program(each)._key for each in steppers}) == 1


@pytest.mark.slow
def test_traced_callables_compile_to_their_own_steps(monkeypatch):
    jump = Jump(
        rate=lambda t, x: 2 + np.tanh(x[:, 0]),
        size=lambda t, x, mark: np.where(x < 0.7, mark, -x / 2),
        marks=stats.norm(),
    )
    sde = JumpDiffusion(
        drift=lambda t, x: np.floor(3 * t) - x, diffusion=lambda t, x: np.cos(x), jumps=jump
    )
    monkeypatch.setattr(running, "_WORTH_TRACING", 0)
    run = begun(sde)
    assert running.pays_to_compile(run.steps(0.1), 1)
    fast, plain = (replace(run, compiled=c).paths(run.steps(0.1), Source(0, "")) for c in (1, 0))
    assert_allclose(fast, plain, atol=1e-9)
