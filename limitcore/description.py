"""A limit in words, with its formulas marked and with a short form for a table.

The code that knows a limit builds its description from parts. A string is always plain words,
whatever it holds, so the name of a user's column is never taken for a formula.

>>> claim = words("x tends to ", formula("dX = −M X dt"), detail(", with ", formula("M = 2")))
>>> print(sentences(claim))
x tends to dX = −M X dt, with M = 2.
>>> [piece.text for piece in sentences(claim).headline]
['x tends to ', 'dX = −M X dt', '.']
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

_MOST_ENTRIES = 4
"""Of a matrix that is short enough to stand in a line of text."""
_LONGEST_FORMULA = 135
"""Letters. In a headline, a longer formula loses what is in its deepest brackets."""


@dataclass(frozen=True)
class Piece:
    """A stretch of plain words, or one formula in the theory's notation or in Python's."""

    text: str
    is_formula: bool = False


Line = tuple[Piece, ...]


@dataclass(frozen=True)
class Description:
    """A phrase, or some lines, about a limit. `str` gives the lines as plain text."""

    headline: Line
    """The short form, which is the claim in a report's first table."""
    lines: tuple[Line, ...]

    @property
    def statement(self) -> tuple[Line, ...]:
        """Give the lines with dots in place of their long matrices."""
        return tuple(tuple(map(_shortened, line)) for line in self.lines)

    @property
    def long_lines(self) -> tuple[Line, ...]:
        """Give in full the lines that `statement` shortens."""
        pairs = zip(self.lines, self.statement, strict=True)
        return tuple(line for line, short in pairs if line != short)

    def __str__(self) -> str:
        return "\n".join("".join(piece.text for piece in line) for line in self.lines)


def plain(text: str) -> Description:
    """Describe with words alone. The headline is the first line that is not blank."""
    lines = text.split("\n")
    first = next(filter(str.strip, lines), lines[0])
    return Description(headline=(Piece(first),), lines=tuple((Piece(line),) for line in lines))


def formula(text: str) -> Description:
    """Mark one formula. It goes on one line, though a user may have written it on several."""
    whole = " ".join(text.split()).replace("( ", "(").replace(" )", ")")
    for depth in (math.inf, 3, 2, 1, 0):
        short = _elided(whole, depth)
        if len(short) <= _LONGEST_FORMULA:
            break
    return Description(
        headline=(Piece(short, is_formula=True),), lines=((Piece(whole, is_formula=True),),)
    )


def words(*parts: str | Description) -> Description:
    """Put the parts one after another, both in the text and in the headline."""
    headline: Line = ()
    lines: list[Line] = [()]
    for part in parts:
        described = plain(part) if isinstance(part, str) else part
        headline += described.headline
        lines[-1] += described.lines[0]
        lines += described.lines[1:]
    return Description(headline=_merged(headline), lines=tuple(map(_merged, lines)))


def joined(separator: str, parts: Iterable[str | Description]) -> Description:
    """Put the separator between the parts, as `str.join` does."""
    separated = [each for part in parts for each in (separator, part)]
    return words(*separated[1:])


def detail(*parts: str | Description, short: str | Description = "", fits: int = 0) -> Description:
    """Mark the parts as a detail, for which the headline has `short`.

    A detail of at most `fits` letters stays in the headline.
    """
    whole = words(*parts)
    if 0 < len(str(whole)) <= fits:
        return whole
    return replace(whole, headline=words(short).headline)


def sentences(*parts: Description) -> Description:
    """Give each part a line and a full stop. Their headlines become the clauses of one sentence."""
    clauses = [piece for part in parts if part.headline for piece in (Piece("; "), *part.headline)]
    return Description(
        headline=_merged([*clauses[1:], Piece(".")]),
        lines=tuple(line for part in parts for line in words(part, ".").lines),
    )


def _merged(pieces: Iterable[Piece]) -> Line:
    """Join neighbouring plain words into one piece, and drop the pieces that are empty."""
    line: list[Piece] = []
    for piece in pieces:
        if line and not line[-1].is_formula and not piece.is_formula:
            line[-1] = Piece(line[-1].text + piece.text)
        elif piece.text:
            line.append(piece)
    return tuple(line)


def _shortened(piece: Piece) -> Piece:
    if not piece.is_formula:
        return piece
    return replace(piece, text=_elided(piece.text, math.inf, most_entries=_MOST_ENTRIES))


def _elided(text: str, depth: float, *, most_entries: int = 0) -> str:
    """Put dots for a formula's larger matrices, and for brackets inside `depth` others or more."""
    unclosed = [""]
    for letter in text:
        if letter in "([":
            unclosed.append(letter)
        elif letter in ")]" and len(unclosed) > 1:
            bracket = unclosed.pop() + letter
            is_deep = len(unclosed) > depth and len(bracket) > len("[10]")  # An index stays.
            is_large = bracket.startswith("[[") and bracket.count(",") + 1 > most_entries
            if is_deep or is_large:
                bracket = f"{bracket[0]}…{letter}"
            unclosed[-1] += bracket
        else:
            unclosed[-1] += letter
    return "".join(unclosed)
