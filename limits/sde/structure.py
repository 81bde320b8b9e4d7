"""What kind of equation some terms make. Formulas are read, and callables are tried out."""

import numpy as np

from limitcore.formulas.formula import Tree, variables_in
from limitcore.inputs import Array
from limits.sde.callables import Function
from limits.sde.terms import Formulas, Term, Terms, columns_of

NOISES = {
    "additive": "additive (it does not depend on x)",
    "diagonal": "diagonal (no noise's coefficient depends on a coordinate that another one drives)",
    "general": "general (one noise's coefficient depends on a coordinate that another one drives)",
}
_CORNERS = {"abs", "sign", "max", "min"}
_TRIED = 64


def scattered(terms: Terms, start: Array) -> Array:
    """States near the start, with its signs, that differ in every coordinate."""
    factors = np.random.default_rng(0).uniform(0.7, 1.3, start.shape)
    return terms.inside(np.where(start == 0, factors - 0.65, start * factors))


def noise_kind(terms: Terms, x: Array, times: Array) -> str:
    diffusion = terms.diffusion
    if isinstance(diffusion, Function):
        drives, reads = _tried(diffusion, terms, x if diffusion.collective else x[:_TRIED], times)
    else:
        columns = columns_of(diffusion)
        drives = np.array([[tree != 0 for tree in column] for column in columns])
        used = [set().union(*map(variables_in, column)) for column in columns]
        reads = np.array([[f"x[{i}]" in names for i in range(terms.dim)] for names in used])
    if not reads.any():
        return "additive"
    crossed = reads.astype(float) @ drives.T
    return "general" if (crossed * (1 - np.eye(len(crossed)))).any() else "diagonal"


def _tried(diffusion: Function, terms: Terms, x: Array, times: Array) -> tuple[Array, Array]:
    """For each noise and coordinate: whether it drives that, and whether it depends on it."""
    drives, reads = np.zeros((2, terms.noises, terms.dim), bool)
    signs = (1 - np.arange(len(x)) % 2 * 2)[:, None]
    for t in times.tolist():
        b = np.nan_to_num(diffusion(t, x, {}))
        nonzero = (b != 0).any(axis=0)
        drives |= np.diag(nonzero) if b.ndim == 2 else nonzero.T
        for i, unit in enumerate(np.eye(terms.dim)):
            moved = diffusion(t, terms.inside(x + signs * unit * (np.abs(x) / 2)), {})
            reads[:, i] |= (np.nan_to_num(moved) != b).reshape(-1, terms.noises).any(axis=0)
    return drives, reads


def has_corners(terms: Terms) -> bool:
    """Whether the noise is not smooth somewhere that the process may go."""
    return terms.bounded or any(_applies(tree, _CORNERS) for tree in terms.diffusion.trees)


def has_steps(terms: Terms) -> bool:
    """Whether the noise may be discontinuous in x."""
    return any(_applies(tree, {"sign"}) for tree in terms.diffusion.trees)


def _applies(tree: Tree, functions: set[str]) -> bool:
    if not isinstance(tree, tuple) or not any(name[:2] == "x[" for name in variables_in(tree)):
        return False
    return tree[0] in functions or any(_applies(operand, functions) for operand in tree[1:])


def degree(term: Term, parameters: set[str]) -> float:
    """The term's degree as a polynomial in x with constant coefficients, or else infinity."""

    def of(tree: Tree) -> float:
        if variables_in(tree) <= parameters:
            return 0
        match tree:
            case str() if tree.startswith("x["):
                return 1
            case ("+" | "-" | "negative" | "positive", *operands):
                return max(map(of, operands))
            case ("*", left, right):
                return of(left) + of(right)
            case ("/", left, right) if of(right) == 0:
                return of(left)
        return np.inf

    return max(map(of, term.trees), default=0) if isinstance(term, Formulas) else np.inf


def constant_rate(terms: Terms) -> float | None:
    """The total rate of jumps, or None if there are none or it can change."""
    rates = terms.rates
    if not rates or any(degree(rate, set(terms.parameters)) for rate in rates):
        return None
    return sum(rate(0.0, np.zeros((1, terms.dim)), terms.known()).item() for rate in rates)


def moves_linearly(terms: Terms) -> bool:
    """Whether any step is exact: the drift, the noise and the rates are all constant."""
    constant = (terms.drift, terms.diffusion, *terms.rates)
    free = not (terms.bounded or terms.collective)
    return free and not any(degree(term, set(terms.parameters)) for term in constant)
