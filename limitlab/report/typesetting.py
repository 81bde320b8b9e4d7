"""A line of a limit's description as HTML, with its formulas in MathML and all else escaped."""

from markupsafe import Markup, escape

from limitcore.description import Line, Piece
from limitlab.report import mathml

_STOPS = (",", ".", ";", ":")


def typeset(line: Line) -> Markup:
    """Set the line. A formula takes in the punctuation after it, which must not begin a line."""
    html = Markup()
    stop = ""
    for piece, following in zip(line, (*line, Piece(""))[1:], strict=True):
        if piece.is_formula:
            has_stop = not following.is_formula and following.text.startswith(_STOPS)
            stop = following.text[0] if has_stop else ""
            html += _formula(piece.text, stop)
        else:
            html += escape(piece.text.removeprefix(stop))
            stop = ""
    return html


def _formula(text: str, stop: str) -> Markup:
    """A formula whose brackets are nested too deeply for the parser stays as text."""
    try:
        return mathml.of(text, stop)
    except RecursionError:
        return escape(text + stop)
