"""What a release must keep: its public names, and what users have stored with it."""

import inspect
import io
import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import griffe
import numpy as np
import pytest
import typer
import xarray
from typer.testing import CliRunner

import limitlab
from limitlab.cli import app
from limitlab.studies import study
from tests import public

HERE = Path(__file__).parent
RELEASE = "dedbb72"


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def pinned_lines():
    for name, thing in public.names():
        built = not isinstance(thing, type) or "parameters" in public.sections(thing)
        yield name + (signature(thing) if public.is_ours(thing) and built else "")
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"limitlab {name} {each.opts[0]}" for each in command.params)


def test_the_public_names_and_signatures_are_the_pinned_ones():
    """A release may add a line, or a parameter with a default. It may never take one away."""
    pinned = (HERE / "public_names.txt").read_text(encoding="utf-8").splitlines()
    assert list(pinned_lines()) == pinned


def api(root, names):
    """The packages under `root` as griffe reads them, with only these names public."""
    loader = griffe.GriffeLoader(search_paths=[root], allow_inspection=False)
    packages = [loader.load(p, try_relative_path=False) for p in public.PACKAGES if "." not in p]

    def mark(thing, path):
        for name, member in thing.all_members.items():
            built = name == "__init__" and names.get(path)
            listed = f"{path}.{name}" in names or bool(built)
            defined = member
            while defined.inherited or (defined.is_alias and defined.parent.is_alias):
                defined = defined.target  # Where a method is defined decides for all its heirs.
            defined.public = listed or bool(defined.public)
            if listed and (member.is_class or member.is_module):
                mark(member, f"{path}.{name}")

    for package in packages:
        mark(package, package.name)
    return packages


def breaks(old, new, names):
    pairs = zip(api(old, names), api(new, names), strict=True)
    found = (each for pair in pairs for each in griffe.find_breaking_changes(*pair))
    unseen = (griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE, griffe.BreakageKind.CLASS_REMOVED_BASE)
    return [f"{each.obj.name}: {each.kind.value}" for each in found if each.kind not in unseen]


@pytest.mark.slow
def test_nothing_that_was_released_is_broken(tmp_path):
    """The pinned file could be edited, and the released commit cannot."""
    archive = subprocess.run(
        ["git", "archive", "--format=zip", RELEASE], cwd=HERE.parent, capture_output=True
    )
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip("This copy has no history.")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(old := tmp_path / "old")
    lines = (old / "tests/public_names.txt").read_text(encoding="utf-8").splitlines()
    names = {line.partition("(")[0]: "(" in line for line in lines}
    assert set(names) <= {line.partition("(")[0] for line in pinned_lines()}
    assert breaks(old, HERE.parent, names) == []

    broken = shutil.copytree(old, tmp_path / "broken")
    for file, before, after in (
        ("compare/judging.py", 'name: str = "sample"', 'label: str = "sample"'),
        ("compare/results.py", "def to_csv", "def as_csv"),
        ("limitcore/run.py", "size: float | None = None", "size: float | None"),
    ):
        source = (broken / file).read_text(encoding="utf-8")
        (broken / file).write_text(source.replace(before, after), encoding="utf-8")
    found = {each.partition(":")[0] for each in breaks(old, broken, names)}
    assert found == {"judge", "to_csv", "__init__"}


@pytest.mark.parametrize("stored", sorted(HERE.glob("stored/format-*")), ids=lambda path: path.name)
def test_a_stored_run_opens_whole(stored, tmp_path):
    """These folders are never made again. A new format adds one."""
    out = shutil.copytree(stored, tmp_path / "out")
    records, results = json.loads((out / "results.json").read_text())["studies"], limitlab.load(out)
    assert list(results) == [path.stem for path in sorted(out.glob("*.toml"))]
    for record, (name, result) in zip(records, results.items(), strict=True):
        assert (result.verdict, result.summary) == (record["verdict"], record["summary"])
        assert [[rung.w1.high for rung in check.rungs] for check in result.checks] == [
            [rung["w1"]["high"] for rung in check["rungs"]] for check in record["checks"]
        ]
        settings = study.load(out / f"{name}.toml", {}).settings
        assert record["settings"]["algorithm"].items() <= settings["algorithm"].items()
        with xarray.open_dataset(out / record["data"]) as data:
            assert data.state.sizes["replica"] == settings["replicas"]
            assert np.isfinite(data.state).all()
    assert CliRunner().invoke(app, ["report", str(out)], catch_exceptions=False).exit_code == 0
    assert (out / "report.html").read_text(encoding="utf-8").count("<img") >= 4 * len(records)


if __name__ == "__main__":
    print(*pinned_lines(), sep="\n")
