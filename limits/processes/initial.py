"""Where the replicas of a process start."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, VectorLaw, from_scipy, is_law_object, scalar_law
from limits.processes.linear import exact_form
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.sde.equations.equation import SDE
from limits.sde.exact.transitions import transitions_of

Equation = OrnsteinUhlenbeck | PoissonReset | SDE
Initial = ArrayLike | str | Distribution | VectorLaw | Sequence[Distribution | float]
"""The start of a process as a user gives it."""


def require_equation(equation: object) -> None:
    example = "an OrnsteinUhlenbeck, a PoissonReset or a JumpDiffusion"
    inputs.instance("equation", equation, Equation, example)


def initial(equation: Equation, x0: object, replicas: int, source: Source) -> Array:
    """The start as one point, or as (replicas, dim)."""
    dim = equation.dim
    if isinstance(x0, str):
        if x0 != "stationary":
            raise InputError(f'x0 must be numbers, a law or "stationary", but is {x0!r}.')
        process = exact_form(equation)
        x0 = process.stationary if process else _settled(equation.as_sde(), replicas, source)
    laws = None
    if isinstance(x0, list | tuple) and any(map(_is_random, x0)):
        laws = list(x0)
    elif _is_random(x0):
        law = from_scipy(x0)
        laws = [law] if isinstance(law, VectorLaw) else [law] * (dim or 1)
    if laws:
        inputs.within_memory(replicas, 1, dim or 1)
        generator = source.generator()
        x0 = np.column_stack([_drawn(each, replicas, generator) for each in laws])
    start = inputs.array("x0", x0)
    if start.ndim < 2:
        if isinstance(equation, SDE) and dim not in (None, start.size):
            raise InputError(
                f"x0 has dimension {start.size}, and the equation's formulas and numbers have "
                f"{dim}. Give each an entry for each coordinate, such as diffusion=[1, 1]."
            )
        return inputs.vector("x0", start, dim)
    wanted = (replicas, dim or start.shape[1])
    if start.shape != wanted:
        raise InputError(
            f"x0 must be one point, or give each replica one in shape {wanted}, but has shape "
            f"{start.shape}. Check its dimension, and pass replicas=."
        )
    return start


def _settled(equation: SDE, replicas: int, source: Source) -> Array:
    terms = equation.terms(equation.dim or 1)
    if (exact := transitions_of(terms) if terms.formulas else None) is None or not exact.settles:
        raise InputError(
            "This equation's stationary law has no closed form. Simulate it, and start there: "
            "x0=equation.law(numpy.inf, x0=…)."
        )
    inputs.within_memory(replicas, 1, terms.dim)
    return exact.after(np.zeros((replicas, terms.dim)), np.inf, Streams(source, 0, replicas))


def for_all(start: Array, replicas: int) -> Array:
    inputs.within_memory(replicas, 1, start.shape[-1])
    return np.broadcast_to(start, (replicas, start.shape[-1]))


def _is_random(x0: object) -> bool:
    return is_law_object(x0) or callable(x0)


def _drawn(law: object, replicas: int, generator: np.random.Generator) -> Array:
    if not _is_random(law):
        return np.full(replicas, inputs.number("x0", law))
    source = law if isinstance(law := from_scipy(law), VectorLaw) else scalar_law(law)
    return np.reshape(source.rvs(size=replicas, random_state=generator), (replicas, -1))
