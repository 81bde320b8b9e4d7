from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import compare
from compare.measures import Estimate, Verdict
from compare.summaries import Rate
from limitlab.report.exports import write_junit, write_tables

ALLOWED = {
    "testsuites": {"name", "time", "tests", "failures", "errors"},
    "testsuite": {"name", "tests", "failures", "errors", "skipped", "time"},
    "testcase": {"name", "classname", "time"},
    "failure": {"type", "message"},
    "skipped": {"type", "message"},
}
"""Attributes that junit-10.xsd, of Jenkins's xUnit plugin, permits."""


def test_junit_keeps_to_jenkinss_schema(tmp_path):
    x = np.random.default_rng(0).normal(size=200)
    studies = [(f"s{shift}", "A title", compare.judge(x + shift, stats.norm())) for shift in (0, 3)]
    write_junit(tmp_path / "junit.xml", studies, strict=())
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert {element.tag for element in root.iter()} == ALLOWED.keys()
    for element in root.iter():
        assert element.attrib.keys() <= ALLOWED[element.tag]
    counts = [
        [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] for suite in root
    ]
    assert counts == [["1", "0", "0", "1"], ["1", "1", "0", "0"]]


@pytest.mark.usefixtures("no_pictures")
def test_a_report_is_as_strict_as_its_run(limitlab):
    np.save("x", np.random.default_rng(0).normal(size=200))
    assert (
        limitlab("compare", "x.npy", "--against", "norm()", "--out", "o", "--strict").exit_code == 1
    )
    for options, fails in (((), True), (("--no-strict",), False)):
        assert limitlab("report", "o", *options).exit_code == fails
        assert ("<failure" in Path("o/junit.xml").read_text(encoding="utf-8")) == fails


def test_the_table_of_verdicts_names_a_rate_that_decides(tmp_path):
    rate = Rate("MSE", Verdict.DISAGREES, "Slow.", Estimate(0.5, 0.4, 0.6), 1.0, None, 0.05, None)
    result = compare.judge(np.random.default_rng(0).normal(size=200), stats.norm())
    write_tables(tmp_path, [("s", "A title", replace(result, rates=(rate,)))])
    assert "rate of MSE: 0.500" in (tmp_path / "verdicts.md").read_text(encoding="utf-8")
