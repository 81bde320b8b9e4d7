"""Text as editors and spreadsheets save it."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from io import BufferedIOBase, BufferedReader
from pathlib import Path

from limitcore.errors import InputError

_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_OPENERS: dict[bytes, Callable[[BufferedReader], BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}


def unreadable(path: Path, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or error
    return InputError(f"Cannot read {path}: {cause}. Check the path, and that the file is whole.")


def read_text(path: Path, *, most_megabytes: int) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or Windows-1252, with any line ends."""
    most = most_megabytes * 2**20
    try:
        too_large = path.stat().st_size > most
        with path.open("rb") as raw:
            marked = (opener for mark, opener in _OPENERS.items() if re.match(mark, raw.peek(10)))
            file = next(marked, lambda plain: plain)(raw)
            data = b"" if too_large else file.read(most + 1)
    except (OSError, ValueError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise unreadable(path, error) from None
    if too_large or len(data) > most:
        raise InputError(
            f"{path} is over the limit of {most_megabytes} MB. Thin it, or load it yourself and "
            "pass the arrays."
        )
    try:
        text = data.decode(_MARKS.get(data[:2], "utf-8-sig"))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as plain text in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
