from itertools import accumulate

import numpy as np
import pytest
from scipy import stats

from limitcore.engine.streams import Source, Streams
from tests.sampling import Z, mean_z

# The largest of 65,536 normal scores passes this with probability 1 − 1e-4.
Z_OF_MANY = 6.0


def streams(count, seed=0, purpose="test", rung=0, first=0):
    return Streams(Source(seed, purpose, rung), first, count)


def numpy_words(stream, replica, count):
    generator = np.random.SFC64()
    words = stream.unpack(stream.bits)[replica].copy()
    generator.state = generator.state | {"state": {"state": words}}
    return generator.random_raw(count)


def largest_lag_score(a, b):
    """The largest z-score of the circular cross-correlation, over all lags."""
    return np.abs(np.fft.irfft(np.fft.rfft(a) * np.fft.rfft(b).conj())[1:]).max() / np.sqrt(len(a))


@pytest.mark.parametrize("first", [0, 77, 2**40])
def test_a_stream_starts_from_its_block_of_numpys_philox(first):
    key = Source(5, "test").sequence().generate_state(2, np.uint64)
    expected = np.random.Philox(key=key, counter=first).random_raw((70, 4))
    expected[:, 3] = 1
    stream = streams(70, seed=5, first=first)
    assert np.array_equal(stream.unpack(stream.bits), expected)


def test_uniforms_are_numpys_sfc64():
    stream = streams(70)
    words = numpy_words(stream, 69, 100)
    assert np.array_equal(stream.uniforms(100)[69], ((words >> 12) + 0.5) / 2**52)


def box_muller(words, radius_bits=40):
    u = ((words.view(np.int64) >> 64 - radius_bits) + 0.5) / 2 ** (radius_bits - 1)
    angle = (((words << 40).view(np.int64) >> 40) + 0.5) * np.pi / 2**24
    return (np.sign(u) * np.sqrt(-2 * np.log(np.abs(u))) * [np.cos(angle), np.sin(angle)]).T


def normals_of(words):
    """A stream's next word is the sum of its first, second and fourth rows."""
    stream = streams(len(words))
    stream.bits[:] = 0
    stream.bits[:, 0] = words.reshape(stream.blocks, -1)
    return stream.normals(2)


def test_normals_are_box_muller_of_those_words_in_single_precision():
    stream = streams(3)
    exact = box_muller(numpy_words(stream, 2, 20_000))
    radius = np.linalg.norm(exact, axis=1, keepdims=True)
    errors = np.abs(stream.normals(40_000)[2].reshape(-1, 2) - exact)
    assert (errors < 4e-7 * radius + 1e-7 / radius).all()


def test_no_word_gives_a_normal_that_is_zero_or_not_finite():
    tops = np.array([0, 2**39 - 1, 2**39, 2**40 - 1], np.uint64) << 24
    angles = np.array([0, 1, 2, 2**23 - 2, 2**23 - 1, 2**23, 2**23 + 1, 2**24 - 1], np.uint64)
    z = normals_of((tops[:, None] | angles).ravel())
    assert np.isfinite(z).all()
    assert z.all()
    assert np.abs(z).max() == pytest.approx(np.sqrt(80 * np.log(2)), rel=1e-6)


def test_both_tails_to_seven_sigma():
    """Only words whose top 26 bits are all alike reach 6, so only those are drawn."""
    count, cuts = 2**21, np.array([6, 6.25, 6.5, 6.75, 7])
    words = np.random.default_rng(0).integers(-(2**38), 2**38, count).view(np.uint64)
    expected = stats.norm.sf(cuts) * 2**25 * count
    assert expected[-1] > 50

    def score(z):
        counts = np.array([(side * z[..., None] > cuts).sum(axis=0) for side in (1, -1)])
        return np.abs((counts - expected) / np.sqrt(expected)).max()

    assert score(normals_of(words)) < Z
    assert score(box_muller(words, radius_bits=32)) > Z


