import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import compare
import figures
import limits
from tests.reference import QUADRATIC, SHORT, lpsa_case, schedule


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    samples = {n: rng.normal(1 / n, 2, 20_000) for n in (1, 10, 100)}
    return compare.judge(samples, stats.norm(0, 2), parameter=r"$\oops$")


def drawn(plot, subject):
    ax = plot(subject, Figure().add_subplot())
    ax.figure.draw_without_rendering()  # Fails if a user's $ were taken for mathematics.
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    return {line.get_label(): line.get_data() for line in ax.lines}


def test_the_density_curve_is_the_limits(result):
    x, y = drawn(figures.density, result)["limit"]
    np.testing.assert_allclose(y, stats.norm(0, 2).pdf(x), atol=1e-5)


def test_the_qq_points_are_the_quantiles(result):
    (x, y), _ = drawn(figures.qq, result).values()
    ranks = np.searchsorted(np.sort(result.checks[0].sample), y)
    np.testing.assert_allclose(ranks, 20_000 * stats.norm(0, 2).cdf(x), atol=1.01)


def test_the_ladder_shows_the_distances_and_tolerances(result):
    lines = drawn(figures.distances, result)
    np.testing.assert_allclose(
        lines["W₁"], np.transpose([(r.size, r.w1.value) for r in result.checks[0].rungs])
    )
    assert list(lines["KS tolerance"][1]) == [0.02, 0.02]


def test_a_rate_is_drawn_with_its_forecast_and_its_limit():
    plan = schedule(0.8, 0.2, 0.5)
    run, limit = lpsa_case(plan, 0, ladder=SHORT)
    checked = compare.check(run, limit)
    points, (n, mse), (ends, line) = drawn(figures.rate, checked).values()
    errors = run.values @ QUADRATIC.feasible.projector - limit.optimum
    np.testing.assert_allclose(points[1], np.sum(errors**2, axis=2).mean(axis=0))
    np.testing.assert_allclose(mse, limits.lpsa_forecast(QUADRATIC, plan, save_at=n).mse, rtol=1e-5)
    np.testing.assert_allclose(line, limit.u.var().sum() * plan.step_size(ends))
    n, gaps = drawn(figures.forecast, checked)["forecast"]
    assert (n[-1], gaps[-1] < 1 < gaps[0]) == (1e15, True)


def test_the_paths_shown_are_the_runs_own_replicas():
    run, limit = lpsa_case(schedule(0.8, 0.7, 0.5), 0, ladder=SHORT)
    paths = compare.sample_paths(run, limit)
    np.testing.assert_allclose(paths.run[:, -1], compare.check(run, limit).checks[0].sample[:2])
    assert paths.limit.min() >= 0
    assert len(drawn(figures.paths, paths)) == 4
