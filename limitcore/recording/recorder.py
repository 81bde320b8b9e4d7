"""Lay the records of a run's functionals side by side, as the columns of one array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limitcore.errors import InputError
from limitcore.expressions.evaluation import evaluate_all
from limitcore.expressions.graph import Expression
from limitcore.functionals import Functionals, Time
from limitcore.inputs import Array
from limitcore.recording.records import Passage, Record, Stretch, record_of


class Quantity(NamedTuple):
    """The formula that a functional watches, with the functional's name."""

    name: str
    expr: Expression

    def at(self, t: Time, x: Array) -> Array:
        """Give its values, as a column."""
        known = {"t": t} | {f"x[{i}]": column for i, column in enumerate(x.T)}
        values = evaluate_all([self.expr], known)[0] + np.zeros(len(x))
        return values[:, None]

    def at_the_start(self, t: float, x: Array) -> Array:
        """Give its first values, which must be finite."""
        with np.errstate(all="ignore"):
            values = self.at(t, x)
        if not np.isfinite(values).all():
            raise InputError(
                f"The functional {self.name} is infinite or undefined at the start. Change its "
                "formula, or start elsewhere."
            )
        return values


@dataclass(frozen=True, eq=False)
class Recorder:
    """It alone knows which columns are whose. Its users carry them, as (replicas, width)."""

    quantities: Sequence[Quantity] = ()
    records: Sequence[Record] = ()

    @classmethod
    def discrete(cls, functionals: Functionals, dim: int) -> "Recorder":
        """Make the recorder of an algorithm, whose steps have nothing between their ends."""
        records = [record_of(each) for each in functionals.values()]
        return cls(_quantities(functionals, dim), records)

    @classmethod
    def bridged(cls, functionals: Functionals, t0: float, x0: Array) -> "Recorder":
        """Make the recorder of paths that start from x0 and move between the ends of a step."""
        quantities = _quantities(functionals, x0.shape[1])
        records = [
            record_of(functional, quantity.at_the_start(t0, x0))
            for functional, quantity in zip(functionals.values(), quantities, strict=True)
        ]
        return cls(quantities, records)

    @property
    def width(self) -> int:
        """Count the columns of all the records."""
        return sum(record.width for record in self.records)

    @property
    def passages(self) -> int:
        """Count the passages that take draws, to be placed within their steps."""
        return sum(isinstance(each, Passage) and bool(each.bridges) for each in self.records)

    def begun(self, t: float, x: Array) -> Array:
        """Give the records of paths that start from x at time t."""
        kept = np.empty((len(x), self.width))
        for quantity, (record, own) in zip(self.quantities, self._split(kept), strict=True):
            for j, column in enumerate(record.begun(t, quantity.at_the_start(t, x))):
                own[:, j : j + 1] = column
        return kept

    def after(self, kept: Array, stretches: Sequence[Stretch]) -> list[Array]:
        """Give the columns after a step, from a stretch for each functional."""
        columns = []
        for (record, own), stretch in zip(self._split(kept), stretches, strict=True):
            columns += record.after(own, stretch)
        return columns

    def stepped(self, kept: Array, t: Time, h: Time, x: Array) -> Array:
        """Give the records once an algorithm's step of length h has reached x at time t.

        The time is one number, or one for each replica.
        """
        end = np.reshape(t, (-1, 1)) if np.ndim(t) else t
        stretches = [Stretch.discrete(end, h, quantity.at(t, x)) for quantity in self.quantities]
        return np.concatenate(self.after(kept, stretches), axis=1)

    def observed(self, kept: Array, draws: Array | None = None) -> Array:
        """Give the functionals' values in place of the last axis of the records.

        `draws` holds a normal and a uniform for each of the `passages`, as (replicas, passages, 2).
        """
        rows = kept.reshape(-1, self.width)
        pairs: Iterator[Array] = iter(())
        if draws is not None:
            pairs = iter(draws.reshape(len(rows), -1, 2).transpose(1, 0, 2))
        values = [record.observed(own, pairs) for record, own in self._split(rows)]
        return np.column_stack(values).reshape(*kept.shape[:-1], len(values))

    def _split(self, kept: Array) -> Iterator[tuple[Record, Array]]:
        """Give each record with a view of its own columns."""
        first = 0
        for record in self.records:
            yield record, kept[:, first : first + record.width]
            first += record.width


def _quantities(functionals: Functionals, dim: int) -> list[Quantity]:
    return [Quantity(name, each._expr(name, dim)) for name, each in functionals.items()]
