import numpy as np
import pytest

from limitcore import InputError, inputs


@pytest.mark.parametrize("kind", [np.random.SeedSequence, np.random.PCG64, np.random.Philox])
def test_a_seed_is_whatever_numpy_makes_a_generator_of(kind):
    assert inputs.seed(kind(7)) == inputs.seed(np.random.default_rng(kind(7)))
    assert inputs.seed(kind(7)) != inputs.seed(kind(8))


def test_a_bit_generator_moves_on_and_a_seed_sequence_does_not():
    bits, sequence = np.random.PCG64(0), np.random.SeedSequence(0)
    assert inputs.seed(bits) != inputs.seed(bits)
    assert inputs.seed(sequence) == inputs.seed(sequence)
    with pytest.raises(InputError, match="SeedSequence"):
        inputs.seed("7")
