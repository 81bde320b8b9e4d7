"""What a release must keep: its public names, and what users have stored with it."""

import dataclasses
import importlib
import inspect
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
import xarray
from typer.testing import CliRunner

import limitlab
from limitlab.cli import app
from limitlab.studies import study

HERE = Path(__file__).parent
PACKAGES = (
    "limitcore",
    "limitcore.projected.datasets",
    "discrete",
    "limits",
    "compare",
    "figures",
    "limitlab",
)


KEPT = re.findall(r"`(\w+)`", (HERE.parent / "docs/api.md").read_text(encoding="utf-8"))
"""The members of models and processes that the manual promises."""


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def describe(name, thing):
    ours = getattr(thing, "__module__", "").startswith(PACKAGES)
    if not (callable(thing) and ours):
        yield name
    elif not isinstance(thing, type):
        yield name + signature(thing)
    else:
        made = name.startswith(("limitcore", "limits")) or name.endswith(("Draws", "Tolerance"))
        yield name + (signature(thing) if made and not issubclass(thing, Exception) else "")
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        members = {*(field.name for field in fields), *dir(thing)} - {*dir(str), *dir(Exception)}
        if name.startswith(("limitcore", "limits")):
            members -= {"quantities"} if name != "limitcore.Run" else set()
            members &= {*inspect.signature(thing.__init__).parameters, *KEPT}
        for member in sorted(each for each in members if not each.startswith("_")):
            yield from describe(f"{name}.{member}", getattr(thing, member, None))


def public():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            yield from describe(f"{package.__name__}.{name}", getattr(package, name))
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"limitlab {name} {each.opts[0]}" for each in command.params)


def test_the_public_names_and_signatures_are_the_pinned_ones():
    """A release may add a line, or a parameter with a default. It may never take one away."""
    assert list(public()) == (HERE / "public_names.txt").read_text(encoding="utf-8").splitlines()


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
    print(*public(), sep="\n")
