"""The equations that every library solves, as formulas and as array code."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from limits import Jump, JumpDiffusion

UNTIL = 4.0
STEPS = tuple(2**k for k in range(5, 11))


@dataclass(frozen=True, eq=False)
class Problem:
    """Itô, with diagonal noise. A function takes NumPy or jax.numpy, then each coordinate."""

    name: str
    x0: tuple
    formulas: dict
    drift: Callable
    noise: Callable
    turn: Callable | None = None
    """b ∂b/∂x, which a Stratonovich solver needs. None for additive noise."""
    rate: float = 0.0
    """Of jumps from x to x/2 + N(0, 1/4)."""

    @property
    def dim(self):
        return len(self.x0)

    def _equation(self, size, **terms):
        jumps = Jump(rate=self.rate, size=size, marks=stats.norm(0, 0.5)) if self.rate else ()
        return JumpDiffusion(**terms, jumps=jumps)

    def as_formulas(self):
        return self._equation("mark - x/2", **self.formulas)

    def as_callables(self):
        def of_rows(function):
            if self.dim == 1:
                return lambda t, x: function(np, x)[0]
            return lambda t, x: np.stack(function(np, *x.T), axis=1)

        return self._equation(
            lambda t, x, mark: mark - x / 2,
            drift=of_rows(self.drift),
            diffusion=of_rows(self.noise),
        )


_WELL = {
    "x0": (0.5,),
    "formulas": {"drift": "x - x**3", "diffusion": "1"},
    "drift": lambda xp, x: [x - x * x * x],
    "noise": lambda xp, x: [1.0],
}
PROBLEMS = (
    Problem("double well", **_WELL),
    Problem(
        "three species",
        x0=(0.6, 0.4, 0.3),
        formulas={
            "drift": [
                f"x[{i}] * (1 - x[{i}] - 0.8*x[{(i + 1) % 3}] - 0.3*x[{(i + 2) % 3}])"
                for i in range(3)
            ],
            "diffusion": [f"0.5*x[{i}]" for i in range(3)],
        },
        drift=lambda xp, x, y, z: [
            a * (1 - a - 0.8 * b - 0.3 * c) for a, b, c in ((x, y, z), (y, z, x), (z, x, y))
        ],
        noise=lambda xp, *x: [0.5 * each for each in x],
        turn=lambda xp, *x: [0.25 * each for each in x],
    ),
    Problem(
        "exp and sin",
        x0=(0.5,),
        formulas={"drift": "2*sin(x) - x", "diffusion": "exp(-x**2/8)"},
        drift=lambda xp, x: [2 * xp.sin(x) - x],
        noise=lambda xp, x: [xp.exp(x * x * -0.125)],
        turn=lambda xp, x: [-0.25 * x * xp.exp(x * x * -0.25)],
    ),
    Problem("double well with jumps", **_WELL, rate=1.0),
)
