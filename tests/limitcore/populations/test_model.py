"""What a Population accepts, and its derivatives against differences."""

import pickle

import numpy as np
import pytest

from limitcore import InputError, Population
from limitcore.populations.field import mean_field
from tests.populations import sir, two_choices

DECAY = [({"A": -1}, "A")]


@pytest.mark.parametrize(
    ("x0", "transitions", "parameters", "message"),
    [
        ([1], DECAY, None, "x0 must be numbers by name"),
        ({}, DECAY, None, "x0 must name 1 to"),
        ({"A": -0.1}, DECAY, None, "A in x0 must be from 0"),
        ({"A": np.nan}, DECAY, None, "A in x0 must be one finite number"),
        ({"A": 1, "N": 0}, DECAY, None, "called N, because in a rate that is the size"),
        ({"A": 1, "exp": 0}, DECAY, None, "called exp, because in a rate that is a function"),
        ({"A": 1}, DECAY, {"t": 1}, "called t, because in a rate that is the time"),
        ({"A": 1}, DECAY, {"lambda": 1}, "cannot read the name 'lambda'"),
        ({"A": 1, "<b>": 1}, DECAY, None, "cannot read the name '<b>'"),
        ({"A": 1}, DECAY, {"A": 1}, "both read as A"),
        ({"A": 1}, [], None, "transitions must list 1 to"),
        ({"A": 1}, [("A", {"A": -1})], None, r"transitions\[0\] must be a change and a rate"),
        ({"A": 1}, [({"a": -1}, "A")], None, "changes 'a', which is not in x0. Did you mean 'A'"),
        ({"A": 1}, [({"A": 0.5}, "A")], None, "changes A by 0.5"),
        ({"A": 1}, [({"A": 0}, "A")], None, "changes no count"),
        ({"A": 1}, [({"A": 1}, -1)], None, r"transitions\[0\] must be 0 or more"),
        ({"A": 1}, [({"A": 1}, lambda x: x)], None, "write it as text"),
        ({"A": 1}, [*DECAY, ({"A": 1}, "k * A")], None, r"transitions\[1\].*'k' is unknown"),
        ({"A": 1}, [({"A": 1}, "mean(A)")], None, "takes a mean over the replicas"),
    ],
)
def test_bad_input_is_named(x0, transitions, parameters, message):
    with pytest.raises(InputError, match=message):
        Population(x0, transitions, parameters)


@pytest.mark.parametrize(("share", "size"), [(0.5, 2), (1 / 3, 3), (0.37, 100), (2**-0.5, None)])
def test_the_smallest_size_makes_the_start_whole(share, size):
    assert Population({"A": share}, DECAY).smallest_size == size


def test_its_identity_follows_its_contents_and_their_order():
    swapped = Population({"I": 0.1, "S": 0.9}, sir().transitions, {"beta": 2})
    assert pickle.loads(pickle.dumps(sir())).identity == sir().identity
    assert len({each.identity for each in (sir(), sir(2.1), sir(infected=0.2), swapped)}) == 4


def test_a_long_queue_has_as_few_forms_as_a_short_one():
    assert len(mean_field(two_choices(0.9, 200)).forms) == len(
        mean_field(two_choices(0.9, 4)).forms
    )


def test_the_derivatives_match_differences():
    transitions = [
        ({"A": -1, "B": 2}, "k * A**2.5 * exp(-B * t)"),
        ({"B": -1}, "B / (0.3 + A * B)"),
        ({"A": 1}, "B / (0.7 + A * B)"),
    ]
    field = mean_field(Population({"A": 1, "B": 1}, transitions, {"k": 3}))
    x, h = np.array([0.6, 1.3]), 1e-4

    def drift(a, b):
        rates = 3 * a**2.5 * np.exp(-b / 2), b / (0.3 + a * b), b / (0.7 + a * b)
        return np.array([rates[2] - rates[0], 2 * rates[0] - rates[1]])

    slopes = [(drift(*x + step) - drift(*x - step)) / (2 * h) for step in h * np.eye(2)]
    np.testing.assert_allclose(field.jacobian(0.5, x), np.transpose(slopes), rtol=1e-6)
    v = np.array([1.0, -2.0])
    bend = (drift(*x + h * v) + drift(*x - h * v) - 2 * drift(*x)) / h**2
    np.testing.assert_allclose(field.correction(0.5, x, np.outer(v, v)), bend / 2, rtol=1e-5)
