"""The manual's examples run, and print what it says that they print."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

from limitlab.cli import app
from limitlab.schema import named_laws
from limitlab.studies import study
from tests.tiers import quick_only

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert found
    return found


WALKS = ("docs/own-data.md", "docs/own-draws.md", "docs/tutorial.md")
"""Pages all of whose commands are run. On the others, only those whose output is shown."""
TOO_LONG = re.compile(r"limitlab (run *(#|$)|paper)|pytest|benchmarks|--scheduler", re.M)
"""Commands that are not run for their output. The tour and the paper have tests of their own."""
VERDICTS = {
    "README.md": {"agrees"},
    "docs/cluster.md": {"agrees"},
    "docs/four-methods.md": {"agrees"},
    "docs/own-algorithm.md": {"agrees", "disagrees"},
    "docs/own-data.md": {"agrees"},
    "docs/own-draws.md": {"agrees"},
    "docs/paths.md": {"agrees", "disagrees"},
    "docs/python.md": {"agrees", "approaching"},
    "docs/samplers.md": {"agrees"},
    "docs/solver.md": {"agrees"},
    "docs/tutorial.md": {"agrees", "disagrees"},
}
"""Words that a page's examples must print, whether or not it shows their output."""


def examples(page):
    """Each block that is run: the prose before it, its language, its code, and its shown output.

    A `text` block shows the output of the block before it, unless a heading comes between them.
    """
    found = re.findall(r"(.*?)```(\w*)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    for (before, language, code), (between, kind, text) in pairwise([*found, ("", "", "")]):
        shown = text if kind == "text" and not re.search(r"^#", between, re.M) else ""
        if (
            language == "python"
            or (language in ("toml", "sh") and page in WALKS)
            or (language == "sh" and shown and not TOO_LONG.search(code))
        ):
            yield before, language, code, shown


PAGES = [
    page
    for page in ("README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md")))
    if any(examples(page))
]


def words(text):
    """Without the numbers, which may differ between CPUs."""
    return re.findall(r"\w+", re.sub(r"\b\d[\d,.]*(e[-+]?\d+)?[⁰¹²³⁴-⁹]*", " ", text))


def first_line_not_printed(shown, printed):
    """Each line must follow the one before it, word for word. An ellipsis stands for any text."""
    rest = f" {' '.join(words(printed))} "
    for line in re.split(r"\n|\.\.\.|…", shown):
        if wanted := " ".join(words(line)):
            _, found, rest = rest.partition(f" {wanted} ")
            if not found:
                return line
            rest = f" {rest}"
    return None


def command(line):
    if not (parts := shlex.split(line, comments=True)):
        return
    _, _, program, *arguments = parts
    if program == "python":
        exec(arguments[1], {})
        return
    outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert outcome.exit_code == ("exits with 1" in line), outcome.output
    print(outcome.output)


@pytest.mark.usefixtures("own_registry")
@pytest.mark.parametrize("page", quick_only(PAGES, "README.md", "docs/own-draws.md"))
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, seen, expected = {}, set(), set(VERDICTS.get(page, ()))
    for before, language, code, shown in examples(page):
        if language == "toml":
            Path(re.findall(r"`(\w+\.toml)`", before)[-1]).write_text(code, encoding="utf-8")
            continue
        if language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                command(line)
        printed = capsys.readouterr().out
        assert first_line_not_printed(shown, printed) is None, printed
        seen.update(words(printed))
        expected.update(words(shown))
    pyplot.close("all")
    assert expected <= seen
    assert ("disagrees" in seen) == ("disagrees" in expected)


def test_each_page_says_what_its_examples_print():
    showing = {page for page in PAGES if any(shown for *_, shown in examples(page))}
    assert set(PAGES) == showing | set(VERDICTS)


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        ("mean: agrees from n = 1,000 on\n...\nKS 1.2e-05", None),
        ("mean: agrees ... on\nvariance:\n  disagrees", None),
        ("variance: agrees", "variance: agrees"),
        ("mean: disagrees", "mean: disagrees"),
        ("variance\nagrees", "agrees"),
    ],
)
def test_shown_output_may_differ_in_its_numbers_but_not_in_its_words(shown, missing):
    printed = "mean: agrees from n = 100 on\nvariance: disagrees\nKS  0.013"
    assert first_line_not_printed(shown, printed) == missing


def test_the_example_study_loads_and_every_law_is_listed(tmp_path):
    (path := tmp_path / "example.toml").write_text(blocks("docs/studies.md", "toml")[0])
    assert study.load(path, {}).limit.regime == "jump"
    words = re.findall(r"\w+", (ROOT / "docs/studies.md").read_text(encoding="utf-8"))
    assert set(named_laws.NAMES) <= set(words)
