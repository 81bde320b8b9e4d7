"""The top of a study file, and its ladder."""

from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from limitcore import inputs

FORMAT = 1
START_KEYS = AliasChoices("start", "x0")


class Table(BaseModel):
    """Checks keys and simple types. The models check values, as they do for Python users."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Top(Table):
    format: int = FORMAT
    title: str = ""
    seed: int = Field(0, ge=0, lt=2**63)
    replicas: float = inputs.DEFAULT_REPLICAS
    tolerance: Any = None
    expected_rate: float | None = None
    problem: dict[str, Any]
    algorithm: dict[str, Any]
    ladder: dict[str, Any]
    limit: dict[str, Any] | None = None


class LadderTable(Table):
    sizes: list[float]
    times: list[float] | None = None
    modes: int | None = None
    points: list[float] | None = None
    functionals: dict[str, str] | None = None
