"""One random stream for each replica, and the memory layout that kernels work on."""

import copy
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from limitcore.engine import LANES
from limitcore.engine.compiler import kernel
from limitcore.inputs import Array

BITS = "uint64[:, :, ::1]"
BLOCKS = "float64[:, :, ::1]"
UNIFORM, NORMAL, EXPONENTIAL = range(3)
BRANCH_ROUNDS = 4
"""Draws that mix a node's word into a replica's key. Both are random already, so few will do."""
_CACHE_LINE = 64


@dataclass(frozen=True)
class Source:
    """A family of streams. An algorithm and its limit differ in `purpose`, so share no noise."""

    seed: int
    purpose: str
    rung: int = 0

    def sequence(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(
            self.seed, spawn_key=(zlib.crc32(self.purpose.encode()), self.rung)
        )

    def generator(self) -> np.random.Generator:
        """For draws that belong to no replica's stream."""
        return np.random.default_rng(self.sequence())


def next_node(node: Any, way: Any) -> Any:
    """Name a child in a tree by a random word, with the mixing function of SplitMix64."""
    u = np.uint64
    z = node + (way + u(1)) * u(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
    return z ^ (z >> u(31))


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros of eight bytes each, placed so that no vector straddles a cache line."""
    size = math.prod(shape)
    buffer = np.zeros(size + _CACHE_LINE // 8, dtype)
    skip = -buffer.ctypes.data % _CACHE_LINE // 8
    return buffer[skip : skip + size].reshape(shape)


class Streams:
    """The streams of replicas `first` to `first + count`, padded to whole blocks."""

    def __init__(self, source: Source, first: int, count: int) -> None:
        self._source, self.first, self.count = source, first, count
        self.blocks = -(-count // LANES)
        # Replica r starts from Philox block r. Slices of one SeedSequence would be correlated.
        seed = kernel("limitcore.engine.seeding_kernel", "seed", f"void({BITS}, uint64[::1], intp)")
        self.bits = self.allocate(4, np.uint64)
        seed(self.bits, source.sequence().generate_state(2, np.uint64), first)
        self._spare = np.empty((count, 0))

    def allocate(self, rows: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        return aligned((self.blocks, rows, LANES), dtype)

    def one_block(self, rows: int) -> Array:
        """Scratch space, which the blocks use in turn."""
        return aligned((1, rows, LANES))

    def generator(self) -> np.random.Generator:
        """For a user's own draws, which the group's replicas take together."""
        return replace(self._source, purpose=f"{self._source.purpose} {self.first}").generator()

    def pack(self, values: Array) -> Array:
        """One state, or one for each replica, laid out in blocks. Padding repeats the last."""
        packed = self.allocate(values.shape[-1])
        if values.ndim == 1 or not values.strides[0]:
            packed[:] = np.atleast_2d(values)[0, :, None]
            return packed
        whole, rest = divmod(self.count, LANES)
        lanes = packed.transpose(0, 2, 1)
        lanes[:whole] = values[: whole * LANES].reshape(whole, LANES, values.shape[1])
        lanes[whole:], lanes[whole:, :rest] = values[-1], values[whole * LANES :]
        return packed

    def unpack(self, packed: Array) -> Array:
        """Blocks as (replicas, rows), without the padding."""
        shape = (self.blocks * LANES, packed.shape[1])
        return packed.transpose(0, 2, 1).reshape(shape)[: self.count]

    def uniforms(self, width: int) -> Array:
        return np.ascontiguousarray(self._draw(width, UNIFORM)[:, : self.count].T)

    def normals(self, width: int) -> Array:
        """(replicas, width) normals. An odd width discards the second of the last pair."""
        return np.ascontiguousarray(self._draw(width, NORMAL)[:width, : self.count].T)

    def exponential_pairs(self, count: int) -> Array:
        """(replicas, 2 · count), as `draws.exponential_pair` gives them."""
        return self._draw(2 * count, EXPONENTIAL)[:, : self.count].T

    def packed_normals(self, width: int) -> Array:
        rows = self._draw(width, NORMAL)[:width].reshape(width, self.blocks, LANES)
        return np.ascontiguousarray(rows.transpose(1, 0, 2))

    def step_normals(self, width: int, step: int, *, swapped: bool = False) -> Array:
        """The numbers that `draws.step_normals` gives a kernel at this step, or at its partner."""
        if step % 2 == 1:
            return self._spare
        pairs = self._draw(2 * width, NORMAL)[:, : self.count].T
        self._spare = pairs[:, 1 - swapped :: 2]
        return pairs[:, int(swapped) :: 2]

    def sibling(self, purpose: str) -> "Streams":
        """Other streams for the same replicas."""
        source = replace(self._source, purpose=f"{self._source.purpose} {purpose}")
        return Streams(source, self.first, self.count)

    @contextmanager
    def only(self, replicas: NDArray[np.intp]) -> Iterator["Streams"]:
        """The streams of some of the group's replicas. Draws from them move no others."""
        some, places = self._copied(replicas)
        yield some
        self.bits.reshape(-1)[places] = some.bits

    def copied(self) -> "Streams":
        """Copy the streams as they stand."""
        return self._copied(np.arange(self.count))[0]

    def restore(self, earlier: "Streams", replicas: NDArray[np.intp]) -> None:
        """Put some replicas' streams back to where they were when `earlier` was copied."""
        some, places = earlier._copied(replicas)
        self.bits.reshape(-1)[places] = some.bits

    def branch(self, replicas: NDArray[np.intp], nodes: NDArray[np.uint64]) -> "Streams":
        """Make streams that depend only on these replicas' present state and their nodes' words.

        So two runs that reach the same node of a tree by different ways draw the same numbers.
        """
        some = self._copied(replicas)[0]
        words = np.resize(nodes, (some.blocks, LANES))
        for i in range(3):
            words = next_node(words, np.uint64(i))
            some.bits[:, i] += words
        some._draw(BRANCH_ROUNDS, UNIFORM)
        return some

    def _copied(self, replicas: NDArray[np.intp]) -> tuple["Streams", NDArray[np.intp]]:
        some = copy.copy(self)
        some.count, some.blocks = len(replicas), -(-len(replicas) // LANES)
        # Padding repeats the first replicas, and so writes the same words back.
        padded = np.resize(replicas + replicas // LANES * (3 * LANES), (some.blocks, 1, LANES))
        places = padded + LANES * np.arange(4)[:, None]
        some.bits = self.bits.take(places)
        return some, places

    def _draw(self, width: int, law: int) -> Array:
        """(draws, replicas with their padding). All but uniforms come in pairs."""
        fill = kernel("limitcore.engine.draws_kernel", "fill", f"void({BITS}, {BLOCKS}, int64)")
        out = np.empty((width + (0 if law == UNIFORM else width % 2), self.blocks, LANES))
        fill(self.bits, out, law)
        return out.reshape(len(out), self.blocks * LANES)
