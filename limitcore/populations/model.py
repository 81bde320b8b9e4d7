"""A population of size N, given by its transitions and their rates."""

import hashlib
import keyword
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from scipy.sparse import csr_array

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.graph import (
    CALL,
    Expression,
    nodes_of,
    substituted,
    variable,
    variables_in,
)
from limitcore.formulas.formula import ALL_NAMES, Formula, as_parsed
from limitcore.inputs import Array

Transition = tuple[Mapping[str, int], str | float]
"""The change of each count, and the rate for each member of the population."""
TIME, SIZE = "t", "N"

_MOST_SPECIES, _MOST_TRANSITIONS = 10_000, 100_000
_LARGEST_CHANGE, _LARGEST_SHARE = 10**6, 1e6
_LARGEST_DENOMINATOR = 10**6
_RESERVED = {TIME: "the time", SIZE: "the size", "pi": "π", "e": "Euler's number"} | dict.fromkeys(
    ALL_NAMES, "a function"
)
_EXAMPLE = '({"S": -1, "I": 1}, "beta * S * I")'


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Population:
    """A population of size N that changes by random transitions, such as infections or reactions.

    The state is the vector x of *shares*: each species' count, divided by N. Transition k changes
    the counts by ℓₖ, at the rate N βₖ(x). Epidemics, reaction networks and queues with many servers
    have this form. A count is never negative. A share may exceed 1, as a concentration does.

    Parameters
    ----------
    x0 : dict
        Each species' name, with its share at the start. Their order is that of the coordinates.
    transitions : list of (dict, str)
        For each, the change ℓₖ of the counts by name, and βₖ. That is a number, or a formula in the
        shares, the parameters and the time t. It may also hold N, as in "A * (A - 1/N)" for a
        reaction that takes two different molecules of A.
    parameters : dict, optional
        Numbers by name, for the formulas.

    Attributes
    ----------
    names : tuple of str
        The species.
    x0 : ndarray
        Their shares at the start.
    transitions, parameters
        As given.

    Examples
    --------
    >>> from limitcore import Population
    >>> Population(
    ...     x0={"S": 0.9, "I": 0.1},
    ...     transitions=[({"S": -1, "I": 1}, "beta * S * I"), ({"I": -1}, "I")],
    ...     parameters={"beta": 2},
    ... )
    Population from S = 0.9, I = 0.1, with beta = 2
      S → I, at the rate beta * S * I
      I → ∅, at the rate I
    """

    names: tuple[str, ...]
    x0: Array
    transitions: tuple[Transition, ...]
    parameters: Mapping[str, float]
    rates: tuple[Expression, ...]
    """βₖ, in x[0], x[1], …, the parameters, t and N."""

    def __init__(
        self,
        x0: Mapping[str, float],
        transitions: Sequence[Transition],
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        shares = _numbers_by_name("x0", x0, '{"S": 0.9, "I": 0.1}')
        values = {} if parameters is None else parameters
        values = _numbers_by_name("parameters", values, '{"beta": 2}')
        _require_usable_names([*shares, *values])
        _require_shares(shares)
        self.__dict__.update(
            names=tuple(shares),
            x0=inputs.vector("x0", list(shares.values())),
            transitions=_checked_transitions(transitions, shares),
            parameters=values,
        )
        self.__dict__.update(rates=self._parsed_rates())

    def _parsed_rates(self) -> tuple[Expression, ...]:
        known = (*self.names, *self.parameters, TIME, SIZE)
        coordinates = {name: variable(f"x[{i}]") for i, name in enumerate(self.names)}
        rates: list[Expression] = []
        for k, (_, rate) in enumerate(self.transitions):
            if not isinstance(rate, str):
                rates.append(float(rate))
                continue
            expr = Formula(rate, known, f"The rate of transitions[{k}]", of_an_equation=True).expr
            if any(node.op == CALL for node in nodes_of([expr])):
                raise InputError(
                    f"{self.title_of(k)} takes a mean over the replicas, but each replica is a "
                    "population of its own. Write the rate in the shares."
                )
            rates.append(substituted(expr, coordinates))
        return tuple(rates)

    @property
    def dim(self) -> int:
        return len(self.names)

    @cached_property
    def changes(self) -> csr_array:
        """The ℓₖ, as the rows of a sparse matrix."""
        places = {name: j for j, name in enumerate(self.names)}
        entries = [
            (float(amount), k, places[name])
            for k, (change, _) in enumerate(self.transitions)
            for name, amount in change.items()
        ]
        amounts, rows, columns = zip(*entries, strict=True)
        return csr_array((amounts, (rows, columns)), shape=(len(self.transitions), self.dim))

    @cached_property
    def varies_in_time(self) -> bool:
        return TIME in variables_in(*self.rates)

    @cached_property
    def smallest_size(self) -> int | None:
        """The least N at which x0 is whole counts. None if that is beyond any usual size."""
        size = 1
        for share in self.x0.tolist():
            fraction = Fraction(share).limit_denominator(_LARGEST_DENOMINATOR)
            size = math.lcm(size, fraction.denominator)
            if size > _LARGEST_DENOMINATOR or not math.isclose(
                fraction, share, rel_tol=1e-14, abs_tol=1e-15 * bool(fraction)
            ):
                return None
        return size

    @cached_property
    def identity(self) -> str:
        """A hash that two populations share just if they were given in the same way."""
        changes = [sorted(change.items()) for change, _ in self.transitions]
        parts = self.names, self.x0.tolist(), changes, self.rates, sorted(self.parameters.items())
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def title_of(self, k: int) -> str:
        """Name a transition in a message."""
        rate = " ".join(str(self.transitions[k][1]).split())
        rate = rate if len(rate) <= 60 else f"{rate[:57]}..."
        return f"transitions[{k}] ({self.arrow(k)}, at the rate {rate})"

    def arrow(self, k: int) -> str:
        """Write what a transition takes and what it gives, as for a reaction."""

        def side(sign: int) -> str:
            amounts = ((name, sign * amount) for name, amount in self.transitions[k][0].items())
            terms = [name if n == 1 else f"{n} {name}" for name, n in amounts if n > 0]
            return " + ".join(terms) or "∅"

        return f"{side(-1)} → {side(1)}"

    def in_words(self, x: Array) -> str:
        """List the first few shares by name. A solver's hair below 0 counts as 0."""
        shares = x.clip(0.0) + 0.0
        listed = [f"{name} = {share:.4g}" for name, share in zip(self.names, shares, strict=True)]
        return ", ".join(listed if len(listed) <= 6 else [*listed[:5], "…"])

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {value:g}" for name, value in self.parameters.items())
        lines = [f"Population from {self.in_words(self.x0)}{', with ' if values else ''}{values}"]
        for k, (_, rate) in enumerate(self.transitions[:12]):
            lines.append(f"{self.arrow(k)}, at the rate {rate}")
        if (more := len(self.transitions) - 12) > 0:
            lines.append(f"and {more:,} more")
        return "\n  ".join(lines)


def _numbers_by_name(what: str, given: Mapping[str, float], example: str) -> dict[str, float]:
    inputs.instance(what, given, Mapping, f"numbers by name, such as {example}")
    return {name: inputs.number(f"{name} in {what}", value) for name, value in given.items()}


def _require_usable_names(names: Sequence[object]) -> None:
    seen: set[str] = set()
    for name in names:
        if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name):
            raise InputError(
                f"A formula cannot read the name {inputs.shown(name)}. Give each species and each "
                "parameter a plain word that is not one of Python's own, such as S, x1 or lam."
            )
        if meaning := _RESERVED.get(as_parsed(name)):
            raise InputError(
                f"A species or a parameter cannot be called {name}, because in a rate that is "
                f"{meaning}. Rename it."
            )
        if as_parsed(name) in seen:
            raise InputError(
                f"Two of the species and parameters are both read as {as_parsed(name)}. Rename one."
            )
        seen.add(as_parsed(name))


