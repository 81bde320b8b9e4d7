import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

from limitlab.cli import app
from limitlab.schema import named_laws
from limitlab.studies import study

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert found
    return found


PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text(encoding="utf-8")
]
WALKS = ("docs/own-data.md", "docs/own-draws.md", "docs/tutorial.md")
"""Pages whose commands are run too."""


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, names, printed = (ROOT / page).read_text(encoding="utf-8"), {}, ""
    for before, language, code in re.findall(r"(.*?)```(\w*)\n(.*?)```", text, re.S):
        if language == "python":
            exec(code, names)
        elif language == "toml" and page in WALKS:
            Path(re.findall(r"`(\w+\.toml)`", before)[-1]).write_text(code, encoding="utf-8")
        elif language == "sh" and page in WALKS:
            printed += "".join(map(command, code.splitlines()))
    pyplot.close("all")
    assert "agrees" in printed + capsys.readouterr().out


def command(line):
    _, _, program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        exec(arguments[1], {})
        return ""
    outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert outcome.exit_code == ("exits with 1" in line)
    return outcome.stdout


def test_the_example_study_loads_and_every_law_is_listed(tmp_path):
    (path := tmp_path / "example.toml").write_text(blocks("docs/studies.md", "toml")[0])
    assert study.load(path, {}).limit.regime == "jump"
    words = re.findall(r"\w+", (ROOT / "docs/studies.md").read_text(encoding="utf-8"))
    assert set(named_laws.NAMES) <= set(words)
