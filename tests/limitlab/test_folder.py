"""A folder keeps what was put in it."""

import json
import shutil
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limitlab as package
import limits
from limitcore import InputError, LimitWarning, Quadratic, Schedule
from limitlab.report import pages, plots
from limitlab.store import output, publication
from tests.limitlab.conftest import QUADRATIC

STORED = Path(__file__).parents[1] / "stored"
SWEEP = QUADRATIC.replace("beta = 0.7", "beta = [0.6, 0.7]")


@pytest.fixture(autouse=True)
def drawn(monkeypatch, tmp_path):
    """Work in an empty folder, with figures that cost nothing. It lists the draws behind each."""
    monkeypatch.chdir(tmp_path)
    calls = []

    def draw(result, half, *, brief):
        if half:
            return []
        calls.append(draws_of(result))
        files = dict.fromkeys((".png", ".pdf"), result.to_csv().encode())
        shown = plots.of(result, brief=brief)
        return [pages.Drawing(plot.name, plot.caption, files) for plot in shown]

    monkeypatch.setattr(pages, "draw", draw)
    monkeypatch.setattr(pages, "draw_map", lambda *_: pages.Picture("", ""))
    return calls


def judged(draws, shift=0.0, **options):
    x = np.random.default_rng(0).normal(shift, size=draws)
    return compare.judge(x, stats.norm(), **options)


A, B, C = judged(100), judged(200), judged(300, shift=1)


def draws_of(result):
    return result.checks[0].rungs[-1].replicas


def held(folder="out"):
    return {name: draws_of(result) for name, result in package.load(folder).items()}


def records(folder="out"):
    return json.loads(Path(folder, "results.json").read_bytes())["studies"]


