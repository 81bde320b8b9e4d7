"""What a release must keep: its public names, and what users have stored with it."""

import html
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray
from typer.testing import CliRunner

import limitlab
from limitlab.cli import app
from limitlab.paper import runner
from limitlab.store.results_json import StoredResults
from limitlab.studies import study
from tests import surface
from tests.tiers import quick_only

HERE = Path(__file__).parent
RELEASE = "0ab92dd"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The files of the released commit, which no later change can edit."""
    command = ["git", "archive", "--format=zip", RELEASE]
    archive = subprocess.run(command, cwd=HERE.parent, capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip("This copy has no history.")
    assert archive.returncode == 0, archive.stderr.decode()
    root = tmp_path_factory.mktemp("release")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(root)
    return root


def surface_of(root):
    """Import the packages under `root` in a process of their own.

    Without -P, the folders in tests/ would be imported in place of the packages that they mirror.
    """
    command = [sys.executable, "-P", surface.__file__]
    environment = os.environ | {"PYTHONPATH": str(root)}
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.fixture(scope="module")
def released_surface(release):
    return surface_of(release)


def test_nothing_that_was_released_is_broken(released_surface):
    """A change may add names, commands, and parameters or options that have defaults."""
    assert surface.breaks(released_surface, surface.surface()) == {
        # CHANGELOG.md gives the upgrade step.
        "discrete.simulate": ["threads no longer has the default 1."],
        # Left out, it still discards nothing. But a stated 0 now settles a doubt.
        "limitlab.read_draws": ["discard no longer has the default 0."],
        "$ limitlab compare": ["--discard no longer has the default 0."],
    }


BREAKS = {
    "compare.judge": ("compare/judging.py", 'name: str = "sample"', 'label: str = "sample"'),
    "compare.Result.to_csv": ("compare/results.py", "def to_csv", "def as_csv"),
    "limitcore.Run": ("limitcore/run.py", "size: float | None = None", "size: float | None"),
    "limitlab.load": ("limitlab/folder.py", "def load(folder:", "def load(*, folder:"),
    "limitlab.save": ("limitlab/folder.py", "strict: bool = False", "new, strict: bool = False"),
    "discrete.simulate": ("discrete/own.py", "lag: float = 0.5", "lag: float = 1.0"),
    "$ limitlab": ("limitlab/cli.py", '"--version"', '"--release"'),
    "$ limitlab list": ("limitlab/cli.py", 'command("list")', 'command("ls")'),
    "$ limitlab report": ("limitlab/cli.py", '"--strict/--no-strict"', '"--strict"'),
    "$ limitlab paper": ("limitlab/cli.py", "list[int] | None,", "int | None,"),
}
"""Edits of the release, as (file, before, after), by the name that each breaks."""
ADDITIONS = (
    ("discrete/__init__.py", "__all__ = [", 'fresh = 1\n__all__ = ["fresh", '),
    ("discrete/rules/iterate.py", "average: bool = False,", "more=1, average: bool = False,"),
    ("limitlab/cli.py", "simulate: Annotated[", "more: int = 1,\n    simulate: Annotated["),
    (
        "limitlab/cli.py",
        "def _show_verdicts",
        "@app.command()\ndef fresh(): ...\ndef _show_verdicts",
    ),
)


@pytest.mark.slow
def test_the_guard_finds_each_break_and_allows_additions(release, released_surface, tmp_path):
    edited = shutil.copytree(release, tmp_path / "edited")
    for file, before, after in (*BREAKS.values(), *ADDITIONS):
        source = (edited / file).read_text(encoding="utf-8")
        assert before in source
        (edited / file).write_text(source.replace(before, after), encoding="utf-8")
    changed = surface_of(edited)
    assert {"discrete.fresh", "$ limitlab fresh"} <= changed.keys()
    assert surface.breaks(released_surface, changed).keys() == BREAKS.keys()


RUNS = sorted(path.name for path in HERE.glob("stored/format-*"))
"""These folders are never made again. A release that adds to a format adds one."""
NOT_IN_A_RESULT = {"name", "title", "seed", "settings", "source", "sweep", "data"}
ATTRIBUTES = {"w1_unit": "unit", "ks_pvalue": "pvalue"}
"""The fields of results.json that have another name in Python."""


def assert_comes_back(stored, loaded, where):
    """Every value in this part of a JSON file must be in `loaded`, which may hold more."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            if isinstance(loaded, dict):
                part = loaded[key]
            elif key == "w1_unit" and "rungs" in stored:  # A check repeats its last rung's.
                part = loaded.rungs[-1].unit
            else:
                part = getattr(loaded, ATTRIBUTES.get(key, key))
            assert_comes_back(value, part, f"{where}.{key}")
    elif isinstance(stored, list):
        assert len(loaded) == len(stored), where
        for i, (value, part) in enumerate(zip(stored, loaded, strict=True)):
            assert_comes_back(value, part, f"{where}[{i}]")
    else:
        assert loaded == stored, where


