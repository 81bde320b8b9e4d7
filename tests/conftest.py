import gc
import os
import sys
from unittest import mock

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Numba makes millions of objects that stay, and the collector would scan them often.
gc.set_threshold(100_000)


@pytest.fixture(scope="module", autouse=True)
def survivors_are_not_scanned_again():
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_cache_and_one_blas_thread(pytestconfig):
    """Kernels are kept from run to run, apart from the user's. Their names hash their contents."""
    os.environ["LIMITLAB_CACHE"] = str(pytestconfig.rootpath / ".pytest_cache" / "kernels")
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def quick_fonts(request, monkeypatch):
    """Embedding TrueType fonts takes a third of a figure's time, so a test must ask for them."""
    pages = sys.modules.get("limitlab.report.pages")
    if pages and not request.node.get_closest_marker("truetype"):
        monkeypatch.setattr(pages, "_TRUETYPE", {})


@pytest.fixture
def own_registry(monkeypatch):
    """Families that a test registers are forgotten after it."""
    from limitlab import registry

    monkeypatch.setattr(registry, "FAMILIES", list(registry.FAMILIES))
    with mock.patch.dict(registry.ALGORITHMS), mock.patch.dict(registry.PROBLEMS):
        yield
