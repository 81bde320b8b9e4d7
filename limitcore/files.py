"""Writing a file so that no reader sees half of it, and so that damage is noticed."""

import hashlib
import tempfile
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        (draft := Path(scratch, path.name)).write_bytes(data)
        draft.replace(path)


def sealed(path: Path, data: bytes) -> bytes:
    """The data, then a checksum of them and of the file's name. To Python it is a comment."""
    return data + _seal(path, data)


def read_sealed(path: Path) -> bytes | None:
    """What `sealed` was given. None if the file is missing or has changed in any way."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    data = stored[: -len(_seal(path, b""))]
    return data if stored[len(data) :] == _seal(path, data) else None


def _seal(path: Path, data: bytes) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(data)
    return f"\n# {digest.hexdigest()}\n".encode()
