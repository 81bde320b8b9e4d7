"""Read a study file, and find everything that is wrong with it before any long work starts."""

import math
import re
import tomllib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from compare.judging import MOST_RUNGS, frame_for
from compare.results import Tolerance, as_tolerance
from compare.verdicts.advice import foresight
from limitcore import inputs
from limitcore.engine.executor import Progress
from limitcore.errors import InputError, LimitWarning
from limitcore.run import Run
from limitlab import schema
from limitlab.readers.textfile import read_text
from limitlab.schema.claims import JumpTable
from limitlab.store import output
from limitlab.studies import catalogue, sweep
from limits.metropolis.sampler_limit import MetropolisLimit

_Table = TypeVar("_Table", bound=schema.Table)
_MOST_MEGABYTES = 20
_ONE_POINT = "Here, give each of its keys one value."
_HINTS = (
    dict.fromkeys(schema.Top.model_fields, "Move it above the first table.")
    | dict.fromkeys(schema.LadderTable.model_fields, "Move it to [ladder].")
    | dict.fromkeys(("start", "x0"), "Give the start once, in [algorithm].")
    | dict.fromkeys(("jump_rate", "jump_size"), "Give a [[limit.jumps]] table a rate and a size.")
)


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    title: str
    settings: dict[str, Any]
    """The file's contents, with defaults and the command's options filled in."""
    source: str
    seed: int
    replicas: int
    tolerance: Tolerance
    expected_rate: float | None
    model: Any
    algorithm: schema.AlgorithmTable
    ladder: schema.LadderTable
    limit: Any
    claim_options: dict[str, Any]
    warnings: list[str]
    sweep: dict[str, Any] | None = None
    """For a point of a sweep: the sweep's `name` and `title`, and this point's `values`."""

    @property
    def remarks(self) -> tuple[str, ...]:
        """Where a sampler's limit is not proved."""
        return self.limit.notes if isinstance(self.limit, MetropolisLimit) else ()

    def run(self, progress: Progress, **options: Any) -> list[Run]:
        options |= {"replicas": self.replicas, "rng": self.seed}
        return self.algorithm.run(self.model, self.ladder, progress, **options)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which study an error comes from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def locate(name: str) -> Path:
    known = catalogue.builtin()
    if name in known and not Path(name).is_file():
        return known[name]
    if not Path(name).exists():
        nearby = [*known, *map(str, Path(name).parent.glob("*.toml"))]
        hint = inputs.suggestion(name + ".toml" * Path(f"{name}.toml").exists(), nearby)
        raise InputError(f"{name} is neither a file nor a built-in study. {hint}")
    return Path(name)


def load(path: Path, overrides: Mapping[str, Any]) -> Study:
    first, *others = load_all([path], overrides)
    if others:
        raise InputError(f"{path.name} is a sweep. {_ONE_POINT}")
    return first


def load_all(paths: Sequence[Path], overrides: Mapping[str, Any]) -> list[Study]:
    """One study for each file, or for each point of its sweep."""
    stems = output.file_stems([path.stem for path in paths])
    pairs = zip(paths, stems, strict=True)
    return [study for path, stem in pairs for study in _load_file(path, stem, overrides)]


def _load_file(path: Path, stem: str, overrides: Mapping[str, Any]) -> list[Study]:
    source, found = read_text(path, most_megabytes=_MOST_MEGABYTES), []
    with blaming(path.name):
        cells = sweep.cells({**_parse(source), **overrides})
    for values, contents in cells:
        words = ", ".join(f"{key} = {value}" for key, value in values.items())
        with (
            blaming(path.name + f", at {words}" * bool(words)),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", LimitWarning)
            study = _build(path, source, contents)
        study.warnings.extend(str(w.message) for w in caught if w.category is LimitWarning)
        if values:
            whole = {"name": stem, "title": study.title, "values": _for_json(values)}
            point = "".join(f"-{key}-{value}" for key, value in values.items())
            name = stem[: max(output.LONGEST_STEM - len(point), 8)] + point
            study = replace(study, name=name, title=f"{study.title}: {words}", sweep=whole)
        found.append(study)
    return found


class Outline(NamedTuple):
    """What a plan needs of a study. Its [algorithm] and [ladder] may be missing."""

    problem: Any
    algorithm: Any
    sizes: list[int]
    seed: int
    warnings: list[str]


def outline(path: Path) -> Outline:
    source = read_text(path, most_megabytes=_MOST_MEGABYTES)
    with blaming(path.name), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LimitWarning)
        contents: dict[str, Any] = {"algorithm": {}, "ladder": {}} | _parse(source)
        if len(points := sweep.cells(contents)) > 1:
            raise InputError(f"it is a sweep. {_ONE_POINT}")
        top = _validate(schema.Top, points[0][1], "the top of the file")
        table = _by_kind(schema.PROBLEMS, top.problem, "[problem]")
        algorithm = (
            _by_kind(schema.ALGORITHMS, top.algorithm, "[algorithm]") if top.algorithm else None
        )
        if algorithm is not None:
            _require_match(top, algorithm)
        sizes = []
        if top.ladder:
            rungs = _validate(schema.LadderTable, top.ladder, "[ladder]")
            sizes = inputs.steps("[ladder] sizes", rungs.sizes).tolist()
        problem = table.build(path.parent)
    notes = [str(w.message) for w in caught if w.category is LimitWarning]
    return Outline(problem, algorithm, sizes, top.seed, notes)


