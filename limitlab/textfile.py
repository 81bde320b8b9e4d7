"""Text as editors and spreadsheets save it."""

import codecs
from pathlib import Path

from limitcore import InputError

_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def read_text(path: Path, *, most_megabytes: int) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or Windows-1252, with any line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(most_megabytes * 2**20 + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {path}: {cause}. Check the path.") from None
    if len(data) > most_megabytes * 2**20:
        raise InputError(
            f"{path} is over the limit of {most_megabytes} MB. Use the Python interface."
        )
    try:
        text = data.decode(_MARKS.get(data[:2], "utf-8-sig"))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as plain text in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
