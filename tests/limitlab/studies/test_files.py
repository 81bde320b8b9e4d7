"""Study files as people really save them."""

import re

import pytest

from limitcore import InputError
from limitlab.rules.tables import READY_MADE
from limitlab.studies import catalogue, study
from tests.limitlab.conftest import QUADRATIC
from tests.limitlab.readers.test_data import CSV, ENCODINGS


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
    _, outline = study.outline(path)
    problem, (warning,) = outline.problem, outline.warnings
    assert "'graz' has one row" in warning
    assert problem.targets.tolist() == [2, 0, 2, 0, 1]
    assert "'bern' (2), 'graz' (1), 'köln' (2)" in problem.summary


RUN_ELSEWHERE = [*(f"rule-{name}" for name in READY_MADE), "wrong-rule-projected-sgd"]
"""The tests of the rules' studies load these, and assert the same of their warnings."""


@pytest.mark.parametrize(
    "name", sorted(set(catalogue.builtin()) - {*catalogue.TOUR, "wrong-limit", *RUN_ELSEWHERE})
)
@pytest.mark.slow
def test_the_studies_outside_the_tour_load_without_a_warning_about_their_limit(name):
    warnings = [
        w for each in study.load_all([catalogue.builtin()[name]], {}) for w in each.warnings
    ]
    assert all("replicas" in warning for warning in warnings)


@pytest.mark.slow
@pytest.mark.parametrize("name", catalogue.TOUR)
def test_the_commented_claim_of_a_builtin_study_can_be_switched_on(tmp_path, name):
    head, marker, claim = (
        catalogue.builtin()[name].read_text(encoding="utf-8").partition("# [limit]")
    )
    (path := tmp_path / "edited.toml").write_text(
        head + re.sub("(?m)^# ", "", marker + claim), encoding="utf-8"
    )
    assert study.load(path, {}).settings["limit"]["kind"] in ("law", "reset", "rule", "rwm")


@pytest.mark.parametrize("value", ["[[true, 0], [0, 1]]", "true"])
def test_true_is_no_number(tmp_path, value):
    text = re.sub(r"(?m)^noise_cov = .*", f"noise_cov = {value}", QUADRATIC)
    (path := tmp_path / "true.toml").write_text(text)
    with pytest.raises(InputError, match=r"noise_cov in \[problem\] takes no true or false"):
        study.load(path, {})
