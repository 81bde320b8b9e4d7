"""The [limit] table: a user's own claim."""

from abc import ABC, abstractmethod
from typing import Any

from pydantic import Field

import limits
from limitcore.errors import InputError
from limitlab.schema.algorithms import AlgorithmTable, SamplerTable
from limitlab.schema.base import START_KEYS, Table
from limitlab.schema.named_laws import parse_law, start_of


class ClaimTable(Table, ABC):
    @abstractmethod
    def build(self, model: Any, algorithm: AlgorithmTable, seed: int) -> Any: ...

    @property
    def options(self) -> dict[str, Any]:
        """Keywords for `compare.check`."""
        return self.model_dump(include={"of", "direction"})


class LawTable(ClaimTable):
    law: str
    of: str | None = None
    direction: Any = None

    def build(self, model: Any, algorithm: AlgorithmTable, seed: int) -> Any:
        return parse_law(self.law)


class OUTable(ClaimTable):
    mean_reversion: Any
    noise_cov: Any
    mean: Any = None

    def build(self, model: Any, algorithm: AlgorithmTable, seed: int) -> limits.OrnsteinUhlenbeck:
        process = limits.OrnsteinUhlenbeck(**self.model_dump())
        if process.dim == 1:  # An unstable drift is refused here; for LPSA, by the comparison.
            process.stationary.mean()
        return process


class ResetTable(ClaimTable):
    drift: Any
    rate: float

    def build(self, model: Any, algorithm: AlgorithmTable, seed: int) -> limits.PoissonReset:
        return limits.PoissonReset(self.drift, self.rate)


class DiffusionTable(ClaimTable):
    """RWM's limit on the study's target, with other settings or with constant coefficients."""

    ell: Any = None
    start: Any = Field(None, validation_alias=START_KEYS)
    drift: float | None = None
    squared_diffusion: float | None = None

    def build(self, model: Any, algorithm: AlgorithmTable, seed: int) -> Any:
        if not isinstance(algorithm, SamplerTable):
            raise InputError(
                '[limit] kind = "rwm" is for a sampler. Use "ou", "reset", "sde" or "law".'
            )
        constants = (self.drift, self.squared_diffusion)
        if constants.count(None) == 1 or (None not in constants and self.ell is not None):
            raise InputError("[limit] takes drift and squared_diffusion together, or else ell.")
        pace: dict[str, Any] = {"ell": algorithm.ell if self.ell is None else self.ell}
        if None not in constants:
            pace = {"coefficients": constants}
        x0 = start_of(algorithm.start if self.start is None else self.start)
        return limits.rwm_limit(model, x0=x0, rng=seed, **pace)


class JumpTable(Table):
    rate: Any
    size: Any
    marks: str | list[str] | None = None

    def build(self) -> limits.Jump:
        texts = [self.marks] if isinstance(self.marks, str) else self.marks
        marks = texts and list(map(parse_law, texts))
        return limits.Jump(rate=self.rate, size=self.size, marks=marks)


class EquationTable(ClaimTable):
    drift: Any = 0
    diffusion: Any = 0
    jumps: list[JumpTable] = Field([])
    parameters: dict[str, float] = Field({})
    interpretation: str = "ito"
    bounds: Any = None
    of: str | None = None
    start: Any = Field(None, validation_alias=START_KEYS)

    def build(self, model: Any, algorithm: AlgorithmTable, seed: int) -> limits.JumpDiffusion:
        terms = self.model_dump(exclude={"jumps", "of", "start"})
        return limits.JumpDiffusion(jumps=[jump.build() for jump in self.jumps], **terms)

    @property
    def options(self) -> dict[str, Any]:
        return {"of": self.of, "x0": start_of(self.start)}


CLAIMS: dict[str, type[ClaimTable]] = {
    "law": LawTable,
    "ou": OUTable,
    "reset": ResetTable,
    "rwm": DiffusionTable,
    "sde": EquationTable,
}
