"""Populations through `verify`, study files and the plan."""

import json
import re

import pytest

import limitlab as ll
from limitlab.studies import catalogue, resumption, study
from tests.populations import birth_and_death, sir, two_choices

NAMES = ("population-sir", "population-two-choices", "population-gene-expression")
SIR = catalogue.builtin()["wrong-population-sir"].read_text(encoding="utf-8")


def verify(*arguments, **options):
    return ll.verify(*arguments, rng=0, progress=False, **options)


def load(tmp_path, text):
    (path := tmp_path / "study.toml").write_text(text, encoding="utf-8")
    return study.load(path, {})


@pytest.mark.slow
def test_verify_takes_only_sizes_at_which_the_start_is_whole():
    model = ll.Population({"S": 6 / 7, "I": 1 / 7}, sir().transitions, {"beta": 2})
    result = verify(model, times=[1], tolerance=0.05)
    assert result.verdict == "agrees"
    assert not [size for size in (*result.sizes, *result.search.probes) if size % 7]


@pytest.mark.slow
def test_the_refined_mean_queue_agrees_and_another_term_does_not():
    model = two_choices(0.7, 6)
    claim = ll.population_limit(model).expectation(" + ".join(model.names))
    assert verify(model, claim).verdict == "agrees"
    result = verify(model, ll.Expectation(claim.of, claim.limit, "1/N"))
    assert (result.verdict, result.leading.mismatch) == ("disagrees", "constant")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (sir(), {}, "not stable.*give times"),
        (birth_and_death(1, "min(x, 1)", x0=0), {}, "Halfin–Whitt"),
        (birth_and_death(1, "x", x0=2**-0.5), {"times": [1]}, "No usual size N makes x0 whole"),
        (sir(), {"times": [1], "sizes": [15, 150]}, "multiple of 10"),
        (sir(), {"times": [1], "lag": 1}, "takes only burn_in"),
    ],
)
def test_verify_refuses_what_it_cannot_judge(model, options, message):
    with pytest.raises(ll.InputError, match=message):
        verify(model, **options)


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("name", NAMES)
def test_a_builtin_study_agrees_and_its_twin_does_not(name, tmp_path):
    """A wide tolerance keeps the search short."""
    text = catalogue.builtin()[name].read_text(encoding="utf-8")
    (path := tmp_path / f"{name}.toml").write_text(f"tolerance = 0.05\n{text}", encoding="utf-8")
    assert ll.run(path, tmp_path / "right")[name].verdict == "agrees"
    (result,) = ll.run(f"wrong-{name}", tmp_path / "wrong").values()
    assert result.verdict == "disagrees"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_commented_claim_is_the_derived_one(name, tmp_path):
    text = catalogue.builtin()[name].read_text(encoding="utf-8")
    head, marker, claim = text.replace("# sizes", "sizes").partition("# [limit]")
    loaded = load(tmp_path, head + re.sub("(?m)^# ", "", marker + claim))
    if isinstance(typed := loaded.limit, ll.Expectation):
        derived = ll.population_limit(loaded.model).expectation(typed.of)
        assert typed.limit == pytest.approx(derived.limit, rel=1e-6)
        assert typed._term_at(1, 0) == pytest.approx(derived._term_at(1, 0), rel=1e-4)
        return
    runs = loaded.algorithm.run(loaded.model, loaded.ladder, 64, 0)
    assert all(seen.claim_is_derived for seen in loaded.check(runs)._evidence)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{ beta = 2.1 }", "{ Beta = 2.1 }", "Beta, which is no parameter.*Did you mean 'beta'"),
        ("parameters = { beta = 2.1 }", "start = { R = 0 }", "R, which is no species"),
        ('change = { I = -1 }, rate = "I"', 'rate = "I"', r"transitions\[1\] must have a change"),
        ('rate = "I"', "rate = true", r"transitions\[1\] must be one finite number"),
        ("{ I = -1 }", "{ I = true }", r"change of I in transitions\[1\]"),
        ("[100, 300, 1_000]", "[100, 305]", "multiple of 10"),
        ("[100, 300, 1_000]", "[300, 100]", "sizes must increase"),
        ("[100, 300, 1_000]", "[100, 1e12]", "jumps by t = 2"),
        ("times = [1, 2]", "", "not stable"),
        ("times = [1, 2]", "modes = 3", "modes is for a sampler"),
    ],
)
def test_a_bad_study_is_refused(old, new, message, tmp_path):
    with pytest.raises(ll.InputError, match=message):
        load(tmp_path, SIR.replace(old, new))


def test_species_in_another_order_do_not_share_checkpoints(tmp_path):
    swapped = SIR.replace("{ S = 0.9, I = 0.1 }", "{ I = 0.1, S = 0.9 }")
    assert len({resumption.identity(load(tmp_path, text)) for text in (SIR, swapped)}) == 2


def test_parameters_can_be_swept(tmp_path):
    (path := tmp_path / "sweep.toml").write_text(
        SIR.replace("beta = 2 ", "beta = [2, 3] "), "utf-8"
    )
    assert [each.model.parameters["beta"] for each in study.load_all([path], {})] == [2, 3]


@pytest.mark.slow
def test_a_run_at_the_planned_size_agrees(limitlab):
    outcome = limitlab("plan", "population-sir", "--simulate", "32768", "--json", "--out", "out")
    plan = json.loads(outcome.stdout)
    assert plan["simulated"]["verdict"] == "agrees"
    assert plan["path"][1] == pytest.approx([0.45537, 0.20399], abs=1e-5)


@pytest.mark.slow
def test_a_plan_says_that_it_is_not_of_the_claim(limitlab):
    said = " ".join(limitlab("plan", "wrong-population-sir", "--out", "out").stdout.split())
    assert "agrees with this derived limit" in said
    assert "not of the claim in [limit]" in said
