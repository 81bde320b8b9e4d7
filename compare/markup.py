"""Rows of text as a table in HTML, LaTeX, Markdown or CSV. A cell's text stays text."""

import csv
import html
import io
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

Rows = Sequence[Sequence[str]]

_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "₀₁₂₃₄₅₆₇₈₉"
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


def markdown_table(rows: Rows) -> str:
    lines = [" | ".join(map(markdown_text, row)) for row in rows]
    lines.insert(1, " | ".join(["---"] * len(rows[0])))
    return "".join(f"| {line} |\n" for line in lines)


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


def latex_table(rows: Rows) -> str:
    """It needs no package. The empty group keeps a leading [ or * from the \\\\ before it."""
    header, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in rows)
    body = ["{}" + line if line.startswith(("[", "*")) else line for line in body]
    lines = [f"\\begin{{tabular}}{{{'l' * len(rows[0])}}}", r"\hline", header, r"\hline", *body]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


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
