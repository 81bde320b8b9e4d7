"""Claims about a mean, on samples whose true means are known."""

import numpy as np
import pytest

import compare
from limitcore import InputError, Run
from limits import Expectation
from tests.means import losses

HALF = Expectation(term=lambda n: 0.5 / n)
SIZES = (10, 100, 1000)


def judged(mean, claim=HALF, **options):
    return compare.judge(losses(mean, np.random.default_rng(0), **options), claim)


@pytest.mark.parametrize("unit", [1e-40, 1, 1e40])
@pytest.mark.parametrize(
    ("mean", "verdict", "mismatch"),
    [
        (lambda n: 0.5 / n + 2 / n**2, "agrees", None),
        (lambda n: -0.5 / n, "disagrees", "sign"),
        (lambda n: 0.7 / n, "disagrees", "constant"),
        (lambda n: 0.5 / n**0.8, "disagrees", "exponent"),
        (lambda n: 0.5 / n**2, "disagrees", "exponent"),
        (lambda n: 0.5 / n + 0.01, "disagrees", "limit"),
    ],
)
def test_the_verdict_says_what_is_wrong_in_any_unit(mean, verdict, mismatch, unit):
    result = judged(lambda n: unit * mean(n), Expectation(term=lambda n: unit * 0.5 / n))
    assert (result.verdict, result.leading.mismatch) == (verdict, mismatch)
    assert mismatch is None or f"The {mismatch} is wrong" in result.summary


@pytest.mark.parametrize(
    ("mean", "verdict"),
    [
        (lambda n: 0.5 / n * (1 + n**-0.2), "approaching"),
        (lambda n: 0.5 / n * (1 + 3 / np.log(n)), "inconclusive"),
        (lambda n: 0.5 / n * (1 + 3 * (n / 316) ** 0.5 / (1 + n / 316)), "inconclusive"),
        (lambda n: 0.5 / n + 100 * np.exp(-0.033 * n**0.3), "inconclusive"),
    ],
    ids=["a slow power", "a logarithm", "a hump", "a start that is forgotten late"],
)
def test_a_right_term_that_is_approached_slowly_is_not_refuted(mean, verdict):
    assert judged(mean, replicas=100_000).verdict == verdict


@pytest.mark.parametrize(
    "ratio", [lambda n: (n / 1000) ** 0.2, lambda n: 0.8 + 0.2 * (n / 1000) ** -0.25]
)
def test_a_ratio_that_only_passes_through_one_does_not_agree(ratio):
    assert compare.judge({n: ratio(n) * 0.5 / n for n in SIZES}, HALF).verdict == "inconclusive"


def test_a_term_that_is_lost_in_the_noise_is_inconclusive_at_any_tolerance():
    rng = np.random.default_rng(0)
    result = compare.judge({n: rng.normal(0.5 / n, 1, 4096) for n in SIZES}, HALF, tolerance=1000)
    assert result.verdict == "inconclusive"
    assert "lost in the noise" in result.summary


def test_an_event_that_was_never_seen_refutes_nothing():
    rng = np.random.default_rng(0)
    events = {n: rng.random(4096) < 0.5 / n for n in (10, 10**5, 10**6, 10**7)}
    assert not events[10**7].any()
    assert compare.judge(events, HALF).verdict == "inconclusive"


def test_one_number_is_the_tolerance_of_the_ratio_itself():
    means = {n: 0.5 / n * (1 + 80 / n) for n in SIZES}
    verdicts = [compare.judge(means, HALF, tolerance=each).verdict for each in (None, 0.07, 0.09)]
    assert verdicts == ["approaching", "approaching", "agrees"]


@pytest.mark.parametrize(("level", "verdict"), [(0.95, "agrees"), (0.92, "disagrees")])
def test_a_coverage_is_held_to_points_of_probability(level, verdict):
    rng = np.random.default_rng(0)
    covered = {n: rng.random(100_000) < level - 2 / n for n in (*SIZES, 10_000)}
    result = compare.judge(covered, Expectation(limit=0.95), tolerance=0.01)
    assert result.verdict == verdict
    assert result.agrees_from == (1000 if level == 0.95 else None)


def test_a_tiny_mean_that_stays_is_not_taken_for_0():
    assert judged(lambda n: 1e-9, Expectation()).leading.mismatch == "limit"
    assert judged(lambda n: 1e-9 / n, Expectation()).verdict == "agrees"


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, count: rng.standard_cauchy(count),
        lambda rng, count: rng.pareto(1.5, count),
        lambda rng, count: rng.standard_t(3, count) ** 2,
    ],
)
def test_an_infinite_variance_is_refused(draw):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="infinite variance"):
        compare.judge({n: draw(rng, 32_768) / n for n in SIZES}, HALF)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, count: rng.lognormal(-2, 2, count),
        lambda rng, count: 100.0 * (rng.random(count) < 0.01),
        lambda rng, count: 1 + rng.standard_t(3, count),
    ],
)
def test_a_long_tail_with_a_variance_is_not(draw):
    rng = np.random.default_rng(0)
    samples = {n: 0.5 / n * draw(rng, 65_536) for n in SIZES}
    assert compare.judge(samples, HALF, tolerance=0.4).verdict == "agrees"


