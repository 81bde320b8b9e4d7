"""Users' formulas: arithmetic only, parsed by a whitelist and never passed to `eval`."""

import ast
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.evaluation import evaluate
from limitcore.expressions.graph import Expr, Expression, apply, call, variable, variables_in
from limitcore.expressions.operations import OPERATIONS
from limitcore.inputs import Array

LONGEST = 4_000
DEEPEST = 100
MEAN = "mean({})"
"""The label of a mean over the replicas, which an equation replaces by a variable."""

_SPELT = {row.spelt: op for op, row in OPERATIONS.items() if row.spelt}
EXTREMES = {name: _SPELT[name] for name in ("max", "min")}
FUNCTIONS = {name: _SPELT[name] for name in sorted(_SPELT) if name not in EXTREMES}
"""The operation behind each name that a formula may call with one argument."""
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.USub: "negative",
}
_OTHER_NAMES = {"ln": "log", "arctan": "atan", "fabs": "abs", "maximum": "max", "minimum": "min"}
ALL_NAMES = (*FUNCTIONS, *EXTREMES, *_OTHER_NAMES)
_CONSTANTS = {"pi": np.pi, "e": np.e}

StateFunction = str | Callable[[Array], ArrayLike]
"""A formula in x, or a callable from (replicas, dim) to (replicas,)."""


def as_parsed(name: str) -> str:
    """Spell a name as Python's parser does, which reads the micro sign as μ, and ℓ as l."""
    return unicodedata.normalize("NFKC", name)


@dataclass(frozen=True)
class Formula:
    text: str
    variables: tuple[str, ...]
    name: str = field(default="formula", compare=False)
    of_an_equation: bool = False
    """Whether it may take a mean(…) over the replicas, and has parameters."""
    expr: Expression = field(init=False, repr=False)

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
        object.__setattr__(self, "expr", self._read(body, 0))

    def __call__(self, *values: ArrayLike) -> Array:
        """The value under NumPy, with one argument for each variable."""
        return evaluate(self.expr, dict(zip(self.variables, map(_real, values), strict=True)))

    def _read(self, node: ast.expr, depth: int) -> Expression:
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
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._read(operand, depth + 1)
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], [operand], depth)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], [left, right], depth)
            case ast.Call(func=ast.Attribute(attr=name)) if name in ALL_NAMES:
                raise self._refusal(
                    "it names a module", f"Write {_OTHER_NAMES.get(name, name)}(…)."
                )
            case ast.Compare():
                raise self._refusal("it compares", "Write a < b as (1 + sign(b - a))/2.")
            case ast.BinOp(op=ast.BitXor()):
                raise self._refusal("it uses ^", "Write a power with **, as in x**2.")
            case ast.Call(func=ast.Name(id=name), args=[operand], keywords=[]) if name in FUNCTIONS:
                return self._apply(FUNCTIONS[name], [operand], depth)
            case ast.Call(func=ast.Name(id=name), args=[_, _], keywords=[]) if name in EXTREMES:
                return self._apply(EXTREMES[name], node.args, depth)
            case ast.Call(func=ast.Name(id="mean"), args=[x], keywords=[]) if self.of_an_equation:
                return call(MEAN, self._read(x, depth + 1))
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

    def _apply(self, operation: str, nodes: list[ast.expr], depth: int) -> Expression:
        operands = [self._read(node, depth + 1) for node in nodes]
        if operation == "divide" and operands[1] == 0:
            raise self._refusal("it divides by zero", "Correct the divisor.")
        result = apply(operation, *operands)
        return result if isinstance(result, Expr) else self._finite(result)

    def _variable(self, name: str) -> Expr:
        if name not in self.variables:
            name = next((each for each in self.variables if as_parsed(each) == name), name)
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
        return variable(name)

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


def _real(value: ArrayLike) -> Array:
    return np.asarray(value, float)


def coordinate_names(dim: int) -> dict[str, int]:
    return ({"x": 0} if dim == 1 else {}) | {f"x[{i}]": i for i in range(dim)}


def coordinate_of(name: str) -> int:
    return 0 if name == "x" else int(name.removeprefix("x[").removesuffix("]"))


def evaluate_at(expr: Expression, x: Array, **others: Array) -> Array:
    """The value at each point, where x's last axis holds x[0], x[1], …. Missing ones are 0."""

    values = dict(others)
    for name in variables_in(expr) - set(others):
        i = coordinate_of(name)
        values[name] = _real(x[..., i] if i < x.shape[-1] else 0.0)
    return np.broadcast_to(evaluate(expr, values), x.shape[:-1])


def state_function(name: str, given: object, dim: int) -> Callable[[Array], Array]:
    """A formula in x, or a user's callable, as a function from (replicas, dim) to (replicas,)."""
    if callable(given):
        return lambda x: inputs.called(name, given, x.shape[:1], x)
    inputs.instance(name, given, str, "a formula in x[0], x[1], …, or a callable")
    expr = Formula(str(given), tuple(coordinate_names(dim)), name).expr
    return lambda x: evaluate_at(expr, x) + 0.0  # The sum is a new array, which may be changed.
