"""A column is a chain, a weight, a warm-up mark, an index or a size only beyond doubt."""

import numpy as np
import pandas
import pytest

from compare import Draws
from limitcore import InputError
from limitlab import read_draws, read_ladder
from tests.limitlab.readers.formats import CONTAINERS, FRAME, THETA, file, saved

B = THETA[0, :, 1]
STAYS = np.arange(12) % 4 + 1
FIRST_FOUR = np.arange(12) < 4


@pytest.mark.parametrize("save", [CONTAINERS["csv"], CONTAINERS["parquet"]], ids=["csv", "parquet"])
@pytest.mark.parametrize(
    ("name", "values", "role", "mean", "chains"),
    [
        ("weight", STAYS, "weights", np.average(B, weights=STAYS), (12,)),
        ("log_weight", np.log(STAYS) - 900, "log_weights", np.average(B, weights=STAYS), (12,)),
        ("warmup", FIRST_FOUR, "warmup", B[4:].mean(), (8,)),
        ("warmup__", np.where(FIRST_FOUR, "T", "F"), "warmup", B[4:].mean(), (8,)),
        ("phase", np.where(FIRST_FOUR, "Warmup", "Sampling"), "warmup", B[4:].mean(), (8,)),
        (
            "chain_id",
            np.where(FIRST_FOUR, "p", "q").tolist()[:8] + ["r"] * 4,
            "chain",
            B.mean(),
            (4,) * 3,
        ),
    ],
)
def test_a_doubt_is_settled_either_way(save, name, values, role, mean, chains):
    file(save(FRAME.assign(**{name: values})))
    option = role.replace("_", "-")
    with pytest.raises(InputError, match=f'--{option} "{name}" if it does, and --ignore "{name}"'):
        read_draws("draws", "b")
    draws = read_draws("draws", "b", **{role: name})
    assert draws.mean() == pytest.approx(mean)
    assert draws.chains == chains
    ignored = read_draws("draws", "b", ignore=name)
    assert (ignored.weights, ignored.chains) == (None, (12,))


def test_arrays_raise_the_same_doubts():
    file(saved(np.savez, b=B, weights=STAYS))
    with pytest.raises(InputError, match='--weights "weights"'):
        read_draws("draws", "b")


@pytest.mark.parametrize(
    "column", [{"weight": THETA[1, :, 0]}, {"weight": 1}, {"warmup": 0}, {"size": np.exp(B)}]
)
def test_a_column_that_cannot_have_the_role_raises_no_doubt(column):
    np.testing.assert_array_equal(read_draws(file(FRAME.assign(**column).to_csv()), "b"), B)


def test_a_column_that_is_asked_for_is_a_variable():
    file(FRAME.assign(weight=STAYS, size=[10, 100] * 6).to_csv())
    np.testing.assert_array_equal(read_draws("draws", ["weight", "size"]).values[:, 0], STAYS)


@pytest.mark.parametrize("size", [[1, 2, 3] * 4, [3, 4, 3, 5] * 3, [3] * 8 + [4] * 4])
def test_a_parameter_may_be_called_size(size):
    with pytest.raises(InputError, match='--size "size" if it does'):
        read_draws(file(FRAME.assign(size=size).to_csv()), "b")
    np.testing.assert_array_equal(read_draws("draws", "b", ignore="size"), B)
    assert list(read_ladder("draws", "b")) == sorted(set(size))


@pytest.mark.parametrize("size", [[30] * 8 + [400] * 4, [10, 100, 1000] * 4, [8] * 12])
def test_sizes_that_grow_by_factors_make_a_ladder(size):
    with pytest.raises(InputError, match="makes a ladder"):
        read_draws(file(FRAME.assign(size=size).to_csv()), "b")


def test_files_of_one_size_each_are_not_pooled():
    files = [file((FRAME + n).assign(n=n).to_csv(), f"{n}.csv") for n in (10, 100)]
    with pytest.raises(InputError, match="makes a ladder"):
        read_draws(files, "b")


def nameless(first):
    return file(pandas.DataFrame(THETA[0], index=first).to_csv(header=False))


@pytest.mark.parametrize("step", [1, 10, 0.5])
def test_a_nameless_column_that_rises_evenly_is_an_index(step):
    np.testing.assert_array_equal(read_draws(nameless(step * np.arange(12))), THETA[0])
    np.testing.assert_array_equal(read_draws("draws", "x"), THETA[0])
    np.testing.assert_array_equal(read_draws("draws", "x[0]"), step * np.arange(12))


@pytest.mark.parametrize("first", [np.arange(12) ** 2, np.arange(12) // 6, np.arange(12) % 6])
def test_one_that_may_be_an_index_is_a_doubt(first):
    with pytest.raises(InputError, match=r'--ignore "x\[0\]"'):
        read_draws(nameless(first))
    np.testing.assert_array_equal(read_draws("draws", ignore="x[0]"), THETA[0])


@pytest.mark.parametrize("independent", [False, True])
def test_one_chain_given_again_is_refused(independent):
    files = [file(FRAME.to_csv(), "a.csv"), file(FRAME[:11].to_csv(sep=";"), "b.csv")]
    with pytest.raises(InputError, match=r"chain 1 of a\.csv and in chain 1 of b\.csv"):
        read_draws(files, "b", independent=independent)
    with pytest.raises(InputError, match="Chains 0 and 1 of values hold the same draws"):
        Draws(np.tile(B, (4, 1)), chains=4)


def test_chains_that_coincide_by_chance_are_no_copies():
    steps = np.random.default_rng(0).choice([-0.1, 0.1], (2000, 10))
    assert len(np.unique(steps, axis=0)) < len(steps)
    assert len(Draws(steps.cumsum(axis=1), chains=2000)) == 20_000


def test_a_second_column_of_chains_is_a_doubt():
    with pytest.raises(InputError, match='--chain "walker"'):
        read_draws(file(FRAME.assign(chain=1, walker=STAYS).to_csv()), "b")
