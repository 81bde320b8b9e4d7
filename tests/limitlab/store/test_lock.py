import errno
import os

import pytest

from limitcore import InputError, LimitWarning
from limitlab.store import output
from limitlab.store.ownership import Register

fcntl = pytest.importorskip("fcntl")


def test_a_run_that_starts_as_another_ends_keeps_a_third_out(tmp_path):
    with output.locked(tmp_path):
        second = (tmp_path / ".limitlab" / "lock").open()
    with second:
        fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(InputError, match="Another limitlab"), output.locked(tmp_path):
            pass


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_one_writer_on_a_file_system_without_locks(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    for _ in range(2):
        with (
            pytest.warns(LimitWarning, match="has no locks"),
            output.locked(tmp_path),
            pytest.raises(InputError, match="If that run was killed, delete the file"),
            output.locked(tmp_path),
        ):
            pass


def test_a_damaged_register_is_not_believed(tmp_path):
    (tmp_path / ".limitlab").mkdir()
    Register(tmp_path).record({"report.html": ["0a"]})
    assert Register(tmp_path).files == {"report.html": ["0a"]}
    path = tmp_path / ".limitlab" / "files.json"
    path.write_text(path.read_text().replace("report", "repost"))
    assert Register(tmp_path).files == {}
