"""A claim about a mean, such as a bias, a rate or a coverage."""

import inspect
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from limitcore import inputs
from limitcore.description import Description, formula, words
from limitcore.errors import InputError
from limitcore.expressions.graph import variables_in
from limitcore.formulas.formula import Formula, StateFunction

_SIZE_NAMES = ("size", "n", "N", "eta", "η", "h")
"""In a formula for the term, each of these stands for the size."""


@dataclass(frozen=True, eq=False, repr=False)
class Expectation:
    """The claim that E of(X) = limit + term(size) + smaller terms.

    It can stand wherever a law can be claimed: in `compare.check`, `compare.judge`,
    `compare.assert_agrees` and `limitlab.verify`. What must tend to 1 is the ratio of the mean,
    less the limit, to the term. So `tolerance` is a share of the term there, by default 0.05. With
    no term, the mean must only tend to the limit, and `tolerance` is in the units of the mean.

    Parameters
    ----------
    of : str or callable, optional
        A formula in x[0], x[1], … and the run's own names, or a function from (replicas, dim) to
        (replicas,). x is the state that the run holds, so that of a rule is not rescaled. Leave it
        out for the state itself, if that is one number.
    limit : float, str or callable
        What the mean tends to. For runs from a start it may be a curve: a formula in t, or a
        function of t. Each size is held to a curve at the time of the step that it saved. A number
        is the limit at the time that was asked for, which whole steps may miss.
    term : str or callable, optional
        The leading term of the mean less its limit, as a function of the size, or of the size and
        t. In a formula the size is called n, N, eta, h or size, as you like.
    name : str, optional
        What to call the quantity in results and figures. By default it is the formula.

    Attributes
    ----------
    of, limit, term, name
        As given.

    Examples
    --------
    The mean of n squared normals has the variance 2/n:

    >>> import compare, limits, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> means = {n: rng.chisquare(n, 100_000) / n for n in (10, 100, 1_000)}
    >>> compare.judge(means, limits.Expectation("(x - 1)**2", term="2/n")).verdict
    'agrees'
    >>> result = compare.judge(means, limits.Expectation("(x - 1)**2", term=lambda n: 1 / n))
    >>> result.verdict, result.leading.mismatch
    ('disagrees', 'constant')
    """

    of: StateFunction | None = None
    limit: float | str | Callable[[float], float] = 0.0
    term: str | Callable[..., float] | None = None
    _: KW_ONLY
    name: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.of):
            inputs.instance("of", self.of, str | None, 'a formula such as "x[0]**2", or a function')
        inputs.instance("name", self.name, str | None, "text")
        if callable(self.limit):
            inputs.takes("limit", self.limit, "t")
        elif isinstance(self.limit, str):
            Formula(self.limit, ("t",), "limit")
        else:
            inputs.number("limit", self.limit)
        if callable(self.term):
            inputs.takes("term", self.term, "size, t" if self._term_has_time else "size")
        elif isinstance(self.term, str):
            self._term_formula()
        elif self.term is not None:
            raise InputError(
                f"term must be a function of the size, but is {inputs.shown(self.term)}. Write it "
                'as in lambda n: 0.5 / n, or "0.5/n". A constant belongs in limit.'
            )

    def _term_formula(self) -> Formula:
        return Formula(str(self.term), (*_SIZE_NAMES, "t"), "term")

    @property
    def _term_has_time(self) -> bool:
        if isinstance(self.term, str):
            return "t" in variables_in(self._term_formula().expr)
        return self.term is not None and _required_arguments(self.term) > 1

    @property
    def _limit_has_time(self) -> bool:
        if isinstance(self.limit, str):
            return bool(variables_in(Formula(self.limit, ("t",)).expr))
        return callable(self.limit)

    @property
    def _has_time(self) -> bool:
        """Whether the limit or the term is a curve in t."""
        return self._limit_has_time or self._term_has_time

    def _limit_at(self, t: float) -> float:
        if isinstance(self.limit, str):
            return _value_of("limit", Formula(self.limit, ("t",)), t)
        if callable(self.limit):
            return _value_of("limit", self.limit, t)
        return float(self.limit)

    def _term_at(self, size: float, t: float) -> float | None:
        if self.term is None:
            return None
        if isinstance(self.term, str):
            term = self._term_formula()
            return _value_of("term", lambda size: term(*[size] * len(_SIZE_NAMES), t), size)
        arguments = (size, t) if self._term_has_time else (size,)
        return _value_of("term", self.term, *arguments)

    def _quantity(self, state: str = "x") -> str:
        """Name what is averaged. `state` is the name of the state itself."""
        if self.name:
            return self.name
        if callable(self.of):
            own = getattr(self.of, "__name__", "")
            return f"{own if own.isidentifier() else 'g'}({state})"
        return " ".join(self.of.split()) if self.of else state

    def _describe(self, size: str, state: str = "x") -> Description:
        """Write the claim as a phrase. `size` is the symbol for the sizes."""
        quantity: str | Description = self._quantity(state)
        if isinstance(self.of, str) and not self.name:
            quantity = formula(self.of)
        limit = "limit(t)" if callable(self.limit) else self.limit
        limit = limit if isinstance(limit, str) else f"{limit:.10g}"
        if self.term is None:
            return words("mean of ", quantity, " tends to ", formula(limit))
        term = f"term({size or 'size'}{', t' * self._term_has_time})"
        if isinstance(self.term, str):
            term = self.term.strip()
        if limit != "0":
            term = f"{limit} - {term[1:]}" if term.startswith("-") else f"{limit} + {term}"
        return words("mean of ", quantity, " is ", formula(term), ", up to smaller terms")

    def __repr__(self) -> str:
        return f"Expectation: the {self._describe('size')}"


def _required_arguments(function: Callable[..., float]) -> int:
    """Count them. One with a default, as in `lambda n, c=c: c / n`, is not the time."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A built-in function may have no signature.
        return 1
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _value_of(name: str, function: Callable[..., object], *arguments: float) -> float:
    """Call the user's function, which must give one finite number."""
    call = f"{name}({', '.join(f'{each:g}' for each in arguments)})"
    try:
        with np.errstate(all="ignore"):
            value = np.asarray(function(*arguments), float)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{call} failed: {error!r}. It must give one number.") from error
    if value.size != 1 or not math.isfinite(value.item()):
        raise InputError(
            f"{call} must be one finite number, but is {inputs.shown(value)}. For a vector, claim "
            "one coordinate at a time."
        )
    return float(value.item())
