"""Open a table in whatever holds it. The contents tell the format, whatever the name is."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pyarrow as pa

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import textfile
from limitlab.readers.base import Account, Hints
from limitlab.readers.tables import dialect, typed, workbook
from limitlab.readers.tables.columns import Table
from limitlab.readers.tables.delimited import Delimited
from limitlab.readers.tables.layout import Sample

ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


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


def zarr_store(path: Path) -> InputError:
    return InputError(
        "it is a zarr store, which is not read. Convert it to netCDF, with the package zarr "
        f'installed: xarray.open_datatree({path.name!r}, engine="zarr").to_netcdf("draws.nc").'
    )


def first_bytes(path: Path) -> bytes:
    if any((path / mark).is_file() for mark in ZARR_MARKS):
        raise zarr_store(path)
    if path.exists() and not path.is_file():
        raise InputError("it is not a plain file. Name the file itself.")
    with path.open("rb") as file:
        start = file.read(8)
    if start[:1] == b"\x80" and start[1:2] in b"\x02\x03\x04\x05":
        raise InputError("it is a pickle, which is never loaded. Save it as .npy, Parquet or CSV.")
    return start


def parsed_json(text: bytes) -> object:
    """None if the text is not JSON. An object of lists becomes columns while it is parsed."""
    if not re.match(rb"\s*(\{|\[\s*[{\[\]]|\[\s*[-\d][^\]\n]*(\]\s*\Z|,?\s*\n))", text):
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


def _has_only_a_footer(text: bytes) -> bool:
    first = text.find(b"#") - 1
    return first >= 0 and bool(re.compile(rb"(\n# .*)+\n*\Z").match(text, first))


@dataclass(frozen=True)
class Opener:
    account: Account
    hints: Hints
    most_megabytes: int
    wanted: Sequence[str] = ()
    """The names that the user asks for."""
    skips_empty_rows: bool = False
    """In data such a row is no observation. Among draws it is one that failed."""

    def open(self) -> Table | bytes:
        """A table, or in UTF-8 the text of a file that may hold one."""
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
        return textfile.read_utf8(path, most_megabytes=self.most_megabytes)

    def delimited(self, text: bytes, *, has_comments: bool = False) -> Delimited:
        separator, sample = dialect.guess(text, self.hints, self.wanted)
        layout = sample.layout(self.hints)
        # NumPy's text format has its cells between spaces, or its header or footer in a comment.
        is_commented = sample.lines[0].is_comment or _has_only_a_footer(text)
        if layout.header:
            is_commented = layout.header.is_comment
        return Delimited(
            self.account,
            self.hints,
            text,
            separator,
            layout,
            has_comments=has_comments or is_commented or separator == dialect.SPACES,
            skips_empty_rows=self.skips_empty_rows,
        )

    def _member(self, archive: zipfile.ZipFile) -> bytes:
        """Archivers on macOS add hidden files."""
        paths = {name: PurePosixPath(name) for name in archive.namelist() if name[-1:] != "/"}
        if any(path.name in ZARR_MARKS for path in paths.values()):
            raise zarr_store(self.account.path)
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
        size = archive.getinfo(members[0]).file_size
        textfile.within_size(path, size, self.most_megabytes)
        with archive.open(members[0]) as file:
            return textfile.as_utf8(file.read(size), path)

    def _sheet(self) -> Table:
        """The one sheet that holds a table, or the one whose table has the wanted names."""
        sheets = workbook.sheets(self.account.path, self.hints.group)
        samples = {n: workbook.sample(each, self.hints, self.wanted) for n, each in sheets.items()}
        numeric = [name for name, sample in samples.items() if sample.numeric]
        fitting = [name for name in numeric if self._has_the_wanted(samples[name])]
        chosen = fitting or numeric or list(sheets)[:1]
        if len(chosen) > 1:
            raise InputError(
                f"it has several sheets with tables: {inputs.shown(chosen)}. Name one, as in "
                f"{self.hints.option('group', chosen[0])}."
            )
        if not chosen:
            raise InputError("the sheet is empty. Check that the workbook was saved.")
        self._part(chosen[0], "sheet")
        name = chosen[0]
        return workbook.Sheet(
            self.account, self.hints, sheets[name], samples[name], self.skips_empty_rows
        )

    def _has_the_wanted(self, sample: Sample) -> bool:
        return any(sample.matches(line) == len(self.wanted) for line in sample.headers)

    def _part(self, name: str, kind: str) -> None:
        if self.hints.group not in (None, name, PurePosixPath(name).name):
            raise InputError(f"it has no {kind} {self.hints.group!r}, but only {name!r}.")
        self.account.part = f"{kind} {name!r}"
