"""Find the formulas in a limit's description, and write them as MathML.

A description is stored as plain text, in the theory's notation with users' Python formulas inside.
No symbol is evaluated or reordered, and every piece of the text is escaped.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from markupsafe import Markup, escape

from limitlab.report import mathml

_OPERATORS = {"=", "+", "−", "-", "∘", "*", "/", "**"}
_SYMBOL = re.compile(r"d?[B-HJ-Zb-zΑ-Ωα-ωℓ][₀-₉₋′*]*")
_NOTATION = re.compile(r"[\^√∇]|\*\*|\w_[A-Z]\b|\[[-\d\[]|^d\w/d|^[\w′]{1,2}\(\w\)$|^\(.*\)/")
_MOST_NESTED = 120
"""Brackets and powers in one word. With more, they could be nested too deeply to set."""


def words_of(line: str) -> list[str]:
    """Split at the spaces that are in no brackets."""
    words: list[str] = []
    depth = 0
    for piece in line.split():
        if depth > 0:
            words[-1] += f" {piece}"
        else:
            words.append(piece)
        depth = max(depth + sum(map(piece.count, "([")) - sum(map(piece.count, ")]")), 0)
    return words


def typeset(line: str) -> Markup:
    """As HTML. What is not plainly a formula stays as it is."""
    return Markup(" ").join(piece for clause in _clauses(words_of(line)) for piece in _set(*clause))


def _clauses(words: list[str]) -> Iterator[tuple[list[str], str]]:
    """Each with the punctuation that ends it."""
    clause: list[str] = []
    for word in words:
        stop = word[-1] if word[-1] in ",.;:" and len(word) > 1 else ""
        clause.append(word.removesuffix(stop))
        if stop:
            yield clause, stop
            clause = []
    if clause:
        yield clause, ""


def _set(words: list[str], stop: str) -> list[Markup]:
    def in_formula(i: int) -> bool:
        word, around = words[i], {*words[max(i - 1, 0) : i + 2]}
        before_differential = i + 1 < len(words) and words[i + 1] in ("dt", "dW") and "=" in words
        if word == "your" or len(re.findall(r"[(\[√^]|\*\*", word)) > _MOST_NESTED:
            return False
        return bool(
            around & _OPERATORS
            or before_differential
            or _SYMBOL.fullmatch(word)
            or _NOTATION.search(word)
        )

    pieces = []
    for is_formula, run in groupby(range(len(words)), in_formula):
        places = list(run)
        part, end = " ".join(words[i] for i in places), stop if places[-1] + 1 == len(words) else ""
        pieces.append(mathml.of(part, end) if is_formula else escape(part + end))
    return pieces