def files(folder="out"):
    paths = (path for path in Path(folder).rglob("*") if ".limitlab" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_results_with_no_title_all_stay_and_the_last_has_the_plain_name(caplog):
    for _ in range(2):  # A script that is run again adds nothing.
        for result in (A, B, C):
            package.save(result, "out")
        assert held() == {"result-1": 100, "result-2": 200, "result": 300}
    assert sorted(path.stem for path in Path("out/data").iterdir()) == sorted(held())
    assert Path("out/report.html").read_text("utf-8").count('<section class="study"') == 3
    assert "is now 'result-1'" in caplog.text
    assert not Path("out/set-aside").exists()


def test_a_new_title_is_added_and_only_its_figures_are_drawn(drawn, limitlab):
    package.save({"a": A}, "out")
    Path("out/tables/a.checks.tex").write_text("edited")
    package.save({"b": B}, "out")
    assert held() == {"a": 100, "b": 200}
    assert drawn == [100, 200]
    assert Path("out/tables/a.checks.tex").read_text() == "edited"
    report = Path("out/report.html").read_bytes()
    assert "kept as a.checks.edited-1.tex" in limitlab("report", "out").stderr
    assert Path("out/report.html").read_bytes() == report


def test_the_same_result_replaces_and_another_sets_the_first_aside(caplog, limitlab):
    package.save({"a": A, "c": C}, "out")
    before = files()
    package.save({"a": judged(100)}, "out")
    assert files() == before
    package.save({"a": judged(100, shift=0.1)}, "out")  # Only the draws differ.
    assert list(held()) == ["a", "c"]
    assert str(Path("out/set-aside/a-1")) in caplog.text
    assert package.load("out/set-aside/a-1")["a"].to_csv() == A.to_csv()
    aside = files("out/set-aside")
    assert limitlab("report", "out/set-aside/a-1").exit_code == 0
    assert files("out/set-aside") == aside
    for result in (A, B):
        package.save({"a": result}, "out")
    assert sorted(path.name for path in Path("out/set-aside").iterdir()) == ["a-1", "a-2"]


@pytest.mark.slow
def test_titles_that_make_the_same_file_name_are_different_studies():
    for title, result in (("SGD", A), ("sgd", B), ("sgd?", C), ("sgd", B)):
        package.save({title: result}, "out")
    assert held() == {"SGD": 100, "sgd-2": 200, "sgd-3": 300}
    assert not Path("out/set-aside").exists()


@pytest.mark.slow
def test_a_command_answers_for_its_own_studies_and_junit_for_all(limitlab):
    package.save({"wrong": C}, "out")
    package.save({"strict": A}, "out", strict=True)
    Path("b.toml").write_text(QUADRATIC)
    assert limitlab("run", "b.toml", "--out", "out").exit_code == 0
    suites = ElementTree.parse("out/junit.xml").getroot()
    assert [suite.get("failures") for suite in suites] == ["1", "1", "0"]
    assert limitlab("report", "out").exit_code == 1
    ending = limitlab("run", "b.toml", "--out", "out", "--seed", "4")
    assert f"is kept in {Path('out/set-aside/b-1')}" in ending.stderr
    assert [records(each)[-1]["seed"] for each in ("out", "out/set-aside/b-1")] == [4, 0]
    with pytest.warns(LimitWarning, match="may not agree"):
        assert list(package.run("b.toml", "out", seed=4)) == ["b"]


@pytest.mark.slow
def test_a_sweep_that_is_run_again_keeps_no_point_of_the_old_grid(run):
    run(SWEEP, "out")
    run(SWEEP.replace("0.6", "0.8"), "out")
    assert list(held()) == ["study-beta-0_8", "study-beta-0_7"]
    assert list(held("out/set-aside/study-1")) == ["study-beta-0_6"]
    assert not list(Path("out").glob("*/*0_6*"))
    run(QUADRATIC, "out")
    assert list(held()) == ["study"]
    assert len(held("out/set-aside/study-2")) == 2
    assert not list(Path("out").glob("*/*sweep*"))


@pytest.mark.slow
def test_files_with_one_name_and_title_are_told_apart_and_never_shown_twice(limitlab):
    for seed, folder in enumerate("ab"):
        Path(folder).mkdir()
        Path(folder, "s.toml").write_text(f"seed = {seed}\n{QUADRATIC}")
    limitlab("run", "a/s.toml", "b/s.toml", "--out", "out")
    assert [each["title"] for each in records()] == ["Small", "Small"]
    for name in ("report.html", "junit.xml", "tables/verdicts.md", "tables/verdicts.csv"):
        shown = Path("out", name).read_text("utf-8")
        assert "Small (s)" in shown
        assert "Small (s-2)" in shown
    limitlab("run", "b/s.toml", "--out", "out")
    assert [each["seed"] for each in records()] == [1]
    assert [each["seed"] for each in records("out/set-aside/s-1")] == [0]


@pytest.mark.slow
def test_sweeps_whose_names_differ_in_letter_case_own_their_tables(limitlab):
    for name in ("s.toml", "S.toml"):
        Path(name).write_text(SWEEP)
        limitlab("run", name, "--out", "out")
    assert "<h2>Small (S)</h2>" in Path("out/report.html").read_text("utf-8")
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".limitlab"))
    assert limitlab("report", "copy").exit_code == 0
    package.save({"s": A}, "out")
    assert len(list(Path("out/tables").glob("*.sweep.md"))) == 1


@pytest.mark.parametrize("redraws", [False, True])
def test_an_edit_is_kept_in_a_folder_that_was_copied_without_its_register(limitlab, redraws):
    package.save({"a": A}, "out")
    shutil.rmtree("out/.limitlab")
    Path("out/tables/verdicts.tex").write_text("edited")
    if redraws:
        assert "tables/verdicts.tex, so that is kept" in limitlab("report", "out").stderr
    else:
        package.save({"b": B}, "out")
    assert Path("out/set-aside/files-1/tables/verdicts.earlier.tex").read_text() == "edited"
    assert not Path("out/set-aside/files-1/plots").exists()
    assert limitlab("report", "out").stderr == ""


@pytest.mark.parametrize("name", ["format-1", "format-1-0ab92dd"])
def test_a_released_folder_keeps_every_field_and_file(name):
    shutil.copytree(STORED / name, "out")
    contents = json.loads(Path("out/results.json").read_bytes())
    first, *others = contents["studies"]
    package.save({first["name"]: A}, "out")
    aside = f"out/set-aside/{first['name']}-1"
    new, *kept = records()
    for folder, old, now in zip(
        [aside, *["out"] * len(kept)], [first, *others], [*records(aside), *kept], strict=True
    ):
        assert old.items() <= now.items()
        assert now["versions"] == contents["versions"]
        assert now["strict"] == contents.get("strict", False)
        assert Path(folder, old["data"]).read_bytes() == (STORED / name / old["data"]).read_bytes()
    assert held()[new["name"]] == 100


