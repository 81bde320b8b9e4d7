import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import compare
import figures
from limitcore import InputError
from limits import Jump, JumpDiffusion


@pytest.mark.slow
def test_jumps_keep_the_order_and_the_figure_shows_it():
    jump = Jump(rate=3, size="mark - x/2", marks=stats.norm())
    sde = JumpDiffusion(drift="sin(x) - x", diffusion="1", jumps=jump)
    found = compare.convergence(sde, x0=1.0, until=1, solver="shark", replicas=4096)
    assert found.strong.measured.value == pytest.approx(1.5, abs=0.1)
    assert "strong, 1." in str(figures.convergence(found).get_legend_handles_labels()[1])
    pyplot.close("all")


@pytest.mark.slow
def test_errors_and_intervals_match_eulers_known_mean():
    sde, inside = JumpDiffusion(drift="x", diffusion="x/2"), []
    n = 16 * 2.0 ** np.arange(4)
    exact = 2 * np.diff((1 + 1 / n) ** n)
    slope = -np.polyfit(np.log(n[:-1]), np.log(exact), 1)[0]
    for seed in range(100):
        options = {"dt": 1 / 16, "levels": 3, "solver": "euler", "replicas": 1024, "rng": seed}
        weak = compare.convergence(sde, x0=1.0, until=1, functional="x", **options).weak
        pairs = (weak.errors[1], exact[1]), (weak.measured, slope), (weak.measured, 0.5)
        inside.append([e.low <= value <= e.high for e, value in pairs])
    errors, order, wrong = np.mean(inside, axis=0)
    assert min(errors, order) >= 0.87 > 0.2 > wrong


def test_an_exact_solver_has_no_order_to_measure():
    found = compare.convergence(JumpDiffusion(drift=1, diffusion=1), x0=0, until=1, replicas=128)
    assert found.strong.measured is found.weak.measured is None
    assert "exact here" in repr(found)
    figures.convergence(found)
    pyplot.close("all")
    with pytest.raises(InputError, match="at least 3 levels"):
        compare.convergence(JumpDiffusion(drift=1), x0=0, until=1, levels=2)


@pytest.mark.slow
def test_paths_that_blow_up_short_of_infinity_are_an_error():
    sde = JumpDiffusion(drift="x - x**3", diffusion="1")
    with pytest.raises(InputError, match="smaller dt"):
        compare.convergence(sde, x0=0.5, until=4, dt=0.25, solver="euler", replicas=4096)