def _require_shares(shares: Mapping[str, float]) -> None:
    if not 1 <= len(shares) <= _MOST_SPECIES:
        raise InputError(f"x0 must name 1 to {_MOST_SPECIES:,} species, but has {len(shares):,}.")
    for name, share in shares.items():
        if not 0 <= share <= _LARGEST_SHARE:
            raise InputError(
                f"{name} in x0 must be from 0 to {_LARGEST_SHARE:,.0f}, but is {share:g}. Give its "
                "count divided by the size N."
            )


def _checked_transitions(given: object, species: Mapping[str, float]) -> tuple[Transition, ...]:
    if not isinstance(given, list | tuple) or not 1 <= len(given) <= _MOST_TRANSITIONS:
        raise InputError(
            f"transitions must list 1 to {_MOST_TRANSITIONS:,} pairs such as {_EXAMPLE}, but is "
            f"{inputs.shown(given)}."
        )
    return tuple(_checked(f"transitions[{k}]", each, species) for k, each in enumerate(given))


def _checked(title: str, given: object, species: Mapping[str, float]) -> Transition:
    if not (isinstance(given, list | tuple) and len(given) == 2 and isinstance(given[0], Mapping)):
        raise InputError(
            f"{title} must be a change and a rate, as in {_EXAMPLE}, but is {inputs.shown(given)}."
        )
    change, rate = given
    whole = {}
    for name, amount in change.items():
        if name not in species:
            hint = inputs.suggestion(str(name), list(species)[:50])
            raise InputError(f"{title} changes {inputs.shown(name)}, which is not in x0. {hint}")
        number = inputs.number(f"The change of {name} in {title}", amount)
        if number % 1 or abs(number) > _LARGEST_CHANGE:
            raise InputError(
                f"{title} changes {name} by {number:g}. Give the change of its count: a whole "
                f"number of at most {_LARGEST_CHANGE:,} in size, such as 1 or -1."
            )
        if number:
            whole[name] = int(number)
    if not whole:
        raise InputError(f"{title} changes no count. Give it a change, or leave it out.")
    if isinstance(rate, str):
        return whole, rate
    if not isinstance(rate, numbers.Real):
        raise InputError(
            f'The rate of {title} must be a number or a formula such as "beta * S * I", but is '
            f"{inputs.shown(rate)}. The limit needs its exact derivatives, so write it as text."
        )
    return whole, inputs.nonnegative(f"The rate of {title}", rate)
