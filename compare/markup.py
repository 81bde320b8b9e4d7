"""Rows of text as a table in HTML, LaTeX, Markdown or CSV. A cell's text stays text."""

import csv
import html
import io
import re
from collections.abc import Callable, Iterable, Sequence

from compare import latex
from limitcore import inputs
from limitcore.errors import InputError

Rows = Sequence[Sequence[str]]

_LONGEST_UNWRAPPED = 20
_MOST_ROOMY_COLUMNS = 5
_ESTIMATE = re.compile(r"[-+.\deinf]+ \[[-+.\deinf]+, [-+.\deinf]+\]")
_STACKED = "p{5.8em}"
_SMALL = r"\small\setlength{\tabcolsep}{3pt}"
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
    return re.sub(r"[\\`*_<>|$&~#]|(?<=\])[(\[:]", r"\\\g<0>", words)


def markdown_table(
    rows: Rows, *, caption: str | None = None, label: str | None = None, math: bool = False
) -> str:
    _check_heading(caption, label)
    lines = [" | ".join(markdown_text(one_line(cell)) for cell in row) for row in rows]
    lines.insert(1, " | ".join(["---"] * len(rows[0])))
    table = "".join(f"| {line} |\n" for line in lines)
    if caption is None:
        return table

    def escaped(words: str) -> str:
        return re.sub(r"[{}]", r"\\\g<0>", markdown_text(words))  # Braces would hold attributes.

    words = _caption(caption, math=math, write_text=escaped, write_formula=str)
    return f"{table}\nTable: {words}{f' {{#{label}}}' if label else ''}\n"


def _caption(
    caption: str,
    *,
    math: bool,
    write_text: Callable[[str], str],
    write_formula: Callable[[str], str],
) -> str:
    """Write a caption. With `math`, what stands between two dollar signs is a formula."""
    if not math:
        return write_text(one_line(caption))
    parts = re.split(r"(?<!\\)\$", one_line(caption))
    if len(parts) % 2 == 0 or not all(part.strip() for part in parts[1::2]):
        raise InputError(
            "With math=True, each formula in the caption must stand between two single dollar "
            r"signs, as in $\eta = 0.1$. Write \$ to print a dollar sign."
        )
    written = [write_text(part.replace(r"\$", "$")) for part in parts]
    written[1::2] = [f"${write_formula(_checked(part.strip()))}$" for part in parts[1::2]]
    return "".join(written)


def _checked(formula: str) -> str:
    """Keep a formula from swallowing what follows it, by an open brace or a comment."""
    braces = re.sub(r"\\.|[^{}]", "", formula)
    while "{}" in braces:
        braces = braces.replace("{}", "")
    if braces:
        raise InputError(
            f"The braces of ${formula}$ in the caption do not pair up. Close each one, or write "
            r"\{ to print it."
        )
    return re.sub(r"(?<!\\)[%#]", r"\\\g<0>", formula)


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


def latex_table(
    rows: Rows,
    *,
    booktabs: bool = False,
    caption: str | None = None,
    label: str | None = None,
    math: bool = False,
    narrow: bool = False,
    titles: bool = False,
) -> str:
    """Write a table whose symbols are mathematics.

    A `narrow` table is set small and its long cells wrap, to fit a line of 5.5 inches. A table with
    a caption is narrow, and floats. With `titles`, the first column holds users' prose, in which no
    letter is taken for a symbol.
    """
    _check_heading(caption, label)
    rows = [[one_line(cell) for cell in row] for row in rows]
    narrow = narrow or caption is not None
    columns = ["l"] * len(rows[0])
    if narrow:
        columns = [_narrow_column(cells, len(columns)) for cells in zip(*rows, strict=True)]
    header, *body = (_latex_row(row, columns, has_title=titles) for row in rows)
    top, middle, bottom = (r"\toprule", r"\midrule", r"\bottomrule")
    if not booktabs:
        top = middle = bottom = r"\hline"
    lines = [rf"\begin{{tabular}}{{{''.join(columns)}}}", top, header, middle]
    lines += [*body, bottom, r"\end{tabular}"]
    if caption is not None:
        words = _caption(caption, math=math, write_text=latex.text, write_formula=latex.mathematics)
        heading = [r"\begin{table}", r"\centering", rf"\caption{{{words}}}"]
        heading += [rf"\label{{{label}}}"] if label else []
        lines = [*heading, _SMALL, *lines, r"\end{table}"]
    elif narrow:
        lines = ["{" + _SMALL + "%", *lines[:-1], lines[-1] + "}"]
    needs = latex.needs(" ".join([one_line(caption or ""), *map(" ".join, rows)]))
    return "\n".join([*needs, *lines, ""])


def _narrow_column(cells: Sequence[str], count: int) -> str:
    """Choose the type of one of `count` columns. Among many, an interval goes below its value."""
    is_crowded = count > _MOST_ROOMY_COLUMNS
    if any(map(_ESTIMATE.fullmatch, cells)):
        return _STACKED if is_crowded else "l"
    if max(map(len, cells)) <= _LONGEST_UNWRAPPED:
        return "l"
    return r"p{0.19\linewidth}" if is_crowded else r"p{0.3\linewidth}"


def _latex_row(row: Sequence[str], columns: Sequence[str], *, has_title: bool) -> str:
    cells = [latex.with_symbols(cell) for cell in row]
    if has_title:
        cells[0] = latex.text(row[0])
    for i, column in enumerate(columns):
        if column == _STACKED and _ESTIMATE.fullmatch(row[i]):
            cells[i] = cells[i].replace(" [", r"\newline[")
        elif column not in ("l", _STACKED):
            cells[i] = rf"\raggedright {cells[i]}"
    if cells[0].startswith(("[", "*")):  # The command before it would take that as an option.
        cells[0] = "{}" + cells[0]
    return rf"{' & '.join(cells)} \\"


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
