"""Users' formulas: arithmetic only, parsed by a whitelist and never passed to `eval`."""

import ast
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, erfc

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

LONGEST = 4_000
DEEPEST = 100

FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "atan": np.arctan,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": erf,
    "erfc": erfc,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sign": np.sign,
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}
EXTREMES = {"max": np.maximum, "min": np.minimum}


def _power(base: Array, exponent: Array) -> Array:
    """NumPy's `x**3` calls the C library for each element, which is far slower than products."""
    if np.ndim(exponent) == 0 and exponent in range(3, 9):
        return _power(base, exponent - 2) * np.square(base)
    return base**exponent


_OPERATORS: dict[type, tuple[str, Callable[..., Array]]] = {
    ast.Add: ("+", np.add),
    ast.Sub: ("-", np.subtract),
    ast.Mult: ("*", np.multiply),
    ast.Div: ("/", np.divide),
    ast.Pow: ("**", _power),
    ast.USub: ("negative", np.negative),
    ast.UAdd: ("positive", np.positive),
}
CHOICES = {"<": np.less, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal}
"""(test, a, b, yes, no) is `numpy.where`. It and floor come only from traced functions."""


def _chosen(test: np.ufunc, a: Array, b: Array, yes: Array, no: Array) -> Array:
    return np.where(test(a, b), yes, no)


NUMPY: dict[str, Any] = FUNCTIONS | EXTREMES | dict(_OPERATORS.values())
NUMPY |= {"floor": np.floor} | {name: partial(_chosen, test) for name, test in CHOICES.items()}
_OTHER_NAMES = {"ln": "log", "arctan": "atan", "fabs": "abs", "maximum": "max", "minimum": "min"}
ALL_NAMES = (*FUNCTIONS, *EXTREMES, *_OTHER_NAMES)
_CONSTANTS = {"pi": np.pi, "e": np.e}

StateFunction = str | Callable[[Array], ArrayLike]
"""A formula in x, or a callable from (replicas, dim) to (replicas,)."""
Tree = float | str | tuple[Any, ...]
"""A number, a variable's name, or an operation's name followed by its operands."""


def fold(tree: Tree, operations: Mapping[str, Any], leaf: Callable[[Any], Any]) -> Any:
    """Evaluate a tree in any arithmetic.

    A derivative holds the same subtree many times. Each is evaluated once, and kept only until its
    last use.
    """
    if not isinstance(tree, tuple):
        return leaf(tree)
    uses, kept = _uses(tree), dict[int, Any]()

    def value(node: Tree) -> Any:
        if not isinstance(node, tuple):
            return leaf(node)
        key = id(node)
        found = kept.pop(key) if key in kept else operations[node[0]](*map(value, node[1:]))
        uses[key] -= 1
        if uses[key]:
            kept[key] = found
        return found

    return value(tree)


def _uses(tree: Tree) -> dict[int, int]:
    counts, waiting = dict[int, int](), [tree]
    while waiting:
        if isinstance(node := waiting.pop(), tuple):
            counts[id(node)] = counts.get(id(node), 0) + 1
            waiting += node[1:] if counts[id(node)] == 1 else ()
    return counts