def descent(n):
    """Give the loss after n steps of gradient descent, 0.81ⁿ, with the digits that it loses."""
    x = 2.3
    for _ in range(n):
        x -= 0.1 * (x - 1.3)
    return (x * x - 2.6 * x + 7) - (7 - 1.3**2)


@pytest.mark.parametrize(("rate", "verdict"), [(0.81, "agrees"), (0.79, "disagrees")])
def test_a_geometric_rate_is_judged_above_the_rounding_error(rate, verdict):
    samples = {n: descent(n) for n in (10, 25, 50, 100, 200, 400, 8000)}
    result = compare.judge(samples, Expectation(term=lambda n: rate**n))
    assert (result.verdict, result.sizes) == (verdict, (10, 25, 50, 100))
    assert "lost in rounding" in result.summary


def test_a_size_at_which_the_term_changes_sign_is_left_out():
    def term(n):
        return 1 / n - 100 / n**2

    result = judged(term, Expectation(term=term), sizes=(*SIZES, 10_000))
    assert (result.verdict, result.sizes) == ("agrees", (10, 1000, 10_000))


def test_one_draw_is_not_taken_for_a_mean_with_no_noise():
    result = compare.judge({n: [0.5 / n] for n in SIZES}, HALF)
    assert result.verdict == "inconclusive"


def test_weights_count():
    rng = np.random.default_rng(0)
    wide = {n: rng.normal(0, 1.5, 50_000) for n in SIZES}
    plain = {n: 0.5 / n * z**2 for n, z in wide.items()}
    weights = {n: np.exp(z**2 / 4.5 - z**2 / 2) for n, z in wide.items()}
    weighted = {n: compare.Draws(plain[n], weights=weights[n]) for n in SIZES}
    assert [compare.judge(each, HALF).verdict for each in (weighted, plain)] == [
        "agrees",
        "disagrees",
    ]


def test_the_saves_of_a_users_run_are_its_rungs():
    steps = np.array(SIZES)
    sums = np.random.default_rng(0).normal(0, np.diff(steps, prepend=0) ** 0.5, (32_768, 3))
    run = Run(sums.cumsum(axis=1) / steps, times=steps, names=["average"])
    assert compare.assert_agrees(run, Expectation("average**2", term="1/n")).sizes == SIZES
    with pytest.raises(AssertionError, match="constant is wrong"):
        compare.assert_agrees(run, Expectation("average**2", term="2/n"))


def test_a_fit_tells_a_power_from_a_geometric_rate():
    sizes = (5, 10, 20, 40)
    power = judged(lambda n: -3 / n**2, Expectation(), sizes=sizes).fit
    geometric = judged(lambda n: 3 * 0.8**n, Expectation(), sizes=sizes).fit
    assert (power.kind, geometric.kind) == ("power", "geometric")
    for fit, constant, exponent in ((power, -3, -2), (geometric, 3, np.log(0.8))):
        assert fit.constant.low < constant < fit.constant.high
        assert fit.exponent.low < exponent < fit.exponent.high
        assert 0.75 < fit.exponent.high / exponent < fit.exponent.low / exponent < 1.25


def test_a_fit_covers_the_limiting_values_where_a_regression_would_not():
    means = {eta: eta / (2 - eta) for eta in (0.4, 0.1, 0.025)}
    fit = compare.judge(means, Expectation()).fit
    assert fit.exponent.low < 1 < fit.exponent.high < np.polyfit(*np.log([*means.items()]).T, 1)[0]
    assert fit.constant.low < 0.5 < fit.constant.high


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Expectation(term=0.5), "function of the size"),
        (lambda: Expectation(term="0.5/k"), "'k' is unknown"),
        (lambda: Expectation(limit=[0, 1]), "one finite number"),
        (lambda: Expectation(of=0), "a formula"),
        (lambda: judged(np.sqrt, Expectation(term=lambda n: [n, n])), "one coordinate at a time"),
        (lambda: judged(np.sqrt, Expectation(term="0*n")), "the term is 0"),
        (lambda: judged(np.sqrt, Expectation(limit="exp(-t)")), "have no time"),
        (lambda: judged(np.sqrt, Expectation("log(-x)")), "NaN"),
        (lambda: compare.judge({1: np.ones((99, 2))}, HALF), "2 coordinates"),
        (lambda: compare.judge(np.ones(99), HALF), "needs sizes"),
    ],
)
def test_bad_input_is_explained(make, words):
    with pytest.raises(InputError, match=words):
        make()


def with_rare_events(noise, jump, sizes, replicas=2000):
    """Draw values with the mean 2/n, half of which comes from events of the chance 1/n."""
    rng = np.random.default_rng(0)
    bulk = {n: noise(rng, replicas) / n for n in sizes}
    return {n: bulk[n] + jump(rng, replicas) * (rng.random(replicas) < 1 / n) for n in sizes}


