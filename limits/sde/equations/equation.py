"""A jump diffusion as the user states it."""

import keyword
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, detail, formula, joined, words
from limitcore.errors import InputError
from limitcore.formulas.formula import ALL_NAMES, as_parsed
from limitcore.inputs import Array
from limits.sde.equations.domain import Bounds, Domain
from limits.sde.equations.marks import MarkLaw, Marks
from limits.sde.equations.reflection import pushes_of
from limits.sde.equations.stable import Stable
from limits.sde.equations.terms import (
    Channel,
    Reader,
    StableTerm,
    Terms,
    is_common,
    is_zero,
    length_of,
)

Rate = str | float | Callable[[float, Array], ArrayLike]
Coefficient = str | Sequence[str | ArrayLike] | ArrayLike | Callable[..., ArrayLike]
ACCURACY = 0.002
"""The error allowed in a simulated law, in KS and in W₁ over the standard deviation.

It is a tenth of a verdict's tolerance in KS.
"""
_TAKEN_NAMES = {"t", "x", "mark", "mean", "pi", "e", *ALL_NAMES}


@dataclass(frozen=True, eq=False, kw_only=True)
class Jump:
    """One kind of jump of a `JumpDiffusion`.

    At the rate λ(t, X₋), the process moves from X₋ to X₋ + φ(t, X₋, mark). X₋ is the state just
    before the jump, and the mark is a random number or vector that is drawn afresh for each jump.

    Parameters
    ----------
    rate
        λ: a number, a formula in t and x, or a callable f(t, x) that returns (replicas,).
    size
        φ, in any form that a drift takes. A formula reads the mark as mark, or as mark[0], mark[1],
        …. With marks, a callable is f(t, x, mark).
    marks
        The law of the mark: a frozen SciPy law, a list of independent ones, or a
        `limitcore.Gaussian`. Leave it out if the size is not random.

    Attributes
    ----------
    rate, size, marks
        As given.

    Examples
    --------
    Jumps at rate 2 whose sizes have mean 3 add 6 to the mean in a unit of time.

    >>> import limits
    >>> from scipy import stats
    >>> jump = limits.Jump(rate=2, size="mark", marks=stats.norm(3, 1))
    >>> run = limits.solve(limits.JumpDiffusion(jumps=jump), x0=0, save_at=[1], rng=0)
    >>> print(f"{run.values.mean():.0f}")
    6
    """

    rate: Rate
    size: Coefficient
    marks: MarkLaw | None = None

    @cached_property
    def _marks(self) -> Marks:
        return Marks(self.marks)

    @property
    def description(self) -> Description:
        size = formula(_shown(self.size))
        rate = formula(_shown(self.rate))
        jumps = words("jumps of ", size, " at rate ", rate)
        if self.marks is None:
            return jumps
        return words(jumps, " with marks from the ", self._marks.description)

    def __str__(self) -> str:
        return str(self.description)


