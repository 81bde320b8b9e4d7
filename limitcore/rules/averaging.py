"""A rule that also sums a quantity over its steps. The sums ride in its memory and its kernel."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore.averaging import Mirror, summands
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.one_replica import OneByOne
from limitcore.rules.programs import Program
from limitcore.rules.rule import Direction, Memory, Prox, UpdateRule, moved

_SUMS = "sums of the time average"


@dataclass(frozen=True, eq=False)
class _Summing:
    direction: Direction
    prox: Prox | None
    quantity: Callable[[Any], Any]
    mirrors: bool
    __name__: str

    def __call__(
        self, x: Any, memory: Memory, eta: float, rng: Any
    ) -> tuple[ArrayLike, Mapping[str, ArrayLike]]:
        def taken(noise: Any) -> tuple[Any, Mapping[str, ArrayLike]]:
            own = {name: each.copy() for name, each in memory.items() if name != _SUMS}
            return self.direction(x.copy(), own, eta, noise)

        mirror = Mirror(rng)
        step, kept = taken(mirror if self.mirrors else rng)
        after = mirrored = moved(x, step, eta, self.prox)
        if self.mirrors:
            mirrored = moved(x, taken(mirror.turn())[0], eta, self.prox)
        rows = (np.reshape(each, (-1, x.shape[-1])) for each in (after, mirrored))
        added = np.reshape(summands(self.quantity, *rows), memory[_SUMS].shape)
        return step, {**kept, _SUMS: memory[_SUMS] + added}


class SummingRule(NamedTuple):
    """A program whose memory begins with the running sums of `averaging.summands`."""

    program: Program

    @property
    def columns(self) -> slice:
        """Give the columns of the program's state that hold x and then the sums."""
        return slice(2 * self.program.layout.dim + 2)


def summing(plain: Program, quantity: Callable[[Array], Array]) -> SummingRule:
    """Add the sums to a rule. Its noise is mirrored if it can still be run and compiled so."""
    rule = plain.rule
    is_of_one = isinstance(rule.direction, OneByOne)
    direction = rule.direction.func if isinstance(rule.direction, OneByOne) else rule.direction
    prox = rule.prox
    if is_of_one and prox:
        prox = partial(_of_one_row, prox)
    memory = {_SUMS: np.zeros(plain.layout.dim + 2), **plain.layout.memory}

    def program(*, mirrors: bool) -> Program:
        wrapped = _Summing(direction, prox, quantity, mirrors, rule.name)
        whole = UpdateRule(
            wrapped, rule.x0, memory, prox=prox, names=rule.names, vectorized=not is_of_one
        )
        return plain.like_it(whole)

    # A library such as SciPy insists on a real generator.
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        if (mirrored := program(mirrors=True)).compiled == plain.compiled:
            return SummingRule(mirrored)
    return SummingRule(program(mirrors=False))


def _of_one_row(prox: Prox, y: Any, eta: float) -> Any:
    return np.reshape(prox(y[None], eta), -1)