def _parse(source: str) -> dict[str, Any]:
    try:
        contents = tomllib.loads(source)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = source.split("\n")[int(place[1]) - 1].strip()[:80] if place else ""
        remedy = "Text needs straight quotes, and numbers a decimal point."
        if "\\" in line:
            remedy = "Write a path with / or in single quotes."
        shown = f" The line is: {line}." if line else ""
        raise InputError(f"this is not valid TOML: {error}.{shown} {remedy}") from None
    if contents.get("format", schema.FORMAT) != schema.FORMAT:
        raise InputError(
            f"the file has format = {inputs.shown(contents['format'])}, and this limitlab reads "
            f"format = {schema.FORMAT}. Upgrade limitlab, or correct that line."
        )
    return contents


def _build(path: Path, source: str, contents: dict[str, Any]) -> Study:
    top = _validate(schema.Top, contents, "the top of the file")
    problem = _by_kind(schema.PROBLEMS, top.problem, "[problem]")
    algorithm = _by_kind(schema.ALGORITHMS, top.algorithm, "[algorithm]")
    rungs = _validate(schema.LadderTable, top.ladder, "[ladder]")
    claim = None if top.limit is None else _by_kind(schema.CLAIMS, top.limit, "[limit]")
    _require_match(top, algorithm)
    replicas, tolerance = inputs.count("replicas", top.replicas), as_tolerance(top.tolerance)
    if top.expected_rate is not None:
        inputs.positive("expected_rate", top.expected_rate)
    model = problem.build(path.parent)
    ladder = algorithm.ladder(model, rungs, replicas)
    if len(ladder.sizes) > MOST_RUNGS:
        raise InputError(f"[ladder] has {len(ladder.sizes)} sizes. Use at most {MOST_RUNGS}.")
    limit = (
        algorithm.limit(model, top.seed)
        if claim is None
        else claim.build(model, algorithm, top.seed)
    )
    options = {} if claim is None else claim.options
    # The smallest possible run shows whether the start and the claim suit the model.
    pilot = algorithm.run(
        model, rungs.model_copy(update={"sizes": [1]}), lambda _: None, replicas=2, rng=0
    )
    frame_for(pilot, limit, *map(options.get, ("of", "direction", "x0")))
    if isinstance(limit, MetropolisLimit) and (rate := limit.coefficients(0).acceptance) < 1e-4:
        message = f"At the start the acceptance rate is only {rate:.1g}. Lower ell."
        warnings.warn(message, LimitWarning, stacklevel=1)
    tables = {"problem": problem, "algorithm": algorithm, "ladder": rungs, "limit": claim}
    settings = top.model_dump() | {"replicas": replicas, "tolerance": vars(tolerance)}
    settings |= {key: table and table.model_dump() | contents[key] for key, table in tables.items()}
    name = path.stem.encode(errors="replace").decode()  # A file's name need not be valid text.
    return Study(
        name=name,
        title=top.title or name,
        settings=_for_json(settings),
        source=source,
        seed=top.seed,
        replicas=replicas,
        tolerance=tolerance,
        expected_rate=top.expected_rate,
        model=model,
        algorithm=algorithm,
        ladder=rungs,
        limit=limit,
        claim_options=options,
        warnings=foresight(ladder, replicas, tolerance, forecast=algorithm.has_forecast),
    )


def _for_json(value: Any) -> Any:
    """JSON has no infinity, so an open bound is kept as "inf" or "-inf"."""
    if isinstance(value, dict):
        return {key: _for_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_for_json, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _require_match(top: schema.Top, algorithm: schema.AlgorithmTable) -> None:
    if top.problem["kind"] not in algorithm.problems:
        raise InputError(
            f"{top.algorithm['kind']} cannot run on a {top.problem['kind']} problem. It takes: "
            f"{', '.join(algorithm.problems)}."
        )


def _by_kind(kinds: Mapping[str, type[_Table]], contents: dict[str, Any], place: str) -> _Table:
    kind = contents.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        found = "has no kind" if kind is None else f"has the unknown kind {inputs.shown(kind)}"
        raise InputError(f"{place} {found}. {inputs.suggestion(str(kind or ''), kinds)}")
    return _validate(kinds[kind], {key: contents[key] for key in contents if key != "kind"}, place)


def _validate(table: type[_Table], contents: dict[str, Any], place: str) -> _Table:
    try:
        return table.model_validate(contents)
    except ValidationError as failure:
        # A misspelt key is also a missing one, and the spelling is what the user must hear of.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = str(error["loc"][0])
    if key == "jumps" and len(error["loc"]) > 2:
        number = int(error["loc"][1])
        _validate(JumpTable, contents[key][number], f"[[limit.jumps]] number {number + 1}")
    if key in ("jumps", "parameters") and error["type"] != "extra_forbidden":
        example = "[[limit.jumps]] tables with a rate and a size"
        example = example if key == "jumps" else "numbers by name, such as { sigma = 0.2 }"
        raise InputError(f"{key} in {place} must be {example}: {inputs.shown(contents[key])}.")
    if error["type"] == "extra_forbidden":
        hint = _HINTS.get(key) or inputs.suggestion(key, table.model_fields)
        raise InputError(f"{place} has the unknown key {key!r}. {hint}")
    if error["type"] == "missing":
        what = f"a [{key}] table" if table is schema.Top else f"the key {key!r} in {place}"
        raise InputError(f"the file needs {what}. Add it.")
    wanted = error["msg"].removeprefix("Input should be ").replace("dictionary", "table")
    raise InputError(f"{key} in {place} must be {wanted}, but is {inputs.shown(error['input'])}.")
