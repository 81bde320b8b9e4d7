"""The one guess about a table of text: what separates its cells."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from limitcore.errors import InputError
from limitlab.readers.base import Hints
from limitlab.readers.tables import cells
from limitlab.readers.tables.layout import SAMPLE_LINES, Line, Sample

SPACES = " "
"""Any run of spaces and tabs, as for NumPy's loadtxt."""
ONE_COLUMN = "\x01"
"""A separator that no text holds."""
COMMENT = r'[ \t]*"?#(?![^ \t,;"\n])'
"""A # that stands alone. In #N/A or #1 it begins a cell."""
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_SAMPLE_BYTES = 2**20
_LONGEST_LINE = 2**24


def guess(data: bytes, hints: Hints, wanted: Sequence[str]) -> tuple[str, Sample]:
    """Return the separator, and the first lines as it splits them."""
    lines = _first_lines(data, hints.header or 0)

    def split_at(separator: str) -> Sample:
        return Sample(list(_split(lines, separator)), wanted)

    if told := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1])):  # As Excel reads it.
        lines[0] = "\n"
        if told[1] in _SEPARATORS and (sample := split_at(told[1])).length > 1:
            return told[1], sample
    text = "".join(lines)
    present = [each for each in _SEPARATORS if each in text]
    samples = {separator: split_at(separator) for separator in present}
    splitting = [separator for separator, sample in samples.items() if sample.length > 1]
    separator = max(splitting, key=lambda each: _merit(samples[each]), default=ONE_COLUMN)
    spaced = samples.get(SPACES)
    if spaced and separator in ("\t", ",") and _lie_between_spaces(samples[separator], spaced):
        return SPACES, spaced
    if separator == "," and samples[","].length == 2:
        single = split_at(ONE_COLUMN)
        if _commas_are_decimal(samples[","], single, hints):
            return ONE_COLUMN, single
    return separator, samples.get(separator) or split_at(ONE_COLUMN)


def _merit(sample: Sample) -> tuple[int, bool]:
    """The wanted names count first, and then whether any column holds numbers."""
    return max(map(sample.matches, sample.headers), default=0), bool(sample.numeric)


def _lie_between_spaces(sample: Sample, spaced: Sample) -> bool:
    """Whether some cells are several numbers, as where MontePython mixes spaces and tabs."""
    if sample.headers and not spaced.headers:
        return False
    for cell in sample.rows[len(sample.rows) // 2].cells:
        if len(cell.split()) > 1 and all(map(cells.is_number, cell.split())):
            return len(spaced.numeric) >= len(sample.numeric)
    return False


def _commas_are_decimal(pairs: Sample, single: Sample, hints: Hints) -> bool:
    """Tell whether rows such as 12,5 are one number or two, and refuse if nothing says."""
    first = pairs.first_numbers or pairs.rows[0]
    paired = {row.number for row in pairs.rows if row.number >= first.number}
    words = [row.cells[0].strip() for row in single.rows if row.number in paired]
    words = [word for word in words if not any(map(cells.is_missing, word.split(",")))]
    if first.is_quoted or 2 * sum(map(cells.is_number, words)) <= len(words):
        return False
    if hints.decimal:
        return hints.decimal == ","
    header_lines = {hints.header, *(line.number for line in pairs.headers)}
    if not first.cells[0].strip():
        header_lines.add(first.number)  # pandas writes ",0" above a series with no name.
    texts = [x.cells[0] for x in single.lines if x.number in header_lines]
    has_two_names = any("," in text for text in texts)
    is_two = has_two_names and not any(", " in text for text in texts)
    # No program writes a whole number as 05 or as -0.
    is_one = any(re.search(r",0\d|^-0,", word) for word in words)
    if is_two and not is_one:
        return False
    if not has_two_names:
        whole = [x for x in single.rows if re.fullmatch(r"[+-]?\d+", x.cells[0].strip())]
        is_named = not texts and any(map(single.matches, single.headers))
        if is_one or is_named or len(whole) > 1:
            return True
    raise InputError(
        f"{words[0]!r} may be two numbers, or one with a decimal comma. Give "
        f"{hints.option('decimal', '.')} if it is two, and {hints.option('decimal', ',')} if it is "
        "one."
    )


def _first_lines(data: bytes, beyond: int) -> list[str]:
    """Enough to hold some rows, however many comments come first."""
    lines: list[str] = []
    count = size = 0
    for line in io.BytesIO(data):
        if len(line) > _LONGEST_LINE:
            raise InputError(
                f"it has a line of {len(line):,} characters, and the limit is {_LONGEST_LINE:,}. "
                "Write one row for each draw, with only the variables that you compare."
            )
        lines.append(line.decode())
        if len(lines) >= beyond and line.strip() and not re.match(COMMENT, lines[-1]):
            count += 1
            size += len(line)
        if count >= SAMPLE_LINES or (size > _SAMPLE_BYTES and count > 8):
            break
    return lines


def _split(lines: Sequence[str], separator: str) -> Iterator[Line]:
    """A quoted cell may span lines. In a comment, a quote means nothing."""
    if separator == SPACES:
        lines = [" ".join(line.split()) + "\n" for line in lines]
    is_comment = [bool(re.match(COMMENT, line)) for line in lines]
    bare = ["\n" if comment else line for line, comment in zip(lines, is_comment, strict=True)]
    reader = csv.reader(bare, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            line = lines[start]
            if is_comment[start] or (line.startswith("#") and not _is_row(row)):
                is_last = start + 1 == len(lines) or not is_comment[start + 1]
                yield from _comment(start + 1, line, separator) if is_last else ()
            elif any(map(str.strip, row)) or line.strip() == '""':  # So pandas writes a lone NaN.
                yield Line(start + 1, row, is_quoted=line.lstrip().startswith('"'))
            start = reader.line_num
    except csv.Error:  # One huge cell: this is not the separator, or a quote is left open.
        return


def _is_row(row: Sequence[str]) -> bool:
    """A line such as #1,0.5 or #N/A is a row, and #a,b is a header behind a #."""
    return any(map(cells.is_number, row)) or not cells.is_word(row[0])


def _comment(number: int, line: str, separator: str) -> Iterator[Line]:
    """The ways in which a comment may name the columns. Its own separator may be another."""
    line = line.rstrip("\n")
    words = line.partition("#")[2].lstrip(" ").replace('"', "")
    for row in (words.split(separator), line.replace('"', "").split(separator)):
        yield Line(number, row, is_comment=True)
    for row in (re.split(r"[,;\t|]", words), words.split()):
        yield Line(number, row, is_comment=True)