def stored_drawing(path):
    """Read the group `figures` of a data file, as the manual describes it."""
    with xarray.open_dataset(path, group="figures") as group:
        numbers = group.numbers.values

        def unpacked(entry):
            if entry.keys() != {"first", "shape"}:
                return entry
            count = int(np.prod(entry["shape"]))
            return numbers[entry["first"] :][:count].reshape(entry["shape"])

        return json.loads(group.attrs["index"], object_hook=unpacked)


@pytest.mark.parametrize("name", RUNS)
def test_every_field_of_a_stored_run_comes_back(name):
    folder = HERE / "stored" / name
    contents = json.loads((folder / "results.json").read_bytes())
    assert_comes_back(contents, StoredResults.read(folder).model_dump(), name)
    results = limitlab.load(folder)
    assert list(results) == [record["name"] for record in contents["studies"]]
    for record in contents["studies"]:
        result = results[record["name"]]
        fields = {key: record[key] for key in record.keys() - NOT_IN_A_RESULT}
        assert_comes_back(fields, result, record["name"])

        drawing = stored_drawing(folder / record["data"])
        for sides, check in zip(drawing["checks"], result.checks, strict=True):
            if sides:
                np.testing.assert_array_equal(check.sample, sides["sample"])
                assert [check.law.mean(), check.law.var()] == sides["moments"].tolist()
        for (title, times, values), course in zip(drawing["courses"], result.courses, strict=True):
            assert course.name == title
            np.testing.assert_array_equal([course.times, course.limit()], [times, values])
        curves = [rate.curve for rate in result.rates]
        pairs = zip(drawing["curves"] + drawing["paths"], curves + result._paths(), strict=True)
        for stored, loaded in pairs:
            for key, value in stored.items():
                np.testing.assert_equal(getattr(loaded, key), value)


@pytest.mark.parametrize("name", RUNS)
def test_the_study_files_and_the_states_of_a_stored_run_open(name):
    folder = HERE / "stored" / name
    records = json.loads((folder / "results.json").read_bytes())["studies"]
    studies = study.load_all(sorted(folder.glob("*.toml")), {})
    for record, loaded in zip(records, studies, strict=True):
        assert record["settings"]["algorithm"].items() <= loaded.settings["algorithm"].items()
        with xarray.open_dataset(folder / record["data"]) as data:
            assert data.state.sizes["replica"] == loaded.settings["replicas"]
            assert np.isfinite(data.state).all()


@pytest.mark.parametrize("name", quick_only(RUNS, "format-1"))
@pytest.mark.slow
def test_a_stored_run_is_drawn_again_as_strictly_as_it_was_run(name, tmp_path):
    out = shutil.copytree(HERE / "stored" / name, tmp_path / "out")
    contents = json.loads((out / "results.json").read_bytes())
    records = contents["studies"]
    strict = contents.get("strict", False)
    assert {record["verdict"] for record in records} == {"inconclusive"}

    ending = CliRunner().invoke(app, ["report", str(out)], catch_exceptions=False)
    assert ending.exit_code == int(strict)
    assert bool(ElementTree.parse(out / "junit.xml").findall(".//failure")) == strict
    page = html.unescape((out / "report.html").read_text(encoding="utf-8"))
    plots = list(out.glob("plots/*.png"))
    assert page.count("<img") >= len(plots) >= 4 * len(records)
    for record in records:
        assert record["title"] in page
        if record["sweep"]:
            assert out / f"plots/{record['sweep']['name']}-map.png" in plots
    if (register := HERE / "stored" / name / ".limitlab/files.json").exists():
        written = json.loads(register.read_bytes())["files"]
        assert [file for file in written if not (out / file).is_file()] == []


@pytest.mark.parametrize("name", sorted(path.name for path in HERE.glob("stored/paper-*")))
def test_a_stored_figure_of_the_paper_is_shown_and_not_made_again(name, tmp_path, monkeypatch):
    out = shutil.copytree(HERE / "stored" / name, tmp_path / "out")
    (path,) = out.glob("figure-*.json")
    record = json.loads(path.read_bytes())
    # A figure of another version is made again on purpose, which would hide a change of format.
    monkeypatch.setattr(runner, "VERSION", record["limitlab"])
    monkeypatch.setattr(runner, "_make", mock.Mock(side_effect=AssertionError))
    arguments = ["paper", "--quick", "--figure", str(record["figure"]), "--out", str(out)]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    page = html.unescape((out / "paper-quick.html").read_text(encoding="utf-8"))
    assert page.count("<img") == 1
    for words in (record["title"], record["summary"], record["findings"][0]["evidence"]):
        assert words in page
