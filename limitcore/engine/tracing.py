"""Turn NumPy code into a kernel's source, by running it on arrays of symbols.

An update rule is then written once, and serves callables as it stands and formulas compiled.
Repeated and unused operations are dropped, and so are products with 0 and 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

LARGEST_WHOLE_EXPONENT = 64
_NEUTRAL = {"maximum": -np.inf, "minimum": np.inf}
_FORMS = {
    "absolute": "fabs({})",
    "add": "{} + {}",
    "arctan": "atan({})",
    "divide": "{} / {}",
    "equal": "{} == {}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "not_equal": "{} != {}",
    "multiply": "{} * {}",
    "negative": "-{}",
    "subtract": "{} - {}",
    "maximum": "maximum(spread({}), spread({}))",
    "minimum": "minimum(spread({}), spread({}))",
}


@dataclass(frozen=True, eq=False)
class Node:
    """A value that the kernel computes. Its sums and products let NumPy multiply matrices of it."""

    form: str
    """Code, with {} for each operand."""
    operands: tuple[Any, ...] = ()

    def __add__(self, other: Any) -> Any:
        return apply(np.add, self, other)

    def __mul__(self, other: Any) -> Any:
        return apply(np.multiply, self, other)

    __radd__, __rmul__ = __add__, __mul__


class Traced(np.ndarray):
    """An array whose entries are numbers, or lanes that the kernel will compute."""

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **options: Any) -> Any:
        if method == "reduce":
            return _traced(reduce(ufunc, np.moveaxis(given[0], options["axis"], 0)))
        return _each(partial(apply, ufunc), *given)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function is np.where:
            return _each(_choose, *given)
        result = super().__array_function__(function, types, given, options)
        return _traced(result) if isinstance(result, np.ndarray) else result


def symbols(*codes: str) -> Traced:
    """One replica's row of values that these pieces of code read, as shape (1, len(codes))."""
    return _traced([[Node(f"spread({code})") for code in codes]])


def call(form: str, x: Traced) -> Traced:
    """A function that the kernel's template defines, with {} for its argument."""
    return _each(lambda entry: Node(form, (entry,)), x)


def _literal(number: float) -> str:
    return f"({number!r})".replace("inf", "1e999").replace("nan", "1e999 * 0.0")


def source(
    head: str, results: Sequence[Any], into: str = "", constant: Callable[[float], str] = _literal
) -> str:
    """A function that returns the results' entries as a tuple, or stores them in rows `into`.

    `constant` gives the code for a number.
    """
    wanted = [entry for result in results for entry in np.asarray(result, object).flat]
    names: dict[int, str] = {}
    lines: dict[str, str] = {}

    def name(entry: Any) -> str:
        return names[id(entry)] if isinstance(entry, Node) else constant(float(entry))

    waiting = [entry for entry in reversed(wanted) if isinstance(entry, Node)]
    while waiting:
        node = waiting[-1]
        if first := [x for x in node.operands if isinstance(x, Node) and id(x) not in names]:
            waiting += reversed(first)
        else:
            code = waiting.pop().form.format(*map(name, node.operands))
            names[id(node)] = lines.setdefault(code, f"_{len(lines)}")
    body = [f"{variable} = {code}" for code, variable in lines.items()]
    if into:
        body += [f"{into}[{i}] = {name(entry)}" for i, entry in enumerate(wanted)]
    else:
        body.append(f"return ({''.join(f'spread({name(entry)}), ' for entry in wanted)})")
    return "\n    ".join([f"@inline\ndef {head}:", *body]) + "\n\n\n"


def _traced(entries: Any) -> Traced:
    return np.asarray(entries, object).view(Traced)


def _each(function: Callable[..., Any], *arrays: Any) -> Traced:
    return _traced(
        np.frompyfunc(function, len(arrays), 1)(*(np.asarray(a, object) for a in arrays))
    )


def _choose(mask: Any, yes: Any, no: Any) -> Any:
    if not isinstance(mask, Node):
        return yes if mask else no
    return yes if yes is no else Node("where({}, {}, {})", (mask, yes, no))


def apply(ufunc: Any, *operands: Any) -> Any:
    if not any(isinstance(operand, Node) for operand in operands):
        with np.errstate(all="ignore"):
            return float(ufunc(*map(float, operands)))
    match (ufunc.__name__, *operands):
        case ("add", 0, x) | ("add" | "subtract", x, 0) | ("positive", x):
            return x
        case ("multiply", 1, x) | ("multiply", x, 1):
            return x
        case ("multiply" | "divide", 0, _) | ("multiply", _, 0):
            return 0.0
        case ("square", x):
            return apply(np.multiply, x, x)
        case ("divide", x, int() | float() as y) if y:
            return apply(np.multiply, x, 1 / y)
        case ("power", x, y):
            return _power(x, y)
        case ("maximum", x, y) | ("minimum", x, y) if y == _NEUTRAL[ufunc.__name__]:
            return x
    return Node(_FORMS.get(ufunc.__name__, ufunc.__name__ + "({})"), operands)


def _power(x: Any, y: Any) -> Any:
    """Whole and half exponents become products and roots: `pow` would be 75 times slower."""
    if isinstance(y, Node) or abs(y) > LARGEST_WHOLE_EXPONENT or 2 * y % 1:
        return Node("power(spread({}), spread({}))", (x, y))
    if y < 0:
        return apply(np.divide, 1.0, _power(x, -y))
    if y % 1:
        return apply(np.multiply, _power(x, y - 0.5), apply(np.sqrt, x))
    if y == 0:
        return 1.0
    return apply(np.multiply, apply(np.square, _power(x, y // 2)), x if y % 2 else 1.0)
