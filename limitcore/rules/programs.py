"""A rule that is ready to run: as a kernel if it can be traced, and otherwise in NumPy."""

import hashlib
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from limitcore import inputs
from limitcore.engine import LANES
from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS, Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules import contract
from limitcore.rules.contract import TRIAL_ETA, Layout
from limitcore.rules.fingerprints import fingerprint
from limitcore.rules.rule import Direction, UpdateRule
from limitcore.rules.tracing.noise import Noise, Shape
from limitcore.rules.tracing.tracer import Trace, trace
from limitcore.symbols.array import Untraceable

_SIGNATURE = (
    f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, float64[::1], float64[::1], int64, float64[::1], "
    "float64)"
)
_CHECKED_REPLICAS, _CHECKED_STEPS = 67, 24
_GROUP_NUMBERS = 2**16
"""NumPy's temporary arrays of so many numbers stay in the CPU's cache."""


@dataclass(frozen=True, eq=False)
class Steps:
    """What the replicas of one simulation do."""

    start: Array
    """A row of the layout, or one for each replica."""
    etas: Callable[[Array], Array]
    """Of the steps numbered n = 1, 2, …."""
    moving: bool
    """If not, x is held still, and the running sum is of the direction and not of x."""
    observed: slice | list[int]


class Group(ABC):
    arrays: list[Any]

    def __init__(self, steps: Steps, streams: Streams) -> None:
        self.steps, self.streams = steps, streams
        own = slice(streams.first, streams.first + streams.count)
        self.start = steps.start if steps.start.ndim == 1 else steps.start[own]

    def advance(self, start: int, stop: int) -> None:
        self._take(start, np.array(self.steps.etas(np.arange(start + 1.0, stop + 1)), float))

    @abstractmethod
    def _take(self, start: int, etas: Array) -> None: ...

    @abstractmethod
    def observe(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class Program(ABC):
    name: str
    layout: Layout
    names: tuple[str, ...] | None
    identity: str
    """Equal for two programs that take the same steps."""
    notes: tuple[str, ...]
    compiled: ClassVar[bool]

    @property
    @abstractmethod
    def draws_a_second(self) -> float:
        """Roughly, in steps of one replica. It comes from the code, so that seeds give the same."""

    @abstractmethod
    def group(self, steps: Steps, streams: Streams) -> Group: ...

    def require_unchanged(self) -> None:  # noqa: B027
        """A kernel keeps its own copy of the constants, but a function can change."""

    def simulation(
        self, steps: Steps, overflow: Callable[[int], str], threads: int | None
    ) -> Simulation:
        """A user's function may not be thread-safe, so NumPy uses threads only if asked to."""
        width = self.layout.width
        grain = LANES * int(np.clip(_GROUP_NUMBERS // width // LANES, 1, 256))
        return Simulation(
            partial(self.group, steps),
            width=len(np.arange(width)[steps.observed]),
            state_size=width,
            overflow=overflow,
            threaded=self.compiled or threads is not None,
            compiled=self.compiled,
            grain=LANES if self.compiled else grain,
            fixed_groups=not self.compiled,
            extendable=True,
        )


@dataclass(frozen=True, eq=False)
class Compiled(Program):
    trace: Trace
    compiled = True

    @property
    def draws_a_second(self) -> float:
        return 4e10 / self.trace.operations

    def group(self, steps: Steps, streams: Streams) -> Group:
        return _InLanes(self.trace, steps, streams)


@dataclass(frozen=True, eq=False)
class Interpreted(Program):
    direction: Direction = field(repr=False)
    compiled = False

    @property
    def draws_a_second(self) -> float:
        return 1e8 / (self.layout.width - self.layout.dim + 2)

    def group(self, steps: Steps, streams: Streams) -> Group:
        return _InNumPy(self, steps, streams)

    def require_unchanged(self) -> None:
        if fingerprint(self.direction, self.layout) != self.identity:
            raise InputError(
                f"The function {self.name}, or a constant in it, has changed since this run or "
                "limit was made. Make it again, or restore the constant."
            )


class _InLanes(Group):
    def __init__(self, traced: Trace, steps: Steps, streams: Streams) -> None:
        super().__init__(steps, streams)
        draws, code = traced.draws, traced.definitions
        self.arrays = [streams.pack(self.start), streams.allocate(2 * draws["normal"])]
        scratch = streams.one_block(draws["uniform"] + draws["exponential"])
        template = "limitcore.rules.steps_kernel"
        advance = kernel(template, "advance", _SIGNATURE, key=code, definitions=lambda: code)
        shared = traced.constants, traced.table
        self._kernel = partial(advance, streams.bits, *self.arrays, scratch, *shared)

    def _take(self, start: int, etas: Array) -> None:
        self._kernel(start, etas, float(self.steps.moving))

    def observe(self) -> Array:
        return self.streams.unpack(self.arrays[0][:, self.steps.observed])


class _InNumPy(Group):
    def __init__(self, program: Interpreted, steps: Steps, streams: Streams) -> None:
        super().__init__(steps, streams)
        self._program, self._bits = program, np.random.SFC64(streams.generator().integers(2**63))
        self._rows = np.broadcast_to(self.start, (streams.count, program.layout.width)).copy()
        self._words = np.append(self._bits.state["state"]["state"], np.zeros(2, np.uint64))
        self.arrays = [self._rows, self._words]

    def _take(self, start: int, etas: Array) -> None:
        layout, rows, words = self._program.layout, self._rows, self._words
        state: Any = self._bits.state
        state["state"]["state"], (state["has_uint32"], state["uinteger"]) = (
            words[:4],
            words[4:].tolist(),
        )
        self._bits.state = state
        (x, memory), rng = layout.split(rows), np.random.Generator(self._bits)
        total, moving = rows[:, -layout.dim :].copy(), self.steps.moving
        direction: Callable[..., Any] = self._program.direction
        with inputs.users_code("direction", x, "It must work at every x that the run reaches."):
            for eta in etas.tolist():
                step, memory = direction(x.copy(), dict(memory), eta, rng)
                if moving:
                    x += eta * np.asarray(step)
                total += x if moving else step
        rows[:] = np.hstack([x, *layout.flat(memory, len(x)), total])
        state = self._bits.state
        words[:4], words[4:] = state["state"]["state"], (state["has_uint32"], state["uinteger"])

    def observe(self) -> Array:
        return self._rows[:, self.steps.observed]


def prepare(rule: UpdateRule, *, compiled: bool = True) -> Program:
    """The function is traced at every call, so a program always has today's constants."""
    inputs.instance("rule", rule, UpdateRule, "an UpdateRule(direction, x0)")
    layout = contract.checked_layout(rule)
    notes: tuple[str, ...] = ()
    if compiled:
        try:
            traced = trace(rule.direction, layout)
            _require_a_match(traced, rule.direction, layout)
        except Untraceable as error:
            notes = (
                f"The rule {rule.name} runs in NumPy, which can be over ten times slower. What "
                f"cannot be compiled is {error.operation}. {error.remedy}",
            )
            if notes[0] not in rule._said:
                rule._said.add(notes[0])
                warnings.warn(notes[0], stacklevel=3)
        else:
            parts = traced.definitions.encode(), traced.constants.tobytes(), traced.table.tobytes()
            identity = hashlib.sha256(b"".join(parts)).hexdigest()
            return Compiled(rule.name, layout, rule.names, identity, (), traced)
    identity = fingerprint(rule.direction, layout)
    return Interpreted(rule.name, layout, rule.names, identity, notes, rule.direction)


def _require_a_match(traced: Trace, direction: Direction, layout: Layout) -> None:
    """Each step of the kernel must be the function's own, from the same state and noise."""
    count, source = _CHECKED_REPLICAS, Source(0, "kernel check")
    rows = np.tile(layout.row(layout.x0), (count, 1))
    spread = np.geomspace(1e-3, 1, count)[:, None] * (1 + np.abs(layout.x0))
    rows[:, : layout.dim] += spread * source.generator().normal(size=(count, layout.dim))
    steps = Steps(rows, lambda n: 0 * n + TRIAL_ETA, False, slice(None))
    group, twin = _InLanes(traced, steps, Streams(source, 0, count)), Streams(source, 0, count)
    for n in range(_CHECKED_STEPS):
        before = group.observe().copy()
        group.advance(n, n + 1)
        try:
            step, memory = contract.called(
                direction, *layout.split(np.nan_to_num(before)), TRIAL_ETA, _replay(traced, twin, n)
            )
        except (InputError, Untraceable) as error:
            raise Untraceable(f"a function that fails near x0 ({error})") from None
        wanted = np.hstack([*layout.flat(memory, count), before[:, -layout.dim :] + step])
        usable = np.isfinite(wanted).all(axis=1) & np.isfinite(before).all(axis=1)
        found, wanted = group.observe()[usable, layout.dim :], wanted[usable]
        size = np.abs(wanted) + np.abs(wanted).mean(axis=0) if usable.any() else 0.0
        if not (np.abs(found - wanted) <= 1e-8 * size + 1e-11).all():
            raise Untraceable(
                "a function that behaves otherwise on symbols than on numbers",
                "Avoid exact ties of fractions, tests of types, try, squeeze(), and changing in "
                "place an array with two names.",
            )


def _replay(traced: Trace, streams: Streams, step: int) -> Noise:
    """The numbers that the kernel draws at this step."""
    counts, used = traced.draws, Counter[str]()
    normals = streams.step_normals(counts["normal"], step)
    uniforms = streams.uniforms(counts["uniform"] + counts["exponential"])
    numbers = {
        "normal": normals,
        "uniform": uniforms,
        "exponential": -np.log(uniforms[:, counts["uniform"] :]),
    }

    def draw(kind: str, shape: Shape) -> Array:
        """The replicas may lie along any axis, or be flattened into the first."""
        first, used[kind] = used[kind], used[kind] + int(np.prod(shape)) // streams.count
        own = numbers[kind][:, first : used[kind]]
        axis = shape.index(streams.count) if streams.count in shape else 0
        others = shape[:axis] + shape[axis + 1 :]
        return np.moveaxis(own.reshape(-1, *others), 0, axis)

    return Noise(draw)
