"""From a file, compressed or not, to its text."""

import logging
import os
from pathlib import Path
from typing import IO

from limitcore.errors import InputError

_PIECE = 2**22
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # It complains of an empty file.


def unreadable(path: Path, error: BaseException) -> InputError:
    cause = str(getattr(error, "strerror", None) or error).rstrip(".")
    return InputError(f"Cannot read {path}: {cause}. Check the path, and that the file is whole.")


def within_size(path: Path, size: int, most_megabytes: int) -> None:
    if size > most_megabytes * 2**20:
        raise InputError(
            f"{path} is over the limit of {most_megabytes} MB, unpacked. Thin it, or load it "
            "yourself and pass the arrays."
        )


def read_text(path: Path, *, most_megabytes: int) -> str:
    """The text of a plain file, or of one that gzip, bzip2, xz or Zstandard packed."""
    from xopen import xopen

    try:
        # Given a file with no name, xopen goes by the contents.
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        with open(descriptor, "rb") as raw, xopen(raw, "rb", threads=0) as file:
            if raw.seekable():  # Seeking unpacks without keeping, so a huge file takes no memory.
                end = file.seek(most_megabytes * 2**20)
                within_size(path, end + len(file.read(1)), most_megabytes)
                file.seek(0)
            return text_of(file, path, most_megabytes)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each compression library has errors of its own.
        raise unreadable(path, error) from None


def text_of(file: IO[bytes], path: Path, most_megabytes: int) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Lines then end in a line feed."""
    from bs4.dammit import UnicodeDammit

    if not (data := _contents(file, path, most_megabytes)):
        return ""
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
    del data
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as plain text in UTF-8.")
    if "\r" not in text and not text.endswith("\x1a"):
        return text
    data = text.encode()  # With one emoji in it, each copy of the text would take 4 times as much.
    del text
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\x1a")
    return data.decode()


def _contents(file: IO[bytes], path: Path, most_megabytes: int) -> bytes:
    pieces, size = [], 0
    while piece := file.read(_PIECE):
        within_size(path, size := size + len(piece), most_megabytes)
        pieces.append(piece)
    return b"".join(pieces)
