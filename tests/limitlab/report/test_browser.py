"""The report as a co-author sees it: on a desk, on a phone and on paper."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import compare
import limitlab
import limits
from compare.pairing import your_claim
from limitcore.description import detail, sentences, words
from tests.limitlab.report.test_report import NASTY
from tests.limitlab.test_tour import broken_images, visit

pytestmark = [pytest.mark.slow, pytest.mark.truetype]

PHONE, A4_TEXT = 360, 673
"""Pixels. The second is A4 less the report's margins."""
DATA = f"The data have 9 rows. The weights are those of a*b = [[1]], {NASTY}."
CUT_OFF = """reachable => [...document.body.querySelectorAll("*")].filter(each =>
    each.checkVisibility() && !(reachable && each.parentElement.closest(".scroll, .matrix"))
    && each.getBoundingClientRect().right > document.documentElement.clientWidth + 1
).map(each => each.tagName)"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 6)) / 30
    process = limits.OrnsteinUhlenbeck(np.eye(6) + root, root @ root.T)
    long = " + ".join(f"{k}*sqrt(1 + x**{k})" for k in range(2, 20))
    x = rng.normal(size=3000)
    right = compare.judge({10: x + 1, 100: x, 1000: x}, stats.norm(), tolerance=0.05, name=NASTY)
    vectors = {n: process.stationary.rvs(500, rng=n) + 1 for n in (1, 30, 1000)}
    wrong = compare.judge(vectors, process.stationary)
    equation = your_claim(limits.JumpDiffusion(drift=long).description)
    with_data = sentences(detail(DATA[:-1]), words("x tends to the ", process.description))
    results = {
        "Right": replace(right, limit=str(equation), _description=equation),
        NASTY + "w" * 80: replace(wrong, limit=str(with_data), _description=with_data),
    }
    return limitlab.save(results, tmp_path_factory.mktemp("report"))


def opened(page, report, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert visit(page, report) == []
    assert broken_images(page) == page.locator("script").count() == 0
    return page.locator(".study").last


def side_by_side(study):
    figure, table = (study.locator(f".evidence {tag}").bounding_box() for tag in ("img", "table"))
    return figure["x"] + figure["width"] <= table["x"] and abs(figure["y"] - table["y"]) < 5


def test_on_a_desk(page, report):
    study = opened(page, report, 1100)
    right, wrong = (
        row.locator("td").all_inner_texts() for row in page.locator("#verdicts tbody tr").all()
    )
    assert (right[1], wrong[1]) == ("agrees", "disagrees")
    assert right[3].split()[:5] == ["from", "n", "=", "100", "on"]
    assert "Ornstein–Uhlenbeck" in wrong[2]
    assert page.locator("#verdicts").bounding_box()["height"] < 300
    assert study.locator(".limit p").first.inner_text() == DATA
    assert study.locator("mtable:visible").count() == 0
    study.get_by_text("The limit's matrices").click()
    picture = study.locator("img").first.bounding_box()
    assert study.locator("mtable").first.bounding_box()["y"] > picture["y"] + picture["height"]
    entries = [each.bounding_box() for each in study.locator("mtable").first.locator("mtd").all()]
    assert [len({round(box[axis]) for box in entries}) for axis in "xy"] == [6, 6]
    assert side_by_side(study)
    assert (study.locator("img:visible").count(), study.locator(".checks").is_visible()) == (
        1,
        False,
    )
    study.get_by_text("All checks").click()
    assert study.locator(".checks").is_visible()


def test_on_a_phone(page, report):
    opened(page, report, PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate(CUT_OFF, True) == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    assert "mtable" in page.evaluate(CUT_OFF, False)  # It scrolls in its own box.


def test_on_paper(page, report):
    study = opened(page, report, A4_TEXT)
    page.emulate_media(media="print")
    assert page.evaluate(CUT_OFF, False) == []
    assert side_by_side(study)
    assert study.locator(".checks").evaluate("table => table.checkVisibility()")
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 5


def test_the_stored_pdfs_embed_truetype(report):
    files = [path.read_bytes() for path in report.parent.glob("plots/*.pdf")]
    assert len(files) >= 8
    assert all(b"/FontFile2" in each and b"/Type3" not in each for each in files)
