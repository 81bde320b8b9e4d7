import json
import shutil
from pathlib import Path

import pytest

import limitlab
from limitcore import InputError
from limitlab.store.results_json import StoredResults

STORED = Path(__file__).parents[2] / "stored/format-1"


def released_part(written, released):
    """Drop the fields that the released file lacks, at any depth, and keep the others' order."""
    if isinstance(written, dict) and isinstance(released, dict):
        kept = (key for key in written if key in released)
        return {key: released_part(written[key], released[key]) for key in kept}
    if isinstance(written, list) and isinstance(released, list):
        return [released_part(*pair) for pair in zip(written, released, strict=True)]
    return written


@pytest.mark.parametrize("folder", sorted(STORED.parent.glob("format-*")), ids=lambda f: f.name)
def test_a_released_file_is_written_back_byte_for_byte_but_for_new_fields(folder, tmp_path):
    StoredResults.read(folder).write(tmp_path)
    written = (tmp_path / "results.json").read_text()
    released = (folder / "results.json").read_text()
    contents = json.loads(written)
    assert written == json.dumps(contents, indent=1) + "\n"
    assert json.dumps(released_part(contents, json.loads(released)), indent=1) + "\n" == released


def test_a_damaged_field_is_named(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    contents = json.loads((out / "results.json").read_text())
    contents["studies"][1]["checks"][0]["verdict"] = "fine"
    (out / "results.json").write_text(json.dumps(contents))
    with pytest.raises(InputError, match=r"damaged.*studies\.1\.checks\.0\.verdict.*run the study"):
        limitlab.load(out)