@dataclass(frozen=True)
class Formula:
    text: str
    variables: tuple[str, ...]
    name: str = field(default="formula", compare=False)
    of_an_equation: bool = False
    """Whether it may take a mean(…) over the replicas, and has parameters."""
    tree: Tree = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if len(self.text) > LONGEST:
            raise self._refusal(f"it is longer than {LONGEST:,} characters", "Shorten it.")
        if "#" in self.text:
            raise self._refusal("it holds a #", "Move the comment out of the formula.")
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(
                    " ".join(self.text.replace("−", "-").replace("–", "-").split()), mode="eval"
                ).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            remedy = "Write it as in Python, such as 2*x - x**3, with every bracket closed."
            raise self._refusal("it cannot be read as arithmetic", remedy) from None
        object.__setattr__(self, "tree", self._read(body, 0))

    def __call__(self, *values: ArrayLike) -> Array:
        """The value under NumPy, with one argument for each variable."""
        return evaluate(self.tree, dict(zip(self.variables, values, strict=True)))

    def _read(self, node: ast.expr, depth: int) -> Tree:
        if depth > DEEPEST:
            raise self._refusal(f"it nests more than {DEEPEST} operations", "Simplify it.")
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return self._finite(float(value) if abs(value) < 1e308 else np.inf)
            case ast.Name(id=name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.Name(id=name):
                return self._variable(name)
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=int() as index)):
                return self._variable(f"{name}[{index}]")
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)][0], [operand], depth)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)][0], [left, right], depth)
            case ast.Call(func=ast.Attribute(attr=name)) if name in ALL_NAMES:
                raise self._refusal(
                    "it names a module", f"Write {_OTHER_NAMES.get(name, name)}(…)."
                )
            case ast.Compare():
                raise self._refusal("it compares", "Write a < b as (1 + sign(b - a))/2.")
            case ast.BinOp(op=ast.BitXor()):
                raise self._refusal("it uses ^", "Write a power with **, as in x**2.")
            case ast.Call(func=ast.Name(id=name), args=[operand], keywords=[]) if name in FUNCTIONS:
                return self._apply(name, [operand], depth)
            case ast.Call(func=ast.Name(id=name), args=[_, _], keywords=[]) if name in EXTREMES:
                return self._apply(name, node.args, depth)
            case ast.Call(func=ast.Name(id="mean"), args=[x], keywords=[]) if self.of_an_equation:
                return ("mean", self._read(x, depth + 1))
            case ast.Call(func=ast.Name(id=name)) if name.lower() in ALL_NAMES:
                ours = _OTHER_NAMES.get(name.lower(), name.lower())
                raise self._refusal(
                    f"it calls {name} in a way that is not known",
                    f"Write {ours} with {'two arguments' if ours in EXTREMES else 'one argument'}.",
                )
        raise self._refusal(
            "it is not plain arithmetic",
            f"Use numbers, {self._names}, + - * / **, max(a, b), min(a, b) and these functions of "
            f"one argument: {', '.join([*FUNCTIONS, *(['mean'] if self.of_an_equation else [])])}.",
        )

    def _apply(self, operation: str, nodes: list[ast.expr], depth: int) -> Tree:
        tree = (operation, *(self._read(node, depth + 1) for node in nodes))
        if operation == "/" and tree[2] == 0:
            raise self._refusal("it divides by zero", "Correct the divisor.")
        # Constants fold in floating point, so 9**9**9 cannot keep SymPy busy for ever.
        constant = all(isinstance(operand, float) for operand in tree[1:])
        return self._finite(float(evaluate(tree, {}))) if constant else tree

    def _variable(self, name: str) -> str:
        if name not in self.variables:
            remedy = f"Write numbers for parameters. The known names are {self._names}."
            if self.of_an_equation:
                remedy = f"Give its value in parameters. The known names are {self._names}."
                if "mark[0]" in self.variables and name.startswith("mark"):
                    remedy = f"Index the mark. The known names are {self._names}."
                elif name.startswith("mark"):
                    remedy = f"Only the size of a jump with marks has one. Use {self._names}."
            if name.startswith("x[") and "x[0]" in self.variables:
                count = sum(each.startswith("x[") for each in self.variables)
                remedy = f"Here the last is x[{count - 1}]. Check the size of the other arguments."
            raise self._refusal(f"the name {inputs.shown(name)} is unknown", remedy)
        return name

    @property
    def _names(self) -> str:
        names = self.variables
        return ", ".join(
            [*(names if len(names) < 16 else [*names[:12], "…", names[-1]]), *_CONSTANTS]
        )

    def _finite(self, value: float) -> float:
        if not np.isfinite(value):
            raise self._refusal("a constant in it is infinite or undefined", "Correct that part.")
        return value

    def _refusal(self, cause: str, remedy: str) -> InputError:
        text = self.text if len(self.text) <= 80 else self.text[:77] + "..."
        return InputError(f"{self.name} = {text!r} cannot be used: {cause}. {remedy}")


def variables_in(tree: Tree) -> set[str]:
    if isinstance(tree, tuple):
        return set().union(*map(variables_in, tree[1:]))
    return {tree} if isinstance(tree, str) else set()


def renamed(tree: Tree, names: Mapping[str, Tree]) -> Tree:
    if isinstance(tree, tuple):
        return (tree[0], *(renamed(operand, names) for operand in tree[1:]))
    return names.get(tree, tree) if isinstance(tree, str) else tree


def coordinate_names(dim: int) -> dict[str, int]:
    return ({"x": 0} if dim == 1 else {}) | {f"x[{i}]": i for i in range(dim)}


def evaluate(tree: Tree, values: Mapping[str, object]) -> Array:
    with np.errstate(all="ignore"):
        return fold(tree, NUMPY, lambda leaf: np.asarray(values.get(leaf, leaf), float))


def coordinate_of(name: str) -> int:
    return 0 if name == "x" else int(name.removeprefix("x[").removesuffix("]"))


def evaluate_at(tree: Tree, x: Array, **others: Array) -> Array:
    """The value at each point, where x's last axis holds x[0], x[1], …. Missing ones are 0."""

    def leaf(name: float | str) -> Array:
        if not isinstance(name, str):
            return np.asarray(name, float)
        if name in others:
            return others[name]
        return np.asarray(x[..., i] if (i := coordinate_of(name)) < x.shape[-1] else 0.0, float)

    with np.errstate(all="ignore"):
        return np.broadcast_to(fold(tree, NUMPY, leaf), x.shape[:-1])


def state_function(name: str, given: object, dim: int) -> Callable[[Array], Array]:
    """A formula in x, or a user's callable, as a function from (replicas, dim) to (replicas,)."""
    if callable(given):
        return lambda x: inputs.called(name, given, x.shape[:1], x)
    inputs.instance(name, given, str, "a formula in x[0], x[1], …, or a callable")
    tree = Formula(str(given), tuple(coordinate_names(dim)), name).tree
    return lambda x: evaluate_at(tree, x) + 0.0  # The sum is a new array, which may be changed.
