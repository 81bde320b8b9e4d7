"""Several results on one Axes."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import compare
import figures
from limitcore import InputError
from tests.figures.test_masses import WAITS, check_of, passages, place_of_infinity

RNG = np.random.default_rng(0)


def judged(centre, count=500, name="error"):
    samples = {n: RNG.normal(centre + 1 / n, size=count) for n in (1, 10)}
    return compare.judge(samples, stats.norm(centre), name=name)


FIRST = judged(0)
SECOND = judged(0, count=5000)
SHIFTED = judged(3, name="loss")


def panel():
    return Figure((3.3, 2.6), dpi=50).add_subplot()


def legend(ax):
    return sorted(label.get_text() for label in ax.get_legend().get_texts())


def pixels(ax):
    ax.figure.savefig(buffer := io.BytesIO(), format="rgba")
    return buffer.getvalue()


@pytest.mark.parametrize("plot", [figures.density, figures.distances])
def test_calls_in_turn_draw_what_one_dict_does(plot):
    ax = plot(FIRST, panel(), label="a")
    plot(SECOND, ax, label="b")
    plot(SHIFTED, ax, label="b")
    assert pixels(ax) == pixels(plot({"a": FIRST, "b": SHIFTED}, panel()))


@pytest.mark.parametrize("plot", [figures.density, figures.cdf])
def test_a_limit_is_drawn_once_only_if_it_is_shared(plot):
    def limits(ax):
        return [each for each in ax.lines if each.get_ls() == "--" and len(each.get_xdata())]

    shared = plot({"a": FIRST, "b": SECOND}, panel())
    assert [line.get_color() for line in limits(shared)] == ["#000000"]
    assert legend(shared) == ["a, n = 10", "b, n = 10", "limit"]
    apart = plot({"a": FIRST, "b": SHIFTED}, panel())
    law = stats.norm.pdf if plot is figures.density else stats.norm.cdf
    for line, run, centre in zip(limits(apart), apart.lines, (0, 3), strict=False):
        assert line.get_color() == run.get_color()
        np.testing.assert_allclose(line.get_ydata(), law(line.get_xdata() - centre), atol=1e-4)
    assert legend(apart) == ["a, error, n = 10", "b, loss, n = 10", "limit"]


def test_each_ladder_keeps_its_own_distances():
    ax = figures.distances({"a": FIRST, "b": SECOND}, panel(), of="W1")
    lines = {line.get_label(): line for line in ax.lines}
    for label, result in (("a", FIRST), ("b", SECOND)):
        assert list(lines[label].get_ydata()) == [rung.w1.value for rung in result.leading.rungs]
    assert legend(ax) == ["W₁ tolerance", "a", "b"]


def test_masses_share_one_second_axis_and_one_place_for_infinity():
    ax = figures.density(WAITS, panel(), label="a")
    figures.density(check_of(3 * passages(2000), WAITS.law), ax, label="b")
    ax.figure.draw_without_rendering()
    _, stems = ax.figure.axes
    assert [line.get_xdata()[-1] for line in stems.lines] == [place_of_infinity(ax.xaxis)] * 3


def test_results_without_labels_are_told_apart_until_the_axes_is_cleared():
    ax = panel()
    for result in (FIRST, SECOND, SHIFTED):
        figures.distances(result, ax, of="KS")
    assert legend(ax) == ["KS tolerance", "loss", "result 1, error", "result 2, error"]
    ax.clear()
    assert legend(figures.distances(FIRST, ax, of="KS")) == ["KS", "KS tolerance"]


def test_labels_stay_text_and_the_users_own_lines_stay_theirs():
    ax = panel()
    (own,) = ax.plot([0, 1], label=r"$\alpha$")
    figures.qq(FIRST, ax, label=r"_a $\oops$ 5%")
    figures.qq(SECOND, ax, label=r"$\oops$")
    ax.set_xlabel(r"$\theta$")
    is_math = {each.get_text(): each.get_parse_math() for each in ax.get_legend().get_texts()}
    assert is_math == {
        r"$\alpha$": True,
        r"_a $\oops$ 5%, n = 10": False,
        r"$\oops$, n = 10": False,
        "limit": True,
    }
    assert own in ax.lines
    assert ax.xaxis.label.get_parse_math()
    ax.legend()
    ax.figure.draw_without_rendering()  # It would fail on \oops, were that mathematics.


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([FIRST, SECOND], {}, "as a dict by name"),
        ({}, {}, "as a dict by name"),
        ({"a": FIRST}, {"label": "b"}, "Leave label out"),
        ({"a": FIRST, "b": 3}, {}, "a result of compare.check"),
        (FIRST, {"label": 3}, "label must be text"),
        (FIRST, {"of": "W2"}, "no distance 'W2'"),
    ],
)
def test_bad_input_is_refused_and_spoils_no_drawing(drawn, given, options, message):
    before = drawn.get_children()
    with pytest.raises(InputError, match=message):
        figures.distances(given, drawn, **options)
    assert drawn.get_children() == before


@pytest.fixture(scope="module")
def drawn():
    return figures.distances(FIRST, panel())