def test_a_later_releases_fields_are_kept_and_its_format_is_refused():
    package.save({"a": A}, "out")
    path = Path("out/results.json")
    path.write_text(path.read_text().replace('"quantity"', '"later": 7, "quantity"'))
    with pytest.warns(LimitWarning, match="has changed since"):
        package.save({"b": B}, "out")
    assert records()[0]["checks"][0]["later"] == 7
    path.write_text('{"format": 2}')
    before = files()
    with pytest.raises(InputError, match="Upgrade limitlab"):
        package.save({"a": B}, "out")
    assert files() == before


def test_a_figure_of_the_paper_in_a_later_format_is_left(limitlab):
    shutil.copytree(STORED / "paper-0ab92dd", "out")
    path = Path("out/figure-03-quick.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 2}))
    before = files()
    ending = limitlab("paper", "--quick", "--figure", "3", "--out", "out")
    assert "Upgrade limitlab" in ending.stderr
    assert files() == before


def test_a_damaged_list_of_results_is_set_aside_with_its_data(caplog):
    package.save({"a": A, "b": B}, "out")
    whole = Path("out/results.json").read_bytes()
    Path("out/results.json").write_bytes(whole[:900])
    package.save({"a": C}, "out")
    assert held() == {"a": 300}
    assert "was damaged" in caplog.text
    damaged = Path("out/set-aside/damaged-1/results.json")
    assert damaged.read_bytes() == whole[:900]
    damaged.write_bytes(whole)
    assert held(damaged.parent) == {"a": 100, "b": 200}


def test_a_study_whose_data_were_deleted_leaves_the_report_with_its_numbers():
    package.save({"a": A}, "out")
    record = records()
    Path("out/data/a.nc").unlink()
    package.save({"b": B}, "out")
    assert held() == {"b": 200}
    assert records("out/set-aside/a-1") == record
    assert not list(Path("out").glob("*/a[-.]*.*"))


def test_data_that_the_list_of_results_lacks_are_not_replaced():
    package.save({"a": A}, "out")
    data = Path("out/data/a.nc").read_bytes()
    Path("out/results.json").unlink()
    package.save({"a": B}, "out")
    assert Path("out/set-aside/files-1/data/a.earlier.nc").read_bytes() == data


def test_ctrl_c_is_undone_and_a_kill_loses_nothing(monkeypatch):
    package.save({"a": A}, "out")
    before = files()
    replace = publication._replace

    def interrupted(source, target):
        if target == Path("out/results.json"):
            shutil.copytree("out", "killed")
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(publication, "_replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            package.save({"a": B}, "out")
    assert files() == before
    package.save({"a": B}, "killed")
    assert (held("killed"), held("killed/set-aside/a-1")) == ({"a": 200}, {"a": 100})


def test_a_save_waits_for_another_writer():
    saving = threading.Thread(target=package.save, args=({"b": B}, "out"))
    package.save({"a": A}, "out")
    with output.locked(Path("out")):
        saving.start()
        saving.join(0.2)
        assert saving.is_alive()
    saving.join()
    assert held() == {"a": 100, "b": 200}


@pytest.mark.slow
def test_a_result_from_python_records_its_settings_and_its_seed():
    problem = Quadratic([[2.0]], noise_cov=1.0)
    schedule = Schedule(eta0=3, alpha=1)
    run = discrete.lpsa(problem, schedule, save_at=[10, 30], replicas=64, rng=2**100)
    checked = compare.check(run, limits.lpsa_limit(problem, schedule), tolerance=0.1, rng=5)
    package.save({"run": checked, "draws": judged(100, rng=7, name="<b>")}, "out")
    package.save(package.load("out"), "copy")
    for of_run, of_draws in (records(), records("copy")):
        assert (of_run["seed"], of_draws["seed"]) == (2**100, 7)
        settings = of_run["settings"]
        assert (settings["rng"], settings["tolerance"]) == (5, {"ks": 0.1, "w1": 0.25})
        (simulation,) = settings["runs"]
        assert (simulation["times"], simulation["replicas"]) == ([10, 30], 64)
        assert (simulation["problem"]["hessian"], simulation["schedule"]["eta0"]) == ([[2]], 3)
        assert of_draws["settings"]["draws"] == [100]
    page = Path("out/report.html").read_text("utf-8")
    assert "eta0 = 3" in page
    assert "<b>" not in page
