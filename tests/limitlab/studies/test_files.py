"""Study files and tables as people really save them."""

import re

import pytest

from limitcore import InputError
from limitlab.readers.table import read_table
from limitlab.studies import catalogue, study
from tests.limitlab.conftest import QUADRATIC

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


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_study_reads_like_the_clean_one(tmp_path, encode):
    text = QUADRATIC.replace("Small", "Größe")
    (tmp_path / "clean.toml").write_bytes(text.encode())
    (tmp_path / "saved.toml").write_bytes(encode(text))
    clean, saved = (study.load(tmp_path / name, {}) for name in ("clean.toml", "saved.toml"))
    assert saved.settings == clean.settings


def test_a_study_finds_its_table_beside_it(tmp_path):
    from statsmodels.datasets import anes96

    builtin = catalogue.builtin()["federated-rare"]
    anes96.load_pandas().data.to_csv(tmp_path / "voters.csv", sep=";", decimal=",")
    (path := tmp_path / "mine.toml").write_text(
        builtin.read_text().replace('"anes96"', '"voters.csv"')
    )
    assert repr(study.load(path, {}).limit) == repr(study.load(builtin, {}).limit)


def test_classes_may_be_text_and_a_client_column_is_optional(tmp_path):
    (tmp_path / "table.csv").write_text(CSV + "0,7,bern \n1,9,Graz\n", encoding="utf-8")
    (path := tmp_path / "classes.toml").write_text(
        '[problem]\nkind = "softmax"\ndata = "table.csv"\n'
        'label = "site"\nfeatures = ["age"]\nridge = 1'
    )
    problem, *_, (warning,) = study.outline(path)
    assert "'graz' has one row" in warning
    assert problem.targets.tolist() == [2, 0, 2, 0, 1]
    assert "'bern' (2), 'graz' (1), 'köln' (2)" in problem.summary


@pytest.mark.parametrize(
    "name", sorted(set(catalogue.builtin()) - {*catalogue.TOUR, "wrong-limit"})
)
def test_the_studies_outside_the_tour_load_without_a_warning_about_their_limit(name):
    warnings = [
        w for each in study.load_all([catalogue.builtin()[name]], {}) for w in each.warnings
    ]
    assert all("replicas" in warning for warning in warnings)


@pytest.mark.parametrize("name", catalogue.TOUR)
def test_the_commented_claim_of_a_builtin_study_can_be_switched_on(tmp_path, name):
    head, marker, claim = (
        catalogue.builtin()[name].read_text(encoding="utf-8").partition("# [limit]")
    )
    (path := tmp_path / "edited.toml").write_text(
        head + re.sub("(?m)^# ", "", marker + claim), encoding="utf-8"
    )
    assert study.load(path, {}).settings["limit"]["kind"] in ("law", "ou", "reset")
