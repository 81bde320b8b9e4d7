"""The main job, from the command to a browser."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray
from playwright.sync_api import sync_playwright

import discrete
from limitlab.studies import catalogue, study
from tests.limitlab.conftest import QUADRATIC as SMALL_STUDY

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    names = ("chromium", "chromium-browser", "google-chrome")
    browser = next(filter(None, map(shutil.which, names)), None)
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    out = tmp_path_factory.mktemp("tour")
    subprocess.run([sys.executable, "-m", "limitlab", "run", "--out", out], check=True, timeout=900)
    return out


def visit(page, path):
    """Open a report, and return what else it asked for. No request leaves the browser."""
    asked = []

    def intercept(route):
        if route.request.url == path.as_uri():
            route.continue_()
        else:
            asked.append(route.request.url)
            route.abort()

    page.route("**/*", intercept)
    # The page's own policy blocks outside requests before they are made, and reports them here.
    page.on("console", lambda message: asked.append(message.text))
    page.goto(path.as_uri())
    return asked


def broken_images(page):
    return page.evaluate("[...document.images].filter(i => !i.naturalWidth).length")


def test_the_tours_verdicts_and_files(tour):
    results = json.loads((tour / "results.json").read_text())
    verdicts = {each["name"]: each["verdict"] for each in results["studies"]}
    assert (results["format"], tuple(verdicts)) == (1, catalogue.TOUR)
    assert set(verdicts.values()) == {"agrees"}
    jump = results["studies"][1]
    assert jump["forecast"]["matches"]
    assert jump["leaps"]["exact"]
    assert jump["search"]["agrees_from"] > 10**8
    assert sum(path.stat().st_size for path in tour.rglob("*") if path.is_file()) < 100e6
    for each in results["studies"]:
        assert not each["marginals_only"]
        assert {"time", "tolerance", "w1_unit", "parameter"} <= set(each["checks"][0])
        rung = each["checks"][0]["rungs"][-1]
        assert all(rung[d]["low"] <= rung[d]["value"] <= rung[d]["high"] for d in ("ks", "w1"))
        for figure in ("density", "qq", "distances", "paths"):
            stem = tour / "plots" / f"{each['name']}-{figure}"
            assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
            assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("no_pictures")
def test_stored_runs_are_the_runs(limitlab):
    for name in ("quadratic-critical", "rwm-gaussian"):
        assert limitlab("run", name, "--replicas", "8192", "--out", "out").exit_code == 0
    with xarray.open_dataset("out/data/quadratic-critical.nc") as stored:
        studied = study.load(catalogue.builtin()["quadratic-critical"], {})
        options = {"save_at": stored.time, "replicas": 64, "rng": stored.seed}
        run = discrete.lpsa(studied.model, studied.algorithm.schedule, **options)
        assert stored.format == 1
        assert np.array_equal(stored.state[:64], run.values)
        assert np.array_equal(stored.earlier_state[:64], run.earlier)
        assert np.array_equal(stored.projection_step[:64], run.projections)
    with xarray.open_dataset("out/data/rwm-gaussian.nc") as stored:
        assert stored.state.sel(size=128, time=4).mean() == pytest.approx(0.5108, abs=0.05)


def test_the_report_in_chromium(tour, page):
    assert visit(page, tour / "report.html") == []
    assert page.get_by_text("At what size does the forecast reach the limit?").count() == 4
    assert page.locator("img").count() >= 4 * len(catalogue.TOUR)
    assert broken_images(page) == 0
    assert page.locator("table").first.locator("tbody tr").count() == len(catalogue.TOUR)
    assert all(word in page.inner_text("body") for word in ("seed 1", "numba", "Within 0.02 in KS"))


def test_the_browser_test_sees_a_broken_image_and_its_request(page, tmp_path):
    (path := tmp_path / "broken.html").write_text('<img src="missing.png">')
    assert visit(page, path)
    assert broken_images(page) == 1


def test_users_text_stays_text(limitlab, page):
    title = "<script>document.title = 1</script> $x_{ 5% [/bold] {{ 1 + 1 }}"
    for name in ("a b.toml", "A_b.toml"):
        Path(name).write_text(SMALL_STUDY.replace("Small", title))
    assert limitlab("run", "a b.toml", "A_b.toml", "--out", "out").exit_code == 0
    assert visit(page, Path("out/report.html").resolve()) == []
    assert page.locator("#verdicts a").all_inner_texts() == [f"{title} (a_b)", f"{title} (A_b-2)"]
    assert page.locator("script").count() == 0
    assert sorted(os.listdir("out/data")) == ["A_b-2.nc", "a_b.nc"]
