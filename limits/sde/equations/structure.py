"""What kind of equation some terms make. Formulas are read, and callables are tried out."""

from collections.abc import Collection

import numpy as np

from limitcore.expressions.graph import VARIABLE, Expr, Expression, fold, nodes_of, variables_in
from limitcore.expressions.operations import OPERATIONS
from limitcore.inputs import Array
from limits.sde.equations.callables import Function
from limits.sde.equations.terms import Formulas, Term, Terms, as_matrix, columns_of

STEPS = {op for op, row in OPERATIONS.items() if row.jumps}
"""The operations whose value can jump."""
NOISES = {
    "additive": "additive (it does not depend on x)",
    "diagonal": "diagonal (no noise's coefficient depends on a coordinate that another one drives)",
    "commutative": "commutative (the order in which two noises act does not matter)",
    "general": "general (the order in which two noises act matters)",
}
_CORNERS = {"absolute", "maximum", "minimum", *STEPS}
_STEEP = {"sqrt", "cbrt", "log", "log2", "log10", *STEPS}
_TRIED, _MOST_SLOPES = 64, 10**6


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
        drives = np.array([[expr != 0 for expr in column] for column in columns])
        used = [variables_in(*column) for column in columns]
        reads = np.array([[f"x[{i}]" in names for i in range(terms.dim)] for names in used])
    if not reads.any():
        return "additive"
    crossed = reads.astype(float) @ drives.T
    if not (crossed * (1 - np.eye(len(crossed)))).any():
        return "diagonal"
    return "commutative" if _commutes(terms, x, times) else "general"


def _commutes(terms: Terms, x: Array, times: Array) -> bool:
    """Whether (bⱼ · ∇) bₖ = (bₖ · ∇) bⱼ for all pairs, by differences at states near the start."""
    if terms.collective or terms.dim * terms.noises**2 > _MOST_SLOPES:
        return False
    x, known = scattered(terms, np.resize(x[:_TRIED], (_TRIED // 8, terms.dim))), terms.known()

    def matrix(t: float, x: Array) -> Array:
        return as_matrix(terms.diffusion(t, terms.inside(x), known))

    for t in times.tolist():
        b = matrix(t, x)
        reach = 1e-5 * np.abs(x).max() / max(np.abs(b).max(), 1e-300)
        moves = reach * np.moveaxis(b, 2, 0)
        slopes = np.stack([matrix(t, x + move) - matrix(t, x - move) for move in moves], axis=3)
        if not np.abs(slopes - slopes.swapaxes(2, 3)).max() <= 1e-6 * np.abs(slopes).max():
            return False
    return True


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
    return terms.bounded or _applies(terms.diffusion, _CORNERS)


def may_chatter(terms: Terms) -> bool:
    """Whether an ODE's drift may jump, so that a path can slide along the place where it does."""
    jumps = not terms.formulas or _applies(terms.drift, STEPS)
    return not terms.random and jumps


def is_singular(terms: Terms) -> bool:
    """Whether the drift or the noise may be infinitely steep somewhere."""

    def steep(node: Expr) -> bool:
        match node:
            case Expr("power", (base, float() as exponent)) if exponent % 1 or exponent < 0:
                return reads_x(base)
            case Expr("divide", (_, operand)):
                return reads_x(operand)
        return node.op in _STEEP and reads_x(node)

    return any(map(steep, nodes_of([*terms.drift.exprs, *terms.diffusion.exprs])))


def reads_x(expr: Expression) -> bool:
    return any(name[:2] == "x[" for name in variables_in(expr))


def has_steps(terms: Terms) -> bool:
    """Whether the noise may be discontinuous in x. A comparison may only join two pieces."""
    return _applies(terms.diffusion, {op for op in STEPS if not OPERATIONS[op].is_truth})


def _applies(term: Term, functions: set[str]) -> bool:
    return any(node.op in functions and reads_x(node) for node in nodes_of(term.exprs))


def degree(term: Term, parameters: set[str], means: Collection[str] = ()) -> float:
    """The term's degree as a polynomial in x with constant coefficients, or else infinity."""

    def of(node: Expr, *found: float) -> float:
        if node.op == VARIABLE:
            is_state = node.label[:2] == "x[" or node.label in means
            return 0 if node.label in parameters else 1 if is_state else np.inf
        degrees = [k if isinstance(x, Expr) else 0 for x, k in zip(node.args, found, strict=True)]
        if node.op in ("add", "subtract", "negative") or not any(degrees):
            return max(degrees)
        if node.op == "multiply" or (node.op == "divide" and degrees[1] == 0):
            return sum(degrees)
        return np.inf

    if not isinstance(term, Formulas):
        return np.inf
    return max(fold([x for x in term.exprs if isinstance(x, Expr)], of), default=0)


def constant_rate(terms: Terms) -> float | None:
    """The total rate of jumps, or None if there are none or it can change."""
    rates = terms.rates
    stops = terms.domain.absorbing.any()
    if not rates or stops or any(degree(rate, set(terms.parameters)) for rate in rates):
        return None
    return sum(rate(0.0, np.zeros((1, terms.dim)), terms.known()).item() for rate in rates)


def moves_linearly(terms: Terms) -> bool:
    """Whether any step is exact: the drift, the noise and the rates are all constant."""
    constant = (terms.drift, terms.diffusion, *terms.rates)
    walls = terms.domain.walls.sum()
    # The bridge meets one wall exactly. What else happens in that step it only approximates.
    free = not terms.domain.clipped.any() and (not walls or walls == terms.dim == 1)
    free &= not (terms.collective or terms.stable)
    return free and not any(degree(term, set(terms.parameters)) for term in constant)


def only_jumps(terms: Terms) -> bool:
    """Whether the state stands still between its jumps, and the rates can be read."""
    if not terms.formulas or terms.collective or terms.noises or terms.stable:
        return False
    return bool(terms.channels) and terms.drift.vanishes


def affine(terms: Terms) -> tuple[Array, Array] | None:
    """The vector a and the matrix M, if the drift is a − M x."""
    if degree(terms.drift, set(terms.parameters)) > 1:
        return None
    origin, units, known = np.zeros((1, terms.dim)), np.eye(terms.dim), terms.known()
    with np.errstate(all="ignore"):
        push = terms.drift(0.0, origin, known)[0]
        # A large probe keeps the constant term's rounding out of the slopes.
        reach = 2.0 ** np.ceil(np.log2(1e8 * (1 + np.abs(push).max())))
        pull = ((push - terms.drift(0.0, reach * units, known)) / reach + 0 * units).T
    return (push, pull) if np.isfinite(pull).all() else None
