"""Rows of text as a table in HTML, LaTeX, Markdown or CSV. A cell's text stays text."""

import csv
import html
import io
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from limitcore import inputs
from limitcore.errors import InputError

Rows = Sequence[Sequence[str]]

_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "₀₁₂₃₄₅₆₇₈₉"
_LONGEST_UNWRAPPED = 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def html_table(rows: Rows, *paragraphs: str) -> str:
    """For a notebook, whose MathJax would read dollar signs without these classes."""

    def cells(tag: str, row: Sequence[str]) -> str:
        return "".join(f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in row)

    first, *rest = [f"<p>{html.escape(words)}</p>" for words in paragraphs] or [""]
    body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows[1:])
    table = f"<table><thead><tr>{cells('th', rows[0])}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{first}{table}{"".join(rest)}</div>'


def one_line(words: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+", " ", words).strip()


def markdown_text(words: str) -> str:
    """A bracket cannot open a link unless another bracket follows its partner."""
    return re.sub(r"[\\`*_<>|$&~#]|(?<=\])[(\[:]", r"\\\g<0>", one_line(words))


def markdown_table(rows: Rows, *, caption: str | None = None, label: str | None = None) -> str:
    _check_heading(caption, label)
    lines = [" | ".join(map(markdown_text, row)) for row in rows]
    lines.insert(1, " | ".join(["---"] * len(rows[0])))
    table = "".join(f"| {line} |\n" for line in lines)
    if caption is None:
        return table
    words = re.sub(r"[{}]", r"\\\g<0>", markdown_text(caption))  # Braces would hold attributes.
    return f"{table}\nTable: {words}{f' {{#{label}}}' if label else ''}\n"


def _check_heading(caption: str | None, label: str | None) -> None:
    if caption is not None:
        inputs.instance("caption", caption, str, "text")
    if label is None:
        return
    if not (isinstance(label, str) and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9:._-]*", label)):
        raise InputError(
            f"label cannot be {inputs.shown(label)}. Use letters, digits and : . _ - alone, as in "
            '"tab:sgd".'
        )
    if caption is None:
        raise InputError("label needs a caption, which gives the table its number. Add caption=.")


@cache
def _latex_encoder() -> Callable[[str], str]:
    from pylatexenc import latexencode

    own = {c: f"\\textsuperscript{{{d}}}" for c, d in zip(_RAISED, "0123456789-", strict=True)}
    own |= {c: f"\\textsubscript{{{i}}}" for i, c in enumerate(_LOWERED)}
    own |= {"|": r"\textbar{}", "‖": r"\ensuremath{\|}", "√": r"\ensuremath{\surd}"}
    codes = {ord(c): code for c, code in own.items()}
    rules = [latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, codes), "defaults"]
    encoder = latexencode.UnicodeToLatexEncoder(conversion_rules=rules, unknown_char_warning=False)
    return encoder.unicode_to_latex


def latex_text(words: str) -> str:
    return _latex_encoder()(one_line(words))


def latex_table(
    rows: Rows, *, booktabs: bool = False, caption: str | None = None, label: str | None = None
) -> str:
    """With a caption it floats, and a long first column wraps so that it fits 5.5 inches."""
    _check_heading(caption, label)
    wraps = caption is not None and max(len(row[0]) for row in rows) > _LONGEST_UNWRAPPED

    def line(row: Sequence[str]) -> str:
        cells = " & ".join(map(latex_text, row))
        # The empty group keeps a leading [ or * from the command before it.
        lead = r"\raggedright " if wraps else "{}" if cells.startswith(("[", "*")) else ""
        return rf"{lead}{cells} \\"

    rules = (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else (r"\hline",) * 3
    columns = (r"p{0.3\linewidth}" if wraps else "l") + "l" * (len(rows[0]) - 1)
    lines = [rf"\begin{{tabular}}{{{columns}}}", rules[0], line(rows[0]), rules[1]]
    lines += [*map(line, rows[1:]), rules[2], r"\end{tabular}"]
    if caption is not None:
        heading = [r"\begin{table}", r"\centering", rf"\caption{{{latex_text(caption)}}}"]
        heading += [rf"\label{{{label}}}"] if label else []
        lines = [*heading, r"\small\setlength{\tabcolsep}{3pt}", *lines, r"\end{table}"]
    return "\n".join([*lines, ""])


def csv_table(rows: Iterable[Sequence[str | float | None]]) -> str:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""

    def inert(cell: str | float | None) -> str | float | None:
        if not isinstance(cell, str):
            return cell
        return "'" + cell if (cell := one_line(cell)).startswith(_FORMULA_STARTS) else cell

    out = io.StringIO()
    # Quotes also keep a cell whole for a spreadsheet that splits at semicolons.
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(inert, row) for row in rows)
    return out.getvalue()