def test_moments_to_the_eighth():
    def score(z):
        powers = accumulate([z] * 8, np.multiply)
        return max(mean_z(power, stats.norm.moment(k)) for k, power in enumerate(powers, 1))

    z = streams(4096).normals(1000).ravel()
    assert score(z) < Z
    assert score(1.003 * z) > Z


@pytest.mark.slow
def test_both_tails_to_five_sigma():
    cuts, stream, rounds = np.array([3, 3.5, 4, 4.5, 5]), streams(1024), 400
    far = np.concatenate([(z := stream.normals(1000))[np.abs(z) > 3] for _ in range(rounds)])
    expected = stats.norm.sf(cuts) * rounds * 1024 * 1000
    assert expected[-1] > 100

    def score(z):
        counts = np.array([(side * z[:, None] > cuts).sum(axis=0) for side in (1, -1)])
        return np.abs((counts - expected) / np.sqrt(expected)).max()

    assert score(far) < Z
    assert score(far[np.abs(far) < 5.1]) > Z


def test_pairs_fill_the_plane_evenly():
    def pvalue(z):
        cells = np.histogram2d(*stats.norm.cdf(z).T, bins=32, range=[[0, 1]] * 2)[0]
        return stats.chisquare(cells.ravel()).pvalue

    z = streams(2**18).normals(3)
    assert min(pvalue(z[:, :2]), pvalue(z[:, 1:])) > 1e-4
    assert pvalue(z[:, :2] @ [[1, 0.05], [0, 1]]) < 1e-4


def sliced(seed):
    """States cut from one SeedSequence, whose draws' sizes are correlated for some seeds."""
    stream = streams(2**16)
    words = np.random.SeedSequence(seed).generate_state(4 * 2**16, np.uint64)
    stream.bits[:, :3] = words.reshape(stream.blocks, -1, 4).transpose(0, 2, 1)[:, :3]
    return stream


def repeated(seed):
    """One replica in 20 has the state of another."""
    stream = streams(2**16, seed)
    stream.bits[-100:] = stream.bits[:100]
    return stream


@pytest.mark.parametrize(
    ("transform", "wrong"), [(lambda z: z, repeated), (lambda z: (z**2 - 1) / 2**0.5, sliced)]
)
def test_first_draws_are_independent_at_every_replica_lag(transform, wrong):
    def score(stream):
        z = transform(stream.normals(8)[:, [0, 3, 4, 7]]).T  # One from each of four words.
        return max(largest_lag_score(a, b) for a in z for b in z)

    # Of 8 million scores, the largest passes 6.6 with probability 1 − 3e-4.
    assert max(score(streams(2**16, seed)) for seed in range(8)) < 6.6
    assert any(score(wrong(seed)) > 6.6 for seed in range(8))


def test_steps_are_independent_at_every_lag():
    z = streams(1).normals(2**16)[0]
    squares = (z**2 - 1) / 2**0.5
    assert max(largest_lag_score(z, z), largest_lag_score(squares, squares)) < Z_OF_MANY
    echo = z + 0.05 * np.roll(z, 1000)
    assert largest_lag_score(echo, echo) > Z_OF_MANY


@pytest.mark.parametrize("change", [{"seed": 1}, {"purpose": "other"}, {"rung": 1}])
def test_seeds_purposes_and_rungs_share_nothing(change):
    pairs = [streams(2**16, **options).normals(2) for options in ({}, change)]
    a, b = (each[:, 0] for each in pairs)
    assert largest_lag_score(a, b) < Z_OF_MANY
    assert abs(a @ b) / 2**8 < Z
    assert not np.intersect1d(*(each @ [1, 1j] for each in pairs)).size


def test_neighbouring_seeds_give_independent_first_draws():
    z = np.array([streams(1, seed).normals(2)[0] for seed in range(4000)])
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-4
    assert mean_z(z[1:] * z[:-1], 0) < Z


def test_a_stream_depends_on_its_replica_alone():
    assert np.array_equal(streams(200).normals(5)[77:110], streams(33, first=77).normals(5))
