"""What a family gives the command: the tables of its studies, and its plan."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from compare.measures import Tolerance
from limitcore import inputs
from limitcore.errors import LimitWarning
from limitlab.constants import PROJECTION_PRICE, STEP_PRICE
from limitlab.report import pages
from limitlab.schema.base import AnyAlgorithm, ClaimTable, LadderTable, ProblemTable, blaming
from limitlab.store import names, output


class Question(NamedTuple):
    """The options of `limitlab plan`. A family refuses those that it has no use for."""

    target: float | None = None
    step_price: float = STEP_PRICE
    projection_price: float = PROJECTION_PRICE
    learning_rate: float | None = None
    decay: float | None = None
    steps: int | None = None
    dim: int | None = None
    distance: float | None = None
    replicas: int = 0
    offset: float | None = None


@dataclass(frozen=True, eq=False)
class Outline:
    """What a plan needs of a study. Its [algorithm] and [ladder] may be missing."""

    path: Path
    problem: object
    algorithm: AnyAlgorithm | None
    ladder: LadderTable | None
    seed: int
    tolerance: Tolerance
    warnings: list[str]
    has_a_claim: bool = False
    """Whether it has a [limit], which a plan does not read."""

    def sizes(self, usual: int) -> list[int]:
        """Of a ladder over steps or dimensions. One that leaves them to a search has the usual."""
        sizes = (self.ladder.sizes or [usual]) if self.ladder else []
        return (
            inputs.steps("[ladder] sizes", sizes, last=inputs.LARGEST_SIZE).tolist()
            if sizes
            else []
        )

    @contextmanager
    def working(self) -> Iterator[list[str]]:
        """Errors name the study. Once the block ends, the list holds its warnings."""
        with collected_warnings() as warned, blaming(self.path.name), threadpool_limits(1):
            yield warned

    def save(self, figure: Figure, out: Path, kind: str) -> Path:
        """In a folder that is made if need be."""
        with output.locked(out), output.draft(out) as stage:
            (stage / "plots").mkdir()
            stem = names.file_stems([self.path.stem])[0]
            png = pages.save(figure, stage / "plots" / f"{stem}-{kind}")
        return out / png.relative_to(stage)


class Advice(NamedTuple):
    show: Callable[[], None]
    record: Mapping[str, object]
    """For `--json`."""


@dataclass(frozen=True, kw_only=True)
class Family:
    """Each table is keyed by its `kind`. An algorithm's table gives the run and the limit."""

    algorithms: Mapping[str, type[AnyAlgorithm]]
    problems: Mapping[str, type[ProblemTable]] = field(default_factory=dict)
    claims: Mapping[str, type[ClaimTable]] = field(default_factory=dict)
    variants: Mapping[str, type[AnyAlgorithm]] = field(default_factory=dict)
    """Each takes the place of the algorithm of its kind, on the problems that it lists."""
    plan: Callable[[Outline, Question, Path, Callable[[str], None]], Advice] | None = None
    """It also gets the folder for its figure, and a function to tell of each stage."""


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Once the block ends, the list holds our warnings from it, each once."""
    warned: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=LimitWarning) as caught:
        yield warned
    warned += dict.fromkeys(str(w.message) for w in caught if w.category is LimitWarning)
