"""Whatever is done to a file or a formula, the outcome is finite numbers or a clear refusal."""

import os
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limitcore import InputError
from limitcore.formulas.formula import ALL_NAMES, Formula
from limitlab import read_draws
from limitlab.projected.problems import LeastSquaresTable
from limitlab.readers.data import read_table
from limitlab.schema.named_laws import parse_law
from tests.limitlab.readers import formats
from tests.limitlab.readers.test_draws import LAYOUTS

EXAMPLES = int(os.environ.get("LIMITLAB_FUZZ", 60))
PIECES = [*',;\t "#\n\r.:[]{}-+e019\0', "nan", "1e999", "9" * 30, "²", "٣", "chain", "size", "null"]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 30), st.sampled_from(["", *PIECES])),
    min_size=1,
    max_size=5,
)
SEEDS = {
    "table": (list(LAYOUTS.values()), lambda path: read_draws(path, "b")),
    "nameless": (["1.5\n2\n3\n", "1,2\n3,4\n5,6\n", ",0\n0,1.5\n1,2\n"], read_draws),
    "stan": ([formats.stan(formats.THETA[0], saved="1", warm=3, marker=False)], read_draws),
    "coda": (
        [formats.coda(formats.THETA[0])],
        lambda path: read_draws([path.with_name("i"), path]),
    ),
    "containers": (
        [save(formats.FRAME) for save in formats.CONTAINERS.values()],
        lambda path: read_draws(path, "b"),
    ),
    "numpy": (
        [formats.saved(np.save, formats.THETA), formats.saved(np.savez, x=formats.THETA)],
        read_draws,
    ),
    "learning": (
        [formats.LIBSVM, formats.LEAF],
        lambda path: read_table(path.name, path.parent, None, None).columns["label"],
    ),
    "data": (
        list(LAYOUTS.values()),
        lambda path: (
            LeastSquaresTable(data=path.name, label="b", features=["a"], ridge=1)
            .build(path.parent)
            .targets
        ),
    ),
}


@pytest.mark.parametrize("kind", SEEDS)
@pytest.mark.filterwarnings("ignore::limitcore.LimitWarning")
def test_files_are_read_before_they_are_damaged(tmp_path, kind):
    """A reader that refused everything would pass the next test."""
    (seeds, read), path, sizes = SEEDS[kind], tmp_path / "whole", []
    path.with_name("i").write_text(formats.CODA_INDEX)
    for contents in seeds:
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        with suppress(InputError):
            sizes.append(np.asarray(read(path)).size)
    assert np.count_nonzero(sizes) > len(seeds) / 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", SEEDS)
@settings(max_examples=EXAMPLES)
@given(st.data(), edits)
def test_a_damaged_file(tmp_path_factory, kind, data, changes):
    (seeds, read), path = SEEDS[kind], tmp_path_factory.getbasetemp() / "fuzzed"
    contents = data.draw(st.sampled_from(seeds))
    contents = contents if isinstance(contents, bytes) else contents.encode()
    for share, removed, piece in changes:
        at = int(share * len(contents))
        contents = contents[:at] + piece.encode() + contents[at + removed :]
    path.write_bytes(contents)
    path.with_name("i").write_text(formats.CODA_INDEX)
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        values = np.asarray(read(path))
        assert values.size
        assert np.isfinite(values).all()


WORDS = [
    *ALL_NAMES,
    *"()[],+-*/^.:<='\"\\ ",
    *["x", "**", "0", "2", "9e99", "1j", "lambda", "if", "norm", "t", "mean", "True"],
]


@settings(max_examples=10 * EXAMPLES)
@given(st.lists(st.sampled_from(WORDS) | st.characters(), max_size=12).map("".join))
def test_any_text_as_a_formula_or_a_law(text):
    with suppress(InputError):
        assert np.asarray(Formula(text, ("x",))(np.ones(2))).dtype == float
    with suppress(InputError):
        assert np.isfinite(parse_law(f"norm({text})").ppf(0.5))
