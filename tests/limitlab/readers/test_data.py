import uuid
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import pytest
from pyarrow import parquet

from limitcore import InputError
from limitlab import read_data
from limitlab.projected.problems import LogisticTable
from limitlab.readers.data import read_table
from tests.limitlab.readers.formats import CONTAINERS, file, saved, workbook

CSV = "y,age,site\n1,20.5,Köln\n0,-31,Bern\n1,4e1,Köln\n"


CLEAN = {"y": [1, 0, 1], "age": [20.5, -31, 40], "site": ["köln", "bern", "köln"]}


ENCODINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
}


LAYOUTS = {
    "clean": CSV,
    "semicolons": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "title": "Survey, by age\n\n" + CSV,
    "empty rows": CSV.replace("\n0", "\n,,\n\n0"),
    "case and spaces": CSV.replace("y,age", "Y, Age ").replace("Bern", " BERN"),
    "R": '"","y","age","site"\n"1",TRUE,20.5,"Köln"\n"2",FALSE,-31,"Bern"\n"3",TRUE,40,"Köln"\n',
}


def read(tmp_path, data):
    (tmp_path / "table.csv").write_bytes(data)
    columns, _ = read_table("table.csv", tmp_path, ["y", "age"], "site")
    return {name: list(column) for name, column in columns.items()}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_table_reads_like_the_clean_one(tmp_path, text, encode):
    assert read(tmp_path, encode(text)) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("-31", "NA"), "line 3 has no value in column 'age'"),
        (CSV.replace("-31", "31 y"), "line 3 holds '31 y'"),
        (CSV.replace("-31", '"1,234"'), "decimal mark or a thousands separator"),
        (CSV.replace("-31", "1,5"), "line 3 has 4 cells"),
        (CSV + "1,2", "line 5 has 2 cells"),
        (CSV.replace("age", "ages"), "Did you mean 'ages'"),
        ("y,age,age,site\n1,2,3,a", "2 columns are named"),
        ('y,age,site,note\n1,2,a,"5 inch\n0,3,b,ok\n', "line 2 has a stray"),
        ("y;age;site\n1;1.250;a\n0;980;b", "thousands separator"),
        (CSV.replace("Bern", "NA"), "line 3 names no client"),
        (CSV + "1,30,Total", "row of totals"),
        (CSV.replace("-31", "true"), "line 3 holds 'true' .* among numbers"),
        ("", "empty"),
        ("PK\0\0", "not a text file"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text.encode())


PATIENTS = pandas.DataFrame(
    {
        "ill": ["Y", "N", "N", "Y", "N", "Y"],
        "grade": [2, 1, 1, 2, 1, 2],
        "age": [31.5, 64, 45, 52, 40, 38],
        "ward": ["West", "east", "North", "west", "East", "north"],
    }
)


def problem(contents, label="ill", **keys):
    keys = {"features": ["age", "ward"], "standardize": False, "ridge": 0.1} | keys
    return LogisticTable(data=file(contents), label=label, **keys).build(Path())


@pytest.mark.parametrize("save", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(
    ("label", "coding"), [("ill", "'y' is coded as 1"), ("grade", "2 is coded")]
)
def test_text_and_any_two_classes_are_coded(save, label, coding):
    found = problem(save(PATIENTS), label)
    assert found.targets.tolist() == [1, -1, -1, 1, -1, 1]
    expected = [[1] * 6, PATIENTS.age, [0, 0, 1, 0, 0, 1], [1, 0, 0, 1, 0, 0]]
    np.testing.assert_array_equal(found.features.T, expected)
    for words in (coding, "age, ward = north, ward = west", "each value but 'east'"):
        assert words in found.summary


@pytest.mark.parametrize("name", [name for name in CONTAINERS if name != "write.table"])
def test_every_column_is_read_in_python(name):
    frame = PATIENTS.copy()
    frame.loc[1, ["age", "ward"]] = None
    columns = read_data(file(CONTAINERS[name](frame)))
    assert list(columns) == list(frame)
    np.testing.assert_array_equal(columns["age"], frame.age)
    assert list(columns["ward"][:3]) == ["west", None, "north"]


@pytest.mark.parametrize(
    ("ward", "message"),
    [
        (["3 kg", "4 kg"] * 3, "numbers with a unit"),
        (["$1,200", "$900"] * 3, "numbers with a unit"),
        (list("abcdef"), "6 different texts in 6 rows"),
        (["a"] * 6, "constant"),
        (["a", "b", "a", "b", "a", "7"], "line 2 holds 'a'"),
        (["a", "b", "a", "b", "a", "NA"], "line 7 names no value"),
    ],
)
def test_text_that_is_no_category_is_refused(ward, message):
    with pytest.raises(InputError, match=message):
        problem(PATIENTS.assign(ward=ward).to_csv())


def test_the_summary_says_what_was_left_out():
    text = "Patients\n" + PATIENTS.to_csv().replace("\n3,", "\n,,,,\n#3,")
    assert "read 6 rows. Left out: 1 row above the header, 1 empty row." in problem(text).summary


def test_a_study_names_its_sheet():
    book = workbook(first=PATIENTS, second=PATIENTS.assign(age=PATIENTS.age + 1))
    with pytest.raises(InputError, match='sheet = "first"'):
        problem(book)
    assert problem(book, sheet="second").features[0, 1] == 32.5


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([uuid.UUID(int=2**127 + i).bytes for i in range(3)] * 2, pa.binary(16)),
        pa.array([uuid.UUID(int=i).bytes for i in range(3)] * 2, pa.binary(16)),
        pa.array([2**60 + i for i in range(3)] * 2),
    ],
    ids=["UUID", "UUID that is valid text", "long"],
)
def test_clients_with_long_keys_are_kept_apart(keys):
    table = pa.table(PATIENTS).append_column("site", keys)
    contents = saved(lambda buffer: parquet.write_table(table, buffer))
    assert len(problem(contents, client="site").offsets) == 3 + 1
    assert len(set(read_data("draws")["site"])) == 3


def test_a_sheet_of_data_that_ends_in_errors_is_refused():
    errors = pandas.DataFrame([["#NUM!"] * 4] * 2, columns=PATIENTS.columns)
    with pytest.raises(InputError, match="row 8 "):
        problem(workbook(main=pandas.concat([PATIENTS, errors])))
