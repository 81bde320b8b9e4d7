import pytest
from matplotlib.figure import Figure

import figures
from tests.reference import QUADRATIC, schedule


@pytest.mark.parametrize(
    ("variant", "words"), [("plain", {"diffusion", "jump"}), ("proxskip", {"diffusion"})]
)
def test_the_phase_diagram_names_the_regimes_and_marks_a_schedule(variant, words):
    marks = {"$mine": schedule(0.8, 0.7, 1)}
    ax = figures.phases(QUADRATIC, Figure().add_subplot(), variant=variant, marks=marks)
    ax.figure.draw_without_rendering()
    assert {label.get_text() for label in ax.texts if label.get_text().isalpha()} == words
    assert ax.lines[-1].get_xydata().tolist() == [[0.7, 0.8]]
