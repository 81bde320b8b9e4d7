"""results.json: one model writes it and reads it. A new field needs a default."""

import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PrivateAttr,
)

from compare.measures import Estimate, Tolerance, Verdict
from limitcore.description import Description
from limitcore.errors import InputError
from limitlab.constants import VERSION

FORMAT = 1
_LIBRARIES = ("numpy", "scipy", "numba", "statsmodels", "matplotlib", "xarray")
_Estimate = Annotated[Estimate, PlainSerializer(lambda estimate: estimate._asdict())]


@cache
def versions() -> dict[str, str]:
    own = {"limitlab": VERSION, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def data_file(name: str) -> str:
    return f"data/{name}.nc"


class _Stored(BaseModel):
    """It is made from the file, or from the part of a `Result` that has the same fields."""

    model_config = ConfigDict(from_attributes=True, populate_by_name=True, serialize_by_alias=True)


class StoredRung(_Stored):
    size: int | float
    replicas: int
    effective: float | None
    unit: float | None = Field(alias="w1_unit")
    ks: _Estimate | None
    w1: _Estimate | None
    w2: float | None
    pvalue: float | None = Field(alias="ks_pvalue")
    mean: _Estimate | None
    expected: float | None
    mean_gap: _Estimate | None = None
    spread_gap: _Estimate | None = None
    time: float | None = None
    limit: float | None = None
    term: float | None = None


class StoredFit(_Stored):
    kind: str
    constant: _Estimate
    exponent: _Estimate
    sizes: tuple[int | float, ...]
    parameter: str


class StoredCheck(_Stored):
    name: str
    kind: str
    verdict: Verdict
    reason: str
    time: float | None
    parameter: str
    tolerance: Tolerance
    w1_unit: float | None = Field(validation_alias=AliasPath("rungs", -1, "unit"))
    rate: _Estimate | None
    agrees_from: int | float | None
    would_agree_at: float | None
    rungs: list[StoredRung] = Field(min_length=1)
    quantity: str = Field(default_factory=lambda check: check["name"].partition(" at t = ")[0])
    """Earlier releases stored it only as the beginning of the name."""
    noticeable_shift: float | None = None
    noticeable_variance: float | None = None
    fit: StoredFit | None = None
    mismatch: str | None = None


class StoredRate(_Stored):
    name: str
    verdict: Verdict
    reason: str
    predicted: float
    forecast: float | None
    tolerance: float
    measured: _Estimate


class StoredForecast(_Stored):
    method: str
    matches: bool | None
    reaches_limit_at: float | None
    match_summary: str
    reach_summary: str
    sizes: list[float]
    gaps: list[float]


class StoredMoment(_Stored):
    name: str
    kind: str
    measured: _Estimate
    claimed: float
    unit: float


class StoredLeaps(_Stored):
    sizes: tuple[int, ...]
    exact: bool
    counted: tuple[int, ...]
    tried_at: int | None
    trial: dict[str, tuple[_Estimate, _Estimate]]
    summary: str


class StoredReduction(_Stored):
    sizes: tuple[int, ...]
    exact: bool
    modes: int
    counts: bool
    tried_at: int | None
    trial: dict[str, tuple[_Estimate, _Estimate]]
    doubled_at: int | None
    doubling: dict[str, tuple[_Estimate, _Estimate]]
    summary: str


class StoredSearch(_Stored):
    stopped_by: str
    looks: int
    advice: str
    agrees_from: int | float | None
    interval: tuple[int | float | None, int | float | None]
    probes: tuple[int | float, ...]


class Sweep(_Stored):
    """The sweep that a study is a point of, and that point's values."""

    name: str
    title: str
    values: dict[str, JsonValue]


class StoredStudy(_Stored):
    name: str
    title: str
    verdict: Verdict
    summary: str
    limit: str
    marginals_only: bool
    notes: tuple[str, ...]
    seed: int | None
    settings: dict[str, JsonValue] | None = None
    source: str | None = None
    sweep: Sweep | None = None
    data: str
    checks: list[StoredCheck] = Field(min_length=1)
    rates: list[StoredRate]
    forecast: StoredForecast | None
    moments: list[StoredMoment] = Field([])
    leaps: StoredLeaps | None = None
    reduction: StoredReduction | None = None
    search: StoredSearch | None = None
    description: Description | None = None
    """`limit` with its headline and its formulas. Earlier releases stored only the text."""
    full_name: str | None = None
    """The name before it was made safe for a file, and distinct from the folder's others."""
    inputs: str | None = None
    """A checksum of what the settings do not state: data, code, or a user's draws."""
    strict: bool = False
    versions: dict[str, str] = Field({})
    """Earlier releases stored this and `strict` only for the whole folder."""
    _as_read: dict[str, JsonValue] = PrivateAttr({})
    """It is written back, since a later release may have put in fields that this one lacks."""

    @property
    def group(self) -> str:
        """The points of a sweep count as one study, which has the sweep's name."""
        return self.sweep.name if self.sweep else self.name

    def repeats(self, earlier: "StoredStudy") -> bool:
        """Say whether the two come from the same settings, seed and inputs."""
        fields = ("settings", "seed", "inputs")
        return all(getattr(self, field) == getattr(earlier, field) for field in fields)

    def renamed(self, name: str, *, title: str) -> Self:
        fields = {"name": name, "full_name": title, "title": title, "data": data_file(name)}
        study = self.model_copy(update=fields)
        study._as_read = {**self._as_read, **fields}
        return study


class StoredResults(_Stored):
    format: int = FORMAT
    versions: dict[str, str] = Field(default_factory=versions)
    strict: bool = False
    studies: list[StoredStudy]

    def write(self, folder: Path) -> None:
        contents = self.model_dump()
        for fields, study in zip(contents["studies"], self.studies, strict=True):
            fields.update(study._as_read)
        text = json.dumps(contents, indent=1, allow_nan=False)
        (folder / "results.json").write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "StoredResults":
        if not (path := folder / "results.json").is_file():
            raise InputError(
                f"{folder} has no results.json. Name the --out folder of an earlier run."
            )
        contents = json.loads(path.read_bytes())
        if contents["format"] != FORMAT:
            raise InputError(
                f"{path} has format {contents['format']!r}. Upgrade limitlab to read it."
            )
        results = cls.model_validate(contents)
        for fields, study in zip(contents["studies"], results.studies, strict=True):
            study._as_read = fields
            if "versions" not in fields:
                study.versions = results.versions
                study.strict = results.strict
        return results
