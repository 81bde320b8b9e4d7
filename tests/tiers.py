"""The quick tier is what `pytest` runs, and the slow tier what `pytest -m slow` runs."""

import pytest


def quick_only(cases, *quick):
    """Parameters of which all but these are slow. A case that is added later is slow too."""
    return [case if case in quick else pytest.param(case, marks=pytest.mark.slow) for case in cases]
