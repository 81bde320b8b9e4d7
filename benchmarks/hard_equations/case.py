"""An equation with its start, its time and its exact laws."""

from dataclasses import dataclass

import numpy as np

_FUNCTIONS = ("abs", "cos", "exp", "log", "log1p", "minimum", "sin", "sqrt", "tanh")


@dataclass(frozen=True, eq=False)
class Case:
    terms: dict
    """The keywords of `limits.JumpDiffusion`. The noise is Itô's."""
    x0: list
    t: float
    quantities: dict
    """The `Law` or `Point` of each of some Python expressions in the state x."""

    def equation(self):
        """Build the equation. Nothing else in the list needs the solver."""
        from limits import JumpDiffusion

        return JumpDiffusion(**self.terms)

    def evaluate(self, formula, t, x, xp=np):
        """Evaluate a formula with NumPy or jax.numpy. The first axis of x is the coordinates'."""
        names = {name: getattr(xp, name) for name in _FUNCTIONS}
        names |= self.terms.get("parameters", {})
        names |= {"pi": np.pi, "t": t, "x": x}
        if len(self.x0) == 1:
            names["x"] = x[0]
        return eval(str(formula), names)

    def samples(self, draws):
        """Yield each quantity's formula, its values on draws (replicas, dim), and its law."""
        for formula, law in self.quantities.items():
            with np.errstate(all="ignore"):
                values = self.evaluate(formula, self.t, draws.T)
            yield formula, values, law