@pytest.mark.parametrize(
    "sizes", [(*SIZES, 10**4, 10**5), (10, 100, 10**5, 10**6), (100, 1000, 3000)], ids=str
)
@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, count: np.ones(count),
        lambda rng, count: 1 + 1e-6 * rng.standard_normal(count),
        lambda rng, count: 1 + 0.1 * rng.standard_normal(count),
        lambda rng, count: rng.exponential(size=count),
    ],
    ids=["none", "tiny", "small", "exponential"],
)
@pytest.mark.parametrize(
    "jump", [lambda rng, count: 1, lambda rng, count: rng.exponential(size=count)], ids=["1", "any"]
)
def test_a_rung_allows_for_the_rare_events_that_other_rungs_show(jump, noise, sizes):
    samples = with_rare_events(noise, jump, sizes)
    for term in ("1/n", "2/n"):
        result = compare.judge(samples, Expectation(term=term))
        assert result.verdict == "inconclusive"
        last = result.leading.rungs[-1]
        assert last.mean.low < 2 / last.size < last.mean.high


def test_events_that_grow_as_they_become_rarer_are_allowed_for():
    rng = np.random.default_rng(0)
    samples = {h: h + (rng.random(50_000) < h**3) / h**2 for h in (0.2, 0.1, 0.005)}
    result = compare.judge(samples, Expectation(term="2*h"))
    assert not np.ptp(samples[0.005])
    assert result.leading.rungs[-1].ratio.high > 1
    assert "rare values" in result.summary


@pytest.mark.parametrize(("term", "verdict"), [("2/n", "agrees"), ("1/n", "disagrees")])
def test_rare_events_that_are_seen_often_enough_decide(term, verdict):
    samples = with_rare_events(lambda rng, count: 1, lambda rng, count: 1, (2, 20, 200), 500_000)
    assert compare.judge(samples, Expectation(term=term)).verdict == verdict


@pytest.mark.parametrize(("term", "verdict"), [("1/n", "agrees"), ("2/n", "disagrees")])
def test_equal_draws_on_every_rung_are_exact(term, verdict):
    samples = {n: np.full(100, 1 / n) for n in SIZES}
    assert compare.judge(samples, Expectation(term=term)).verdict == verdict


def test_a_second_term_does_not_make_a_wrong_constant_a_wrong_limit():
    means = {h: 2.25 * h / (1 + 6 * h) for h in (0.2, 0.1, 0.05, 0.014, 0.0065)}
    assert compare.judge(means, Expectation(term="2*h")).leading.mismatch == "constant"


@pytest.mark.parametrize(("term", "mismatch"), [("0.8**n", "exponent"), ("2 * 0.9**n", "constant")])
def test_a_mean_that_keeps_to_its_own_rate_is_no_rounding_error(term, mismatch):
    result = compare.judge({n: 0.9**n for n in SIZES}, Expectation(term=term))
    assert (result.sizes, result.leading.mismatch) == (SIZES, mismatch)


LONG = (10, 30, 100, 300, 1000, 3000)


@pytest.mark.parametrize(
    "mean",
    [lambda n: (2 + np.sin(n)) / n, lambda n: np.exp(-(n**0.5)), lambda n: (np.log(n) + 5) / n],
)
def test_there_is_no_fit_where_neither_form_holds(mean):
    result = compare.judge({n: mean(n) for n in LONG}, Expectation())
    assert result.fit is None
    assert "Neither a power nor a geometric rate fits" in result.summary


@pytest.mark.parametrize(
    ("mean", "exponent"),
    [
        (lambda n: 1 / (n + 5), -1),
        (lambda n: (1 + n**-0.25 / 2) / n, -1),
        (lambda n: (1 - n**-0.25) / n, -1),
        (lambda n: 1 / n - 3 / n**4, -1),
        (lambda n: 1 / n + 0.9**n, -1),
        (lambda n: (n + 1) * 0.995**n, np.log(0.995)),
    ],
)
def test_a_smaller_term_leaves_the_fit(mean, exponent):
    fit = compare.judge({n: mean(n) for n in LONG}, Expectation()).fit
    assert fit.exponent.low < exponent < fit.exponent.high


@pytest.mark.parametrize("tolerance", [compare.Tolerance(ks=0.2), {"ks": 0.2}])
def test_a_tolerance_in_ks_alone_is_refused(tolerance):
    with pytest.raises(InputError, match=r"tolerance=0\.2"):
        compare.judge({n: 0.5 / n for n in SIZES}, HALF, tolerance=tolerance)


@pytest.mark.parametrize(("term", "verdict"), [("0.5/n", "agrees"), ("0.7/n", "disagrees")])
def test_a_smooth_long_tail_on_an_early_rung_is_not_taken_for_events(term, verdict):
    rng = np.random.default_rng(0)
    samples = losses(lambda n: 0.5 / n, rng)
    samples[10] *= rng.lognormal(-1, 2**0.5, len(samples[10]))
    assert compare.judge(samples, Expectation(term=term)).verdict == verdict