@dataclass(frozen=True, eq=False, kw_only=True)
class SDE:
    """The terms of dX = a(t, X) dt + b(t, X) dW + Σ φ(t, X₋, mark) dN, which the schemes step.

    Users build its subclass `JumpDiffusion`, which describes the fields and adds the laws.
    """

    drift: Coefficient = 0
    diffusion: Coefficient = 0
    jump_rate: Rate = 0
    jump_size: Coefficient | None = None
    jump_marks: MarkLaw | None = None
    jumps: Jump | Sequence[Jump] = ()
    parameters: Mapping[str, float] = field(default_factory=dict)
    interpretation: str = "ito"
    bounds: Bounds | None = None
    reflect: Bounds | None = None
    reflect_along: ArrayLike | None = None
    absorb: Bounds | None = None
    stable: Stable | None = None

    def __post_init__(self) -> None:
        word = str(self.interpretation).lower().replace("ô", "o")
        if word not in ("ito", "stratonovich"):
            raise InputError(
                'interpretation must be "ito" or "stratonovich", but is '
                f"{inputs.shown(self.interpretation)}."
            )
        self.__dict__.update(interpretation=word, parameters=_parameters(self.parameters))
        if self.stable is not None:
            inputs.instance("stable", self.stable, Stable, "a limits.Stable(alpha=…, scale=…)")
        if self.dim:
            self.terms(self.dim)

    @cached_property
    def _channels(self) -> dict[str, Jump]:
        """Keyed by the prefix that names their arguments in a message."""
        listed = [self.jumps] if isinstance(self.jumps, Jump) else self.jumps
        if not isinstance(listed, list | tuple) or not all(isinstance(j, Jump) for j in listed):
            raise InputError(
                f"jumps must be a list of limits.Jump(rate=…, size=…), but is {_shown(listed)}."
            )
        found = {f"jumps[{i}].": jump for i, jump in enumerate(listed)}
        if self.jump_size is not None:
            if self.jump_rate is SDE.jump_rate:
                raise InputError("jump_size needs a jump_rate above 0.")
            found["jump_"] = Jump(rate=self.jump_rate, size=self.jump_size, marks=self.jump_marks)
        elif not is_zero(self.jump_rate) or self.jump_marks is not None:
            raise InputError('Jumps need a jump_size, such as "mark", or "-x" for a reset.')
        return found

    @cached_property
    def dim(self) -> int | None:
        """The dimension, or None if no term gives it away. The start then decides."""
        common = {"drift": self.drift, "diffusion": self.diffusion}
        given = {f"{prefix}size": jump.size for prefix, jump in self._channels.items()}
        if self.stable and not isinstance(self.stable.scale, numbers.Real):
            given["stable.scale"] = self.stable.scale
        # One number serves every coordinate, if another term or the walls say how many there are.
        given = {name: term for name, term in common.items() if not is_common(term)} | given
        if self.reflect_along is not None and (
            rows := np.shape(inputs.array("reflect_along", self.reflect_along))
        ):
            given = given or {"reflect_along": [0.0] * rows[0]}
        given = given or common
        dims = {name: dim for name, term in given.items() if (dim := length_of(name, term))}
        if len(set(dims.values())) > 1:
            counts = ", ".join(f"{name} has {dim}" for name, dim in dims.items())
            raise InputError(f"Give one formula for each coordinate in every term, but {counts}.")
        return next(iter(dims.values()), None)

    def terms(self, dim: int) -> Terms:
        """Formulas are read once. Callables are tried afresh for each run."""
        if dim == self.dim and "_formulas" in vars(self):
            return vars(self)["_formulas"]
        terms = self._read(dim)
        if dim == self.dim and terms.formulas:
            vars(self)["_formulas"] = terms
        return terms

    def _read(self, dim: int) -> Terms:
        read = Reader(dim, self.parameters)
        drift, diffusion = read.vector("drift", self.drift), read.noise("diffusion", self.diffusion)
        channels = [
            Channel(
                read.rate(f"{prefix}rate", jump.rate),
                read.vector(f"{prefix}size", jump.size, jump._marks.dim),
                jump._marks,
            )
            for prefix, jump in self._channels.items()
        ]
        stable = None
        if self.stable:
            scale = read.noise("stable.scale", self.stable.scale)
            stable = (
                None if scale.vanishes else StableTerm(self.stable.alpha, self.stable.beta, scale)
            )
        domain = Domain.of(dim, bounds=self.bounds, reflect=self.reflect, absorb=self.absorb)
        domain = replace(domain, pushes=pushes_of(self.reflect_along, domain.reflecting[0]))
        return Terms(
            dim,
            drift,
            diffusion,
            tuple(channel for channel in channels if not channel.rate.vanishes),
            dict(self.parameters),
            read.means,
            domain.implied_by(diffusion.exprs, self.parameters),
            self.interpretation == "stratonovich",
            stable,
        )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"parameters": dict(self.parameters)}

    def as_sde(self) -> "SDE":
        return self

    @property
    def description(self) -> Description:
        sign = "∘ " if self.interpretation == "stratonovich" else ""
        equation = f"dX = {_shown(self.drift)} dt + {_shown(self.diffusion)} {sign}dW"
        clauses = []
        if stable := self.stable:
            equation += f" + {_shown(stable.scale)} dL"
            index = formula(f"α = {stable.alpha:g}")
            skew = words(" and ", formula(f"β = {stable.beta:g}")) if stable.beta else ""
            clauses.append(words("where ", formula("L"), " is stable with ", index, skew))
        if jumps := [jump.description for jump in self._channels.values()]:
            clauses.append(detail(joined(", ", jumps), short="with jumps", fits=135))
        for word, given in (("reflected", self.reflect), ("absorbed", self.absorb)):
            sides = [] if given is None else [np.array(side, float) for side in given]
            if walls := [_shown(side.tolist()) for side in sides if np.isfinite(side).any()]:
                places = (formula(wall.replace("nan", "None")) for wall in walls)
                clauses.append(words(f"{word} at ", joined(" and ", places)))
        if self.reflect_along is not None:
            matrix = formula(f"R = {_shown(np.array(self.reflect_along, float).tolist())}")
            pushed = words("pushed along the columns of ", matrix)
            clauses.append(detail(pushed, short="obliquely", fits=80))
        values = [
            words(", ", formula(f"{name} = {value:g}")) for name, value in self.parameters.items()
        ]
        terms = joined(", ", [formula(equation), *clauses])
        return words("equation ", terms, detail(*values, fits=30))

    def __str__(self) -> str:
        return str(self.description)


def _shown(term: object) -> str:
    if callable(term):
        return "(your function)"
    if isinstance(term, str):
        return term if term.replace(".", "").isalnum() else f"({term.strip()})"
    if isinstance(term, list | tuple | np.ndarray) and np.ndim(np.array(term, object)):
        entries = [each if isinstance(each, str) else _shown(each) for each in term[:6]]
        return f"[{', '.join(entries)}{', …' if len(term) > 6 else ''}]"
    return f"{term:g}" if isinstance(term, float) else inputs.shown(term)


def _parameters(given: Mapping[str, float]) -> Mapping[str, float]:
    inputs.instance("parameters", given, Mapping, 'names with numbers, such as {"sigma": 0.2}')
    for name in given:
        usable = isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
        if not usable or as_parsed(name) in _TAKEN_NAMES:
            raise InputError(
                f"A parameter cannot be called {inputs.shown(name)}: formulas use that name or "
                "cannot read it. Choose a plain word, such as lam or sigma."
            )
    for one, other in combinations(given, 2):
        if as_parsed(one) == as_parsed(other):
            raise InputError(
                f"A formula cannot tell the parameters {one!a} and {other!a} apart, since Python "
                f"reads both as {as_parsed(one)}. Rename one."
            )
    return MappingProxyType({k: inputs.number(f"The parameter {k}", v) for k, v in given.items()})
