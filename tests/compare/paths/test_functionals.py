"""Functionals and atoms, from their recording by an algorithm to the verdict."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import compare
import discrete
import limitlab
import limits
from limitcore import (
    FirstPassage,
    InputError,
    Maximum,
    Minimum,
    Run,
    Schedule,
    TimeAverage,
    UpdateRule,
)
from limits import JumpDiffusion

WATCHED = {
    "top": Maximum(),
    "low": Minimum("x - t"),
    "hit": FirstPassage(0.3),
    "mean": TimeAverage(),
}


class Walk:
    def __init__(self, spike=0.0):
        self.spike = spike

    def start(self, size, replicas, rng):
        return np.zeros(replicas)

    def step(self, x, n, size, rng):
        return x + rng.uniform(-(3**0.5), 3**0.5, len(x))

    def clock(self, n, size):
        return n / size

    def rescale(self, x, n, size):
        """A spike at one step changes no law at the saves."""
        return x / size**0.5 + (self.spike if n == size // 3 else 0.0)


def by_hand(path, times):
    """From every step of the paths, the start included."""
    reached = path >= 0.3
    return {
        "top": path.max(axis=1),
        "low": (path - times).min(axis=1),
        "hit": np.where(reached.any(axis=1), times[reached.argmax(axis=1)], np.inf),
        "mean": path[:, 1:].mean(axis=1),
    }


def test_simulate_records_them_from_the_end_of_the_burn_in():
    times, options = (
        np.arange(11) / 10,
        {"over": "horizon", "sizes": [10], "replicas": 50, "rng": 0},
    )
    (run,) = discrete.simulate(Walk(), burn_in=0.2, functionals=WATCHED, **options)
    (every,) = discrete.simulate(Walk(), times=0.2 + times, **options)
    path = every.values[..., 0]
    wanted = by_hand(path, times)
    above = path[:, 0] > 0.3  # These meet the level from above.
    wanted["hit"][above] = by_hand(0.6 - path[above], times)["hit"]
    for name, values in wanted.items():
        assert_allclose(run.quantities[name][:, 0], values, atol=1e-12)


def pulled(x, memory, eta, rng):
    x *= -1  # A rule may change its argument.
    return 1 + x + memory["last"] / 2, {"last": rng.standard_normal(x.shape)}


@pytest.mark.parametrize("compiled", [pytest.param(True, marks=pytest.mark.slow), False])
def test_iterate_records_them_and_takes_the_same_steps(compiled):
    rule, schedule = UpdateRule(pulled, [0.0], {"last": [0.0]}), Schedule(eta0=0.2, alpha=0.6)
    options = {"replicas": 50, "rng": 0, "compiled": compiled, "average": True}
    run = discrete.iterate(rule, schedule, save_at=[4], functionals=WATCHED, **options)
    means = discrete.iterate(rule, schedule, save_at=[1, 2, 3, 4], **options).values[..., 0]
    path = np.pad(np.diff(means * [1, 2, 3, 4], prepend=0), ((0, 0), (1, 0)))
    assert_allclose(run.values[:, 0, 0], means[:, -1])
    for name, values in by_hand(path, np.arange(5.0)).items():
        assert_allclose(run.quantities[name][:, 0], values, atol=1e-12)


def test_they_need_a_start():
    with pytest.raises(InputError, match="horizon"):
        discrete.simulate(Walk(), over="steps", sizes=[10], functionals=WATCHED)
    rule = UpdateRule(pulled, [0.0], {"last": [0.0]})
    with pytest.raises(InputError, match="give times"):
        discrete.iterate(rule, step_sizes=[0.1], functionals=WATCHED, compiled=False)


def test_a_law_alone_says_that_they_were_left_out():
    runs = discrete.simulate(Walk(), over="horizon", sizes=[9], functionals=WATCHED, replicas=99)
    assert any("not compared" in note for note in compare.check(runs, 0.0).notes)


@pytest.mark.slow
def test_a_walks_maximum_agrees_and_a_spike_between_the_saves_does_not():
    def checked(walk, sizes, watched):
        runs = discrete.simulate(walk, over="horizon", sizes=sizes, functionals=watched, rng=0)
        return compare.check(runs, JumpDiffusion(diffusion=1))

    assert checked(Walk(), [100, 16_000], {"top": Maximum()}).verdict == "agrees"
    # Below 300 steps the maximum of any walk is still moving, so no trend could refute it.
    wrong = checked(Walk(spike=1.0), [300, 3000, 30_000], WATCHED)
    failed = {each.name.split()[0] for each in wrong.checks if each.rungs[-1].w1.low > 0.2}
    assert (wrong.verdict, failed) == ("disagrees", {"top", "hit"})


@pytest.mark.slow
def test_an_extreme_at_the_very_start_is_held_to_the_noise_of_the_limit():
    rule = UpdateRule(lambda x, memory, eta, rng: (1 + rng.standard_normal(x.shape), {}), [0.0])
    ladder = {"step_sizes": [0.1, 0.01, 0.001], "times": [1], "functionals": {"low": Minimum()}}
    runs = discrete.iterate(rule, rng=0, **ladder)
    result = compare.check(
        runs, lambda eta: JumpDiffusion(drift=1, diffusion="s", parameters={"s": eta**0.5})
    )
    assert result.verdict == "agrees"


@pytest.mark.slow
def test_a_wrong_mass_at_a_wall_disagrees():
    """Absorbed paths that are moved just off the wall are as near as ever in W₁."""
    sde = JumpDiffusion(diffusion=1, absorb=(0, None))

    def checked(moved):
        paths = [limits.solve(sde, x0=1, save_at=[0, 1], rng=k).values for k in range(3)]
        runs = [Run(x + moved * (x == 0), [0, 1], size=10.0**k) for k, x in enumerate(paths)]
        return compare.check(runs, sde)

    assert checked(0.0).verdict == "agrees"
    wrong = checked(0.02)
    assert (wrong.verdict, wrong.deciding.kind) == ("disagrees", "atom")


STUDY = """
replicas = 13000
tolerance = 0.04
[algorithm]
kind = "rule"
rule = "own.py:rule"
[ladder]
sizes = [0.1, 0.01, 0.001]
times = [1]
functionals = {{ top = "maximum(x)", hit = "first_passage(1/2, x)", mean = "time_average()" }}
[limit]
kind = "sde"
drift = "-x"
{}
"""
RULE = """
import numpy as np
from limitcore import UpdateRule

