import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

from limitlab import named_laws, study
from limitlab.cli import app

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert found
    return found


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/samplers.md", "docs/solver.md"]
)
def test_python_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    pyplot.close("all")
    assert "agrees" in capsys.readouterr().out


def test_the_way_from_a_csv_file_to_a_verdict_and_a_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = "docs/own-data.md"
    Path("voters.toml").write_text(blocks(page, "toml")[0], encoding="utf-8")
    printed = ""
    for line in "".join(blocks(page, "sh")).splitlines():
        _, _, program, *arguments = shlex.split(line)
        if program == "python":
            exec(arguments[1], {})
            continue
        outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert outcome.exit_code == 0
        printed += outcome.stdout
    assert "agrees" in printed
    assert "Simulated" in printed
    exec("\n".join(blocks(page, "python")), {})


def test_the_example_study_loads_and_every_law_is_listed(tmp_path):
    (path := tmp_path / "example.toml").write_text(blocks("docs/studies.md", "toml")[0])
    assert study.load(path, {}).limit.regime == "jump"
    words = re.findall(r"\w+", (ROOT / "docs/studies.md").read_text(encoding="utf-8"))
    assert set(named_laws.NAMES) <= set(words)
