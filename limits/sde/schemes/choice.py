"""Choose the scheme that suits an equation, or check that a named one does.

The defaults:

- `OrnsteinUhlenbeck`, `PoissonReset`, linear formulas with constant noise, or constant coefficients
  with any jumps: `"exact"`.
- Square-root (CIR) noise, dX = (a − κX) dt + σ√X dW with a ≥ 0, whether or not Feller's condition
  holds: `"exact"`, from the noncentral χ² law. It may start `"stationary"`.
- Pure jump processes, and the stable OU process: `"exact"`.
- A stiff linear part: `"exponential"`.
- Noise that vanishes at an edge: `"square_root"`.
- Additive noise, as formulas: `"heun"`.
- Smooth diagonal noise, or an Itô diffusion that is not traced: `"platen"`.
- Commutative or general noise, or multiplicative noise with corners: `"euler"`.
- Those, or a diffusion that is not traced, in Stratonovich's sense: `"heun"`.
- Other multiplicative noise with bounds or walls, where `"heun"` tends to a wrong law and is
  refused: `"euler"`.
"""

import numpy as np

from limitcore.errors import InputError
from limits.sde.equations import structure
from limits.sde.equations.callables import Function
from limits.sde.equations.terms import Terms
from limits.sde.schemes.classical import MIXED, SOLVERS, Solver
from limits.sde.schemes.edges import square_root_solver
from limits.sde.schemes.trials import Trials


def wrong_at_a_bound(name: str) -> InputError:
    return InputError(
        f'solver="{name}" tends to the wrong law where the noise meets a bound, as sqrt(x) '
        'does at 0, or jumps. Use solver="euler".'
    )


def require_smooth_noise(name: str, terms: Terms, noise: str) -> None:
    """Stratonovich's drift can hold a path beyond a bound, and misses a jump of the noise.

    A bound that the noise implies, other than that of a root of x, may never be met. It is refused
    only if a path does meet it.
    """
    domain = terms.domain
    rooted = [0.0, np.inf] in domain.ends.T.tolist()
    bounded = terms.bounded and (domain.stated or domain.walls.any() or rooted)
    if noise != "additive" and (bounded or structure.has_steps(terms)):
        raise wrong_at_a_bound(name)


def _require_an_integral(terms: Terms) -> None:
    if terms.stratonovich and structure.has_steps(terms):
        raise InputError(
            "The diffusion jumps with sign(…), and no scheme gives Stratonovich's integral of "
            "that. Smooth it, as with tanh, or state the equation in Itô's sense."
        )


def default_solver(trials: Trials, given: Terms, noise: str) -> Solver:
    """The cheapest of weak order 2, where the noise is smooth and one exists."""
    _require_an_integral(given)
    terms = trials.terms
    read = not isinstance(terms.diffusion, Function)
    if terms.bounded and noise != "additive":
        return square_root_solver(trials) or SOLVERS["euler"]
    if terms.stratonovich and (noise in MIXED or not read):
        return SOLVERS["heun"]
    if noise in MIXED or (noise != "additive" and structure.has_corners(terms)):
        return SOLVERS["heun" if terms.stratonovich else "euler"]
    # Platen's scheme stays consistent if a callable's noise was taken for too simple a kind.
    return SOLVERS["heun" if noise == "additive" and read else "platen"]


def named_solver(name: str, terms: Terms, noise: str) -> Solver:
    _require_an_integral(terms)
    if name == "heun":
        require_smooth_noise(name, terms, noise)
    if noise not in SOLVERS[name].orders:
        others = ", ".join(other for other, each in SOLVERS.items() if noise in each.orders)
        raise InputError(
            f'solver="{name}" takes {" or ".join(SOLVERS[name].orders)} noise, but this '
            f"equation's is {structure.NOISES[noise]}. Use one of: {others}."
        )
    return SOLVERS[name]
