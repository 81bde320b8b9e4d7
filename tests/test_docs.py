"""The manual's examples run, and print what it says that they print.

One seed may give other numbers on another CPU, so a shown number is held to the printed one as two
independent estimates are. `allowed` has the allowances. What a search chooses, such as its ladder
and its replicas, has no sampling error that could be stated, and the manual shows … in its place.
"""

import re
import shlex
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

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


WALKS = ("docs/own-data.md", "docs/own-draws.md", "docs/tuning.md", "docs/tutorial.md")
"""Pages all of whose commands are run. On the others, only those whose output is shown."""
TOO_LONG = re.compile(r"limitlab (run *(#|$)|paper)|pytest|benchmarks|--scheduler", re.M)
"""Commands that are not run for their output. The tour and the paper have tests of their own."""
VERDICTS = {
    "docs/cluster.md": {"agrees"},
    "docs/figures.md": {"agrees"},
    "docs/python.md": {"agrees"},
    "docs/solver.md": {"agrees"},
}
"""Words that a page's examples must print, whether or not it shows their output."""


def examples(page):
    """Each block that is run: the prose before it, its language, its code, and its shown output.

    A `text` block shows the output of the block before it, unless a heading comes between them.
    """
    parts = re.split(r"(?s)```(\w*)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))
    found = zip(parts[:-1:3], parts[1::3], parts[2::3], strict=True)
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


NUMBER = r"(?:[-−]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?(?: × 10)?[⁻⁰¹²³⁴-⁹]*)"
DIGITS = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",")
RADII = 3
"""Of a 95% interval. That is about four standard errors of the difference of two estimates."""
FACTOR = 3
"""For a measured threshold. A crossing is within a factor of 2 of the truth, and 2^√2 is near 3."""


class Span(NamedTuple):
    low: float
    high: float


def value(number):
    """Read 1,024, 1.2e-05, 10¹² or 2.4 × 10¹⁴."""
    plain, power = re.fullmatch(r"(.*?)([⁻⁰¹²³⁴-⁹]*)", number).groups()
    base = float(plain.removesuffix(" × 10").translate(DIGITS))
    exponent = int(power.translate(DIGITS) or 1)
    return base * 10.0**exponent if plain.endswith(" × 10") else base**exponent


def last_digit(number):
    """Give the unit of the last decimal that is shown. A whole number is a count, and has none."""
    decimals = re.search(r"\.(\d+)", number)
    if not decimals:
        return 0.0
    return 1.001 * value("1" + number[decimals.end() :]) / 10 ** len(decimals[1])


def allowed(line):
    """Give the span that each number of a shown line allows, by its position.

    A number that fits no pattern below must be shown only to the digits that its sampling error
    leaves. It may then be off by one in its last decimal.
    """
    spans = {}

    def each(pattern):
        return re.finditer(pattern.replace("#", f"({NUMBER})"), line)

    def allow(match, radius=0.0, factor=1.0):
        for group, number in enumerate(match.groups(), start=1):
            if number:
                centre = value(number)
                spans[match.start(group)] = Span(centre / factor - radius, centre * factor + radius)

    for match in each("#"):
        allow(match, radius=last_digit(match[1]))
    for match in each(r"# \[#, #\]"):
        centre, low, high = map(value, match.groups())
        allow(match, radius=RADII * max(centre - low, high - centre))
    for match in each("# ± #"):
        allow(match, radius=RADII * value(match[2]))
    for pattern in (r"≈ # on \(95%: # to #\)", "An error of #", "or of #% in the variance"):
        for match in each(pattern):
            allow(match, factor=FACTOR)
    for match in each("[Ww]ithin # in (?:KS and # in )?"):  # Tolerances are not measured.
        allow(match)
    return spans


def tokens(text):
    return list(re.finditer(rf"({NUMBER})|[^\W\d]\w*", text))


def words(text):
    return [token[0] for token in tokens(text) if not token[1]]


def fits(shown, printed, spans):
    if shown[1] and printed[1]:
        span = spans[shown.start()]
        return span.low <= value(printed[1]) <= span.high
    return shown[0] == printed[0]


def first_line_not_printed(shown, printed):
    """Each line must follow the one before it. An ellipsis stands for any text."""
    rest = tokens(printed)
    for line in re.split(r"\n|\.\.\.|…", shown):
        wanted = tokens(line)
        spans = allowed(line)
        for start in range(len(rest) - len(wanted) + 1):
            end = start + len(wanted)
            if all(fits(a, b, spans) for a, b in zip(wanted, rest[start:end], strict=True)):
                rest = rest[end:]
                break
        else:
            return line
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
@pytest.mark.parametrize("page", quick_only(PAGES, "README.md"))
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


PRINTED = """mean: agrees. Within 0.02 in KS and 0.05 in W₁ from n ≈ 240 on (95%: 150 to 380).
An error of 0.04 standard deviations in the mean, or of 11% in the variance.
variance: disagrees in 7 checks
KS  0.013 [0.006, 0.021]  mean -1.504 ± 0.009  MSE 1.16e-05 at 2.4 × 10¹⁴ and 10¹²"""


@pytest.mark.parametrize(
    "shown",
    [
        PRINTED,
        "mean: agrees ... on\nvariance:\n  disagrees",
        "from n ≈ 500 on (95%: 300 to 1,000)",
        "An error of 0.06 … or of 8% in the variance",
        "KS 0.020 [0.012, 0.027]",
        "mean −1.49 ± 0.01",
        "MSE 1.17e-05 at 2.5 × 10¹⁴ and 1,000,000,000,000",
    ],
)
def test_shown_output_may_differ_by_its_sampling_error(shown):
    assert first_line_not_printed(shown, PRINTED) is None


@pytest.mark.parametrize(
    "shown",
    [
        "variance: agrees",
        "mean: disagrees",
        "variance\nagrees",
        "Within 0.03 in KS",
        "Within 0.02 in KS and 0.04 in W₁",
        "from n ≈ 1,000 on (95%: 300 to 1,100)",
        "from n ≈ 240 on (95%: 15 to 380)",
        "An error of 0.004",
        "or of 40% in the variance",
        "in 8 checks",
        "KS 0.045 [0.038, 0.053]",
        "mean -1.55 ± 0.009",
        "mean 1.504 ± 0.009",
        "MSE 1.18e-05",
        "MSE 1.16e-06",
        "at 2.4 × 10¹³",
        "and 10¹¹",
    ],
)
def test_a_wrong_word_or_number_is_caught(shown):
    assert first_line_not_printed(shown, PRINTED) == shown.splitlines()[-1]


def test_the_example_study_loads_and_every_law_is_listed(tmp_path):
    (path := tmp_path / "example.toml").write_text(blocks("docs/studies.md", "toml")[0])
    assert study.load(path, {}).limit.regime == "jump"
    words = re.findall(r"\w+", (ROOT / "docs/studies.md").read_text(encoding="utf-8"))
    assert set(named_laws.NAMES) <= set(words)
