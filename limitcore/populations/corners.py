"""The corners and jumps of the rates: where a min, a max, an abs or a sign changes its branch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from limitcore.errors import InputError
from limitcore.expressions.graph import Expr, Expression, nodes_of, variables_in
from limitcore.inputs import Array
from limitcore.populations.field import MeanField
from limitcore.populations.forms import Form
from limitcore.populations.model import TIME

ON_IT = 1e-8
"""Of the shares that decide the branch. A path or a fixed point is known a little more exactly."""
_ABSENT = 1e-30


@dataclass(frozen=True, eq=False)
class Corner:
    """The place in one form where `gap` is 0. Its arrays have a last axis for the transitions."""

    form: Form
    gap: Expression
    is_jump: bool

    @cached_property
    def _gradient(self) -> list[Expression]:
        return self.form.gradient_of(self.gap)

    def _at(self, t: Array | float, x: Array) -> tuple[Array, Array]:
        """Give the gap, and its slopes along a further last axis."""
        shape = (*x.shape[:-1], len(self.form.transitions))
        values = self.form.evaluate([self.gap, *self._gradient], t, np.maximum(x, 0.0))
        gap, *slopes = (np.broadcast_to(each, shape) for each in values)
        return gap, np.stack(slopes, axis=-1)

    def sides(self, t: Array | float, x: Array, closeness: float = ON_IT) -> Array:
        """Give −1 or 1 off the corner, and 0 on it. It is NaN where its species are all absent."""
        gap, slopes = self._at(t, x)
        with np.errstate(all="ignore"):
            scale = np.abs(slopes * x[..., self.form.species]).sum(axis=-1)
        return np.where(scale > _ABSENT, np.sign(gap) * (np.abs(gap) > closeness * scale), np.nan)

    def distances(self, t: float, x: Array, cov: Array) -> Array:
        """Measure the gap in standard deviations of a normal law about x."""
        gap, slopes = self._at(t, x)
        species = self.form.species
        blocks = cov[species[:, :, None], species[:, None, :]]
        with np.errstate(all="ignore"):
            found = np.abs(gap) / np.sqrt(np.einsum("ka,kab,kb->k", slopes, blocks, slopes))
        return np.where(np.isnan(found), np.inf, found)

    def first_of(self, marked: NDArray[np.bool_]) -> int:
        """Give the number of the first transition that is marked."""
        return int(self.form.transitions[marked.argmax()])


def gap_of(node: Expr) -> Expression | None:
    """Give what is 0 where an operation changes its branch. None if it has only one."""
    if node.op in ("maximum", "minimum"):
        return node.args[0] - node.args[1]
    return node.args[0] if node.op in ("absolute", "sign") else None


def _branches(form: Form) -> Iterator[Corner]:
    for node in nodes_of([form.expr]):
        if (gap := gap_of(node)) is not None:
            yield Corner(form, gap, is_jump=node.op == "sign")


@lru_cache(maxsize=8)
def corners_of(field: MeanField) -> list[Corner]:
    """List those that depend on the shares."""
    every = (corner for form in field.forms for corner in _branches(form))
    return [each for each in every if variables_in(each.gap) & set(each.form.shares)]


def switches_of(field: MeanField) -> list[Corner]:
    """List those that depend on the time alone."""
    every = (corner for form in field.forms for corner in _branches(form))
    timed = (each for each in every if TIME in variables_in(each.gap))
    return [each for each in timed if not variables_in(each.gap) & set(each.form.shares)]


def refuse_a_corner(field: MeanField, x: Array, closeness: float = ON_IT) -> None:
    """Refuse a fixed point that lies on a corner."""
    for corner in corners_of(field):
        if (is_on_it := corner.sides(0.0, x, closeness) == 0).any():
            raise InputError(
                f"{field.model.title_of(corner.first_of(is_on_it))} has a "
                f"{'jump' if corner.is_jump else 'corner'} at the fixed point "
                f"{field.model.in_words(x)}, as in the Halfin–Whitt regime of a queue. So the "
                "limit of √N (x − the fixed point) is not Gaussian. Claim it yourself, as a "
                "JumpDiffusion whose drift has that corner, and give burn_in."
            )
