import json
import re
import shutil
from pathlib import Path

import pytest

import limitlab
from limitcore import InputError
from limitlab.store.results_json import StoredResults

STORED = Path(__file__).parents[2] / "stored/format-1"


def test_a_released_file_is_written_back_byte_for_byte_but_for_new_fields(tmp_path):
    StoredResults.read(STORED).write(tmp_path)
    written, released = ((each / "results.json").read_text() for each in (tmp_path, STORED))
    assert re.sub(r',\s*("moments": \[\]|"leaps": null|"strict": false)', "", written) == released


def test_a_damaged_field_is_named(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    contents = json.loads((out / "results.json").read_text())
    contents["studies"][1]["checks"][0]["verdict"] = "fine"
    (out / "results.json").write_text(json.dumps(contents))
    with pytest.raises(InputError, match=r"damaged.*studies\.1\.checks\.0\.verdict.*run the study"):
        limitlab.load(out)
