"""From a file, compressed or not, to its text."""

import os
from pathlib import Path

from limitcore.errors import InputError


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
    return read_utf8(path, most_megabytes=most_megabytes).decode()


def read_utf8(path: Path, *, most_megabytes: int) -> bytes:
    """The text of a plain file, or of one that gzip, bzip2, xz or Zstandard packed."""
    from xopen import xopen

    try:
        # Given a file with no name, xopen goes by the contents.
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        with open(descriptor, "rb") as raw, xopen(raw, "rb", threads=0) as file:
            most = most_megabytes * 2**20
            if raw.seekable():  # Seeking unpacks without keeping, so a huge file takes no memory.
                within_size(path, file.seek(most) + len(file.read(1)), most_megabytes)
                file.seek(0)
                return as_utf8(file.read(), path)
            within_size(path, len(data := file.read(most + 1)), most_megabytes)
            return as_utf8(data, path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each compression library has errors of its own.
        raise unreadable(path, error) from None


def as_utf8(data: bytes, path: Path) -> bytes:
    """From UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Lines then end in a line feed."""
    from bs4.dammit import UnicodeDammit

    if not data.isascii():  # Two copies would take half as long as parsing the numbers does.
        text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
        del data
        data = (text or "").encode()
        del text
    if b"\0" in data:
        raise InputError(f"{path} is not a text file. Save it as plain text in UTF-8.")
    if b"\r" in data:  # Python's csv module doubles the carriage return on Windows.
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removesuffix(b"\x1a")
