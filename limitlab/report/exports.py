"""The table of verdicts for a paper, and for a CI server."""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from compare import markup
from compare.markup import one_line
from compare.measures import Check, Verdict, for_people
from compare.results import COLUMNS, Result, for_programs
from compare.summaries import Rate

Setting = str | float
Titled = tuple[str, str, Result]
"""A study's name, its title and its result."""


_OUTCOME = ("verdict", "leading check", "at", "KS [95%]", "W₁ [95%]")
_SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "eta0": "η₀", "ell": "ℓ"}
"""The symbols that a paper has for these keys of a study file."""


def _outcome(result: Result) -> tuple[str, ...]:
    check = result.leading
    if check.verdict != result.verdict and len(rows := result._table("deciding", "last")) > 1:
        name, at, ks, w1, _ = rows[1]  # A rate has decided, and no check.
        return result.verdict, name, at, ks, w1
    _, size, ks, w1, _ = for_people([check])[-1]
    if check.kind == "expectation":  # Its gap is W₁ between two points.
        ks, w1 = "–", str(check.rungs[-1].w1)
    at = f"{check.parameter} = {size}" if check.parameter else f"{size} draws"
    return result.verdict, check.name, at, ks, w1


def write_sweep(
    stem: Path, parameters: Sequence[str], results: Mapping[tuple[Setting, ...], Result]
) -> markup.Rows:
    """One row for each point of the grid."""
    rows = [(*parameters, *_OUTCOME)]
    rows += [(*map(str, values), *_outcome(result)) for values, result in results.items()]
    numbers: list[tuple[Setting | None, ...]] = [(*parameters, "study_verdict", *COLUMNS)]
    for values, result in results.items():
        numbers.append((*values, result.verdict, *list(for_programs([result.leading]))[-1]))
    header = [_SYMBOLS.get(name, name) for name in rows[0]]
    table = markup.latex_table([header, *rows[1:]], narrow=True)
    _write(stem.with_name(f"{stem.name}.sweep.tex"), table)
    _write(stem.with_name(f"{stem.name}.sweep.md"), markup.markdown_table(rows))
    _write(stem.with_name(f"{stem.name}.sweep.csv"), markup.csv_table(numbers))
    return rows


def write_tables(folder: Path, studies: Sequence[Titled]) -> None:
    """A summary of all, and a table for each. No study's name holds a dot, so none can clash."""
    rows = [("study", *_OUTCOME), *((title, *_outcome(result)) for _, title, result in studies)]
    for name, _, result in studies:
        checks = result._table("all", "all")
        _write(folder / f"{name}.checks.tex", markup.latex_table(checks, narrow=True))
        _write(folder / f"{name}.checks.md", result.to_markdown())
    _write(folder / "verdicts.tex", markup.latex_table(rows, narrow=True, titles=True))
    _write(folder / "verdicts.md", markup.markdown_table(rows))
    numbers = [(title, *row) for _, title, result in studies for row in for_programs(result.checks)]
    _write(folder / "verdicts.csv", markup.csv_table([("study", *COLUMNS), *numbers]))


def _write(path: Path, contents: str) -> None:
    # Excel reads UTF-8 only after a byte-order mark.
    path.write_bytes(contents.encode("utf-8-sig" if path.suffix == ".csv" else "utf-8"))


def write_junit(path: Path, studies: Sequence[Titled], *, strict: Container[str]) -> None:
    """A test for each check. An undecided one is skipped, or fails in the `strict` studies."""
    root = ElementTree.Element("testsuites", name="limitlab")
    for name, title, result in studies:
        suite = ElementTree.SubElement(root, "testsuite", name=one_line(title))
        wrong_rates = [rate for rate in result.rates if rate.verdict == Verdict.DISAGREES]
        parts: list[Check | Rate] = [*result.checks, *wrong_rates]
        for part in parts:
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=one_line(part.name)
            )
            if part.verdict != Verdict.AGREES:
                fails = name in strict or part.verdict == Verdict.DISAGREES
                tag = "failure" if fails else "skipped"
                message = one_line(f"{part.verdict}. {part.reason}")
                outcome = ElementTree.SubElement(case, tag, message=message)
                outcome.text = "\n".join(map(one_line, repr(part).split("\n")))
    for parent in (root, *root):
        for total, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            parent.set(total, str(len(list(parent.iter(tag)))))
    del root.attrib["skipped"]  # Jenkins's schema allows it only on a single suite.
    ElementTree.indent(root)
    path.write_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
