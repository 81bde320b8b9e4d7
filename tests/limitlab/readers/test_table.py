import pytest

from limitcore import InputError
from limitlab.readers.table import read_table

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
    return read_table("table.csv", tmp_path, ["y", "age"], "site")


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
        ("y,age,site\nF,1,a\nM,2,b", r"holds text: \['F', 'M'\]"),
        ("", "empty"),
        ("PK\0\0", "not a text file"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text.encode())
