"""A rule that also keeps functionals of its path. They ride in its memory, and so in its kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore.functionals import Functionals
from limitcore.inputs import Array
from limitcore.recording.recorder import Recorder
from limitcore.rules.programs import Program
from limitcore.rules.rule import Direction, Memory, Prox, UpdateRule, moved

_RECORDS, _CLOCK = "records of the functionals", "clock of the functionals"


@dataclass(frozen=True, eq=False)
class _Watching:
    direction: Direction
    prox: Prox | None
    recorder: Recorder
    in_steps: bool
    __name__: str

    def __call__(
        self, x: Array, memory: Memory, eta: float, rng: np.random.Generator
    ) -> tuple[ArrayLike, Mapping[str, ArrayLike]]:
        own = {name: each for name, each in memory.items() if name not in (_RECORDS, _CLOCK)}
        step, kept = self.direction(x.copy(), own, eta, rng)
        dt = 1.0 if self.in_steps else eta
        now = memory[_CLOCK] + dt
        records = self.recorder.stepped(memory[_RECORDS], now, dt, moved(x, step, eta, self.prox))
        return step, {**kept, _RECORDS: records, _CLOCK: now}


class WatchedRule(NamedTuple):
    """A program whose memory begins with a recorder's columns."""

    program: Program
    recorder: Recorder

    @property
    def columns(self) -> range:
        """Give the columns of the program's state that are the recorder's."""
        first = self.program.layout.dim
        return range(first, first + self.recorder.width)


def watching(
    rule: UpdateRule, plain: Program, functionals: Functionals, *, in_steps: bool
) -> WatchedRule:
    """Add the functionals to a rule. Their clock counts the steps, or else sums the step sizes."""
    recorder = Recorder.discrete(functionals, len(rule.x0))
    memory = {_RECORDS: recorder.begun(0.0, rule.x0[None])[0], _CLOCK: 0.0, **plain.layout.memory}
    direction = _Watching(rule.direction, rule.prox, recorder, in_steps, rule.name)
    program = plain.like_it(UpdateRule(direction, rule.x0, memory, prox=rule.prox))
    return WatchedRule(program, recorder)