def direction(x, memory, eta, rng):
    u = rng.uniform(-1, 1, x.shape)
    moved = x - eta * x + eta * np.tan(np.pi / 2 * u)
    return (np.clip(moved, -1, 1) - x) / eta, {}

rule = UpdateRule(direction, [0.0])
"""


@pytest.mark.slow
@pytest.mark.parametrize(("wall", "verdict"), [("reflect", "agrees"), ("absorb", "disagrees")])
def test_a_study_file_states_walls_functionals_and_stable_noise(wall, verdict, tmp_path):
    (tmp_path / "own.py").write_text(RULE)
    (tmp_path / "s.toml").write_text(STUDY.format(f"{wall} = [-1, 1]\nstable = {{ alpha = 1 }}"))
    result = limitlab.run(tmp_path / "s.toml", tmp_path / "out", allow_code=True)["s"]
    assert result.verdict == verdict
    assert ("atom at" in result.summary) == (wall == "absorb")
    assert {"top", "hit", "mean"} < {each.name.split()[0] for each in result.checks}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("maximum(x)", "max(x)", "Write maximum"),
        ("1/2, x", "x, 1/2", "The level"),
        ('"-x"', '"-x"\nstable = { index = 1 }', "takes alpha"),
        ('"-x"', '"-x"\nreflect = [0, inf]\nabsorb = [0, inf]', "both put a wall"),
    ],
)
def test_a_study_file_with_a_slip_names_it(old, new, message, tmp_path):
    (tmp_path / "own.py").write_text(RULE)
    (tmp_path / "s.toml").write_text(STUDY.format("").replace(old, new))
    with pytest.raises(InputError, match=message):
        limitlab.run(tmp_path / "s.toml", tmp_path / "out", allow_code=True)
