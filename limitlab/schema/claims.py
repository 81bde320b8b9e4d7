"""The [limit] table: a user's own claim, of a kind that suits every family."""

from typing import Any

from pydantic import Field

from limitcore.errors import InputError
from limitlab.schema.base import (
    START_KEYS,
    AnyAlgorithm,
    ClaimOptions,
    ClaimTable,
    Given,
    Numbers,
    Table,
)
from limitlab.schema.named_laws import parse_law, start_of
from limits.expectation import Expectation
from limits.processes.jump_diffusion import JumpDiffusion
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.sde.equations.equation import Coefficient, Jump
from limits.sde.equations.stable import Stable
from limits.trajectory import Trajectory


class LawTable(ClaimTable):
    law: str
    of: str | None = None
    direction: Numbers | None = None

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> object:
        return parse_law(self.law)

    @property
    def options(self) -> ClaimOptions:
        return {"of": self.of, "direction": self.direction}


class OUTable(ClaimTable):
    mean_reversion: Numbers
    noise_cov: Numbers
    mean: Numbers | None = None

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> OrnsteinUhlenbeck:
        process = OrnsteinUhlenbeck(**self.model_dump())
        if process.dim == 1:  # An unstable drift is refused here; for LPSA, by the comparison.
            process.stationary.mean()
        return process


class ResetTable(ClaimTable):
    drift: Numbers
    rate: float

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> PoissonReset:
        return PoissonReset(self.drift, self.rate)


class JumpTable(Table):
    rate: Given[str | float]
    size: Given[Coefficient]
    marks: str | list[str] | None = None

    def build(self) -> Jump:
        texts = [self.marks] if isinstance(self.marks, str) else self.marks
        marks = None if texts is None else list(map(parse_law, texts))
        return Jump(rate=self.rate, size=self.size, marks=marks)


class EquationTable(ClaimTable):
    drift: Numbers = 0
    diffusion: Numbers = 0
    jumps: list[JumpTable] = Field([])
    parameters: dict[str, float] = Field({})
    interpretation: str = "ito"
    bounds: Numbers | None = None
    reflect: Numbers | None = None
    reflect_along: Numbers | None = None
    absorb: Numbers | None = None
    stable: dict[str, Numbers] | None = None
    of: str | None = None
    start: Numbers | None = Field(None, validation_alias=START_KEYS)

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> JumpDiffusion:
        terms = self.model_dump(exclude={"jumps", "stable", "of", "start"})
        jumps = [jump.build() for jump in self.jumps]
        return JumpDiffusion(jumps=jumps, stable=self._stable(), **terms)

    def _stable(self) -> Stable | None:
        if self.stable is None:
            return None
        if "alpha" not in self.stable or set(self.stable) - {"alpha", "scale", "beta"}:
            raise InputError(
                "stable in [limit] takes alpha, and if you wish scale and beta, as in "
                f"{{ alpha = 1.5, scale = 2 }}. It has: {', '.join(self.stable) or 'nothing'}."
            )
        given: dict[str, Any] = self.stable
        return Stable(**given)

    @property
    def options(self) -> ClaimOptions:
        return {"of": self.of, "x0": start_of(self.start)}


class ExpectationTable(ClaimTable):
    of: str | None = None
    limit: float | str = 0.0
    term: str | None = None
    name: str | None = None

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> Expectation:
        return Expectation(**self.model_dump())


class TrajectoryTable(ClaimTable):
    x: str | list[str]

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> Trajectory:
        return Trajectory(self.x)


CLAIMS: dict[str, type[ClaimTable]] = {
    "expectation": ExpectationTable,
    "law": LawTable,
    "ou": OUTable,
    "reset": ResetTable,
    "sde": EquationTable,
    "trajectory": TrajectoryTable,
}
