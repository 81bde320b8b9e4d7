"""Laws with atoms, and with a mass at +inf."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import compare
import figures
import limitlab
from limitcore.laws import Simulated
from limitlab.store import figure_data

RNG = np.random.default_rng(0)
COUNT = 20_000
PLAIN = compare.judge(RNG.normal(size=COUNT), stats.norm(), name="wait").checks[0]


def passages(count, at_once=0.2, never=0.3):
    """0, or +inf, or else exponential."""
    kind = RNG.uniform(size=count)
    return np.select([kind < at_once, kind > 1 - never], [0, np.inf], RNG.exponential(size=count))


def check_of(sample, law):
    return replace(PLAIN, sample=sample, law=law)


WAITS = check_of(passages(COUNT, never=0.4), Simulated(passages(20 * COUNT)))


def drawn(plot, check):
    ax = plot(check, Figure().add_subplot())
    ax.figure.draw_without_rendering()
    return ax, {line.get_label(): line.get_data() for a in ax.figure.axes for line in a.lines}


def place_of_infinity(axis):
    return next(tick.get_loc() for tick in axis.get_major_ticks() if tick.label1.get_text() == "∞")


def test_atoms_are_masses_and_the_density_holds_the_rest():
    ax, lines = drawn(figures.density, WAITS)
    places = [0, place_of_infinity(ax.xaxis)]
    np.testing.assert_allclose(lines["limit’s mass"], [places, [0.2, 0.3]], atol=0.003)
    np.testing.assert_allclose(lines["run’s mass"], [places, [0.2, 0.4]], atol=0.012)
    x, y = lines["limit"]
    np.testing.assert_allclose(y, 0.5 * np.exp(-x), atol=0.015)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.4, abs=0.012)
    assert heights.max() < 0.45  # With the atom in it, the first bar would be 1.9.


def test_the_distribution_function_jumps_at_each_atom():
    ax, lines = drawn(figures.cdf, WAITS)
    for name, never in (("limit", 0.3), ("run", 0.4)):
        x, y = lines[name]
        body = x[: np.isnan(x).argmax()]
        exact = np.where(body < 0, 0, 0.2 + (0.8 - never) * (1 - np.exp(-body)))
        np.testing.assert_allclose(y[: len(body)], exact, atol=0.012)
        np.testing.assert_allclose(y[-2:], [1 - never, 1], atol=0.012)
        assert x[-2] == x[-1] == place_of_infinity(ax.xaxis)


def test_the_band_is_kolmogorovs():
    ax, lines = drawn(figures.cdf, PLAIN)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    radius = np.abs(y - np.interp(x, *lines["run"])).max()
    assert radius == pytest.approx(stats.kstwo(COUNT).ppf(0.95), rel=0.005)
    gap = np.abs(lines["run"][1] - lines["limit"][1]).max()
    assert gap == pytest.approx(stats.kstest(PLAIN.sample, "norm").statistic, abs=5e-4)


def test_quantiles_at_infinity_stay_in_the_picture():
    ax, lines = drawn(figures.qq, WAITS)
    x, y = lines["run"]
    endless = y == place_of_infinity(ax.yaxis)
    assert np.isfinite([x, y]).all()
    assert endless.sum() > (x == place_of_infinity(ax.xaxis)).sum() > 0


@pytest.mark.parametrize("plot", [figures.density, figures.cdf, figures.qq])
@pytest.mark.parametrize(("mine", "theirs"), [(1, 1), (1, 0), (0, 1)])
def test_a_side_may_be_infinite_throughout(plot, mine, theirs):
    ax, _ = drawn(plot, check_of(passages(50, 0, mine), Simulated(passages(500, 0, theirs))))
    assert "∞" in [each.get_text() for each in (*ax.get_xticklabels(), *ax.get_yticklabels())]


def test_a_discrete_law_is_all_masses_also_once_it_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr("limitlab.report.pages.draw", lambda *_, **__: [])
    law = stats.poisson(3)
    limitlab.save(result := compare.judge(law.rvs(4000, random_state=0), law), tmp_path)
    for each, error in ((result, 2e-4), (limitlab.load(tmp_path)["result"], 4e-3)):
        ax, lines = drawn(figures.density, each.checks[0])
        x, y = lines["limit"]
        assert (ax.get_ylabel(), list(ax.patches)) == ("probability mass", [])
        assert x[:9].tolist() == list(range(9))
        np.testing.assert_allclose(y, law.pmf(x), atol=error)


def stored(law):
    quantiles = law.ppf(figure_data._LEVELS)
    return figure_data._StoredLaw({"quantiles": quantiles, "discrete": False, "rough": True})


@pytest.mark.parametrize("form", [lambda law: law, stored])
def test_a_law_that_is_known_through_draws_shows_its_atoms_and_no_others(form):
    _, lines = drawn(figures.density, replace(WAITS, law=form(WAITS.law)))
    np.testing.assert_allclose(lines["limit’s mass"][1], [0.2, 0.3], atol=0.005)
    dice = RNG.integers(6, size=(2, COUNT)).astype(float)
    _, lines = drawn(figures.density, check_of(dice[0], form(Simulated(dice[1]))))
    np.testing.assert_allclose(lines["limit"], [range(6), [1 / 6] * 6], atol=0.012)
    few = form(Simulated(RNG.normal(size=80)))
    assert list(drawn(figures.density, replace(PLAIN, law=few))[1]) == ["limit"]


def test_an_atom_that_the_limit_lacks_is_a_mass_but_rounded_draws_are_not():
    x = RNG.normal(size=COUNT)
    _, lines = drawn(figures.density, check_of(x.clip(-1), stats.norm()))
    np.testing.assert_allclose(lines["run’s mass"], [[-1], [stats.norm.cdf(-1)]], atol=0.01)
    assert list(drawn(figures.density, check_of(x.round(1), stats.norm()))[1]) == ["limit"]
