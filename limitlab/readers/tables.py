"""Open a table in whatever holds it. The contents tell the format, whatever the name is."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import pyarrow as pa

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import layout, names, textfile, typed, workbook
from limitlab.readers.base import Account, Hints
from limitlab.readers.columns import Table
from limitlab.readers.delimited import Delimited

ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Say which file an error comes from."""
    try:
        yield
    except InputError as error:
        named = str(path) in str(error) and not str(error)[0].islower()
        raise InputError(str(error) if named else f"In {path.name}: {error}") from None
    except (OSError, pa.ArrowException) as error:
        raise textfile.unreadable(path, error) from None


@contextmanager
def by_a_library(path: Path) -> Iterator[None]:
    """NumPy, h5py and zipfile have no one error for a damaged file."""
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:
        raise textfile.unreadable(path, error) from None


def first_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError("it is not a plain file. Name the file itself.")
    with path.open("rb") as file:
        start = file.read(8)
    if start[:1] == b"\x80" and start[1:2] in b"\x02\x03\x04\x05":
        raise InputError("it is a pickle, which is never loaded. Save it as .npy, Parquet or CSV.")
    return start


def parsed_json(text: str) -> object:
    """None if the text is not JSON. An object of lists becomes columns while it is parsed."""
    if not re.match(r"\s*(\{|\[\s*[{\[\]]|\[\s*[-\d][^\]\n]*(\]\s*\Z|,?\s*\n))", text):
        return None
    try:
        return json.loads(text, object_pairs_hook=_object)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"it is not whole JSON: {error}. Check that it was saved to its end."
        ) from None


def _object(pairs: list[tuple[str, object]]) -> object:
    if len(contents := dict(pairs)) < len(pairs):
        raise InputError("a name occurs twice in one of its JSON objects. Rename one.")
    return typed.as_chain(contents)


@dataclass(frozen=True)
class Opener:
    account: Account
    hints: Hints
    most_megabytes: int
    wanted: Sequence[str] = ()
    """The names that the user asks for."""
    by_names: bool = False
    """Whether those names alone tell the header, as in a table that may be mostly text."""

    def open(self) -> Table | str:
        """A table, or the text of a file that may hold one."""
        path = self.account.path
        start = first_bytes(path)
        if start.startswith(_PARQUET):
            return typed.Parquet(self.account, self.hints)
        if start.startswith(ZIP):
            with by_a_library(path), zipfile.ZipFile(path) as archive:
                if not set(workbook.MARKS) & set(archive.namelist()):
                    return self._member(archive)
                unpacked = sum(member.file_size for member in archive.infolist())
                textfile.within_size(path, unpacked, self.most_megabytes)
                workbook.check_extent(archive)
        if start.startswith((ZIP, _OLD_EXCEL)):
            textfile.within_size(path, path.stat().st_size, self.most_megabytes)
            return self._sheet()
        return textfile.read_text(path, most_megabytes=self.most_megabytes)

    def delimited(self, text: str, separators: str = layout.SEPARATORS) -> Delimited:
        lines = layout.first_lines(text, self.hints.header or 0)
        search = layout.Search(lines, self.hints, self.account, self.wanted, separators)
        named = self.by_names and self.hints.header != 0
        found = search.by_names() if named else search.by_numbers()
        return Delimited(self.account, self.hints, text, found)

    def _member(self, archive: zipfile.ZipFile) -> str:
        """Archivers on macOS add hidden files."""
        paths = {name: PurePosixPath(name) for name in archive.namelist() if name[-1:] != "/"}
        members = [name for name, path in paths.items() if not path.name.startswith(".")]
        if self.hints.group is not None:
            members = [n for n in members if self.hints.group in (n, paths[n].name)] or members
        if len(members) != 1:
            example = self.hints.option("group", members[0] if members else "NAME")
            raise InputError(
                f"it is an archive of {len(members)} files: {inputs.shown(members)}. Unpack it, or "
                f"name one, as in {example}."
            )
        self._part(members[0], "file")
        path = self.account.path
        textfile.within_size(path, archive.getinfo(members[0]).file_size, self.most_megabytes)
        with archive.open(members[0]) as file:
            return textfile.text_of(file, path, self.most_megabytes)

    def _sheet(self) -> Table:
        """The one sheet that holds a table, or the one whose table has the wanted names."""
        path, fitting = self.account.path, {}
        texts = dict(workbook.sheets(path, self.hints.group))
        for name, text in texts.items() if len(texts) > 1 else ():
            trial = replace(self, account=Account(path, quiet=True))
            with suppress(InputError):
                header = trial.delimited(text, "\t").header
                fitting[name] = all(names.lookup(each, header) for each in self.wanted)
        chosen = [name for name in fitting if fitting[name]] or list(fitting) or list(texts)[:1]
        if len(chosen) > 1:
            raise InputError(
                f"it has several sheets with tables: {inputs.shown(chosen)}. Name one, as in "
                f"{self.hints.option('group', chosen[0])}."
            )
        if not chosen:
            raise InputError("the sheet is empty. Check that the workbook was saved.")
        self._part(chosen[0], "sheet")
        table = self.delimited(texts[chosen[0]], "\t")
        table.place = "row"
        return table

    def _part(self, name: str, kind: str) -> None:
        if self.hints.group not in (None, name, PurePosixPath(name).name):
            raise InputError(f"it has no {kind} {self.hints.group!r}, but only {name!r}.")
        self.account.part = f"{kind} {name!r}"
