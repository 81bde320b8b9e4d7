"""Read a study file, and find everything that is wrong with it before any long work starts."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from numpy.typing import ArrayLike
from pydantic import ValidationError

from compare.checking import check
from compare.inquiry import Inquiry
from compare.means.checks import require_times
from compare.means.rungs import of_runs
from compare.measures import Tolerance, as_tolerance
from compare.pairing import Request
from compare.registry import pair
from compare.results import Result
from compare.search.climb import usual_replicas
from compare.search.experiment import Experiment, Order
from compare.search.means import suited_to
from compare.verdicts.advice import ruled_out
from limitcore import inputs
from limitcore.engine.executor import Execution, stages
from limitcore.errors import InputError
from limitcore.run import Run
from limitlab import registry
from limitlab.constants import BUDGET
from limitlab.family import Family, Outline, collected_warnings
from limitlab.readers.textfile import read_text
from limitlab.schema.base import (
    FORMAT,
    NO_PROBLEM,
    AnyAlgorithm,
    ClaimOptions,
    LadderTable,
    ProblemTable,
    Table,
    Top,
    blaming,
)
from limitlab.schema.claims import JumpTable
from limitlab.store import names
from limitlab.store.provenance import as_json
from limitlab.store.results_json import Sweep
from limitlab.studies import catalogue, sweep
from limits.expectation import Expectation

_Table = TypeVar("_Table", bound=Table)
_MOST_MEGABYTES = 20
_ONE_POINT = "Here, give each of its keys one value."
_NEEDS_A_PROBLEM = "the file needs a [problem] table. Add it."
_HINTS = (
    dict.fromkeys(LadderTable.model_fields, "Move it to [ladder].")
    | dict.fromkeys(Top.model_fields, "Move it above the first table.")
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
    problem: ProblemTable
    model: object
    data: Sequence[ArrayLike]
    """What the model took from files."""
    algorithm: AnyAlgorithm
    ladder: LadderTable
    limit: object
    claim_options: ClaimOptions
    warnings: list[str]
    remarks: Sequence[str]
    """What to say after the verdict, such as that the limit is not proved here."""
    cost: str
    """If the sizes were left to the forecast: which it chose, and what they will cost."""
    sweep: Sweep | None = None
    experiment: Experiment | None = None
    """If the sizes are left to a search."""
    budget: float = BUDGET
    sharper: Experiment | None = None
    """If the sizes are listed, and the claim is a mean for which they are best run in its own
    way."""

    def simulated(self, where: Execution) -> list[Run]:
        """Run the sizes that are listed."""
        if (sharper := self.sharper) is None:
            return self.algorithm.run(self.model, self.ladder, self.replicas, self.seed, **where)
        orders = list(map(Order, self.ladder.sizes, self.ladder.counts(self.replicas)))
        reports = stages(where.get("progress"), list(map(sharper.cost, orders)))
        return [
            run
            for order, report in zip(orders, reports, strict=True)
            for run in sharper.run(order, self.seed, where | Execution(progress=report))
        ]

    def inquiry(self, threads: int | None) -> Inquiry:
        """With no runs yet."""
        request = Request(
            [], self.limit, tolerance=self.tolerance, seed=self.seed, **self.claim_options
        )
        return Inquiry(request, self.expected_rate, threads)

    def check(self, runs: Sequence[Run]) -> Result:
        tolerance, rate, options = self.tolerance, self.expected_rate, self.claim_options
        return check(
            runs, self.limit, tolerance=tolerance, expected_rate=rate, rng=self.seed, **options
        )


def locate(name: str) -> Path:
    known = catalogue.builtin()
    if name in known and not Path(name).is_file():
        return known[name]
    if not Path(name).exists():
        nearby = [*known, *map(str, Path(name).parent.glob("*.toml"))]
        hint = inputs.suggestion(f"{name}.toml" if Path(f"{name}.toml").exists() else name, nearby)
        raise InputError(f"{name} is neither a file nor a built-in study. {hint}")
    return Path(name)


def load(path: Path, overrides: Mapping[str, object], *, allow_code: bool = False) -> Study:
    first, *others = load_all([path], overrides, allow_code=allow_code)
    if others:
        raise InputError(f"{path.name} is a sweep. {_ONE_POINT}")
    return first


def load_all(
    paths: Sequence[Path], overrides: Mapping[str, object], *, allow_code: bool = False
) -> list[Study]:
    """One study for each file, or for each point of its sweep. An override of None is none."""
    overrides = {key: value for key, value in overrides.items() if value is not None}
    stems = names.file_stems([path.stem for path in paths])
    pairs = zip(paths, stems, strict=True)
    return [s for path, stem in pairs for s in _load_file(path, stem, overrides, allow_code)]


def _load_file(
    path: Path, stem: str, overrides: Mapping[str, object], allow_code: bool
) -> list[Study]:
    source, found = read_text(path, most_megabytes=_MOST_MEGABYTES), []
    with blaming(path.name):
        contents = {**_parse(source), **overrides}
        ladder = contents.get("ladder")
        if "budget" in overrides and isinstance(ladder, dict) and "sizes" in ladder:
            del contents["budget"]  # The option serves the studies that search.
        if "replicas" in overrides and isinstance(contents.get("ladder"), dict):
            contents["ladder"].pop("replicas", None)
        cells = sweep.cells(contents)
    for values, contents in cells:
        words = ", ".join(f"{key} = {value}" for key, value in values.items())
        place = f"{path.name}, at {words}" if words else path.name
        with blaming(place), collected_warnings() as warned:
            study = _build(path, source, contents, allow_code)
        study.warnings.extend(warned)
        if values:
            whole = Sweep(name=stem, title=study.title, values=as_json(values))
            point = "".join(f"-{key}-{value}" for key, value in values.items())
            name = stem[: max(names.LONGEST_STEM - len(point), 8)] + point
            study = replace(study, name=name, title=f"{study.title}: {words}", sweep=whole)
        found.append(study)
    return found


def outline(path: Path, *, allow_code: bool = False) -> tuple[Family, Outline]:
    source = read_text(path, most_megabytes=_MOST_MEGABYTES)
    with blaming(path.name), collected_warnings() as warned:
        if len(points := sweep.cells({"algorithm": {}} | _parse(source))) > 1:
            raise InputError(f"it is a sweep. {_ONE_POINT}")
        top = _validate(Top, points[0][1], "the top of the file")
        table = _by_kind(registry.PROBLEMS, top.problem, "[problem]")
        algorithm = _algorithm(top, allow_code) if top.algorithm else None
        if algorithm is None and top.problem["kind"] == NO_PROBLEM:
            raise InputError(_NEEDS_A_PROBLEM)
        ladder = _ladder(top) if "ladder" in top.model_fields_set else None
        problem, tolerance = table.build(path.parent), as_tolerance(top.tolerance)
        problem = algorithm.build(problem, path.parent) if algorithm else problem
        if ladder and algorithm:
            ladder = _with_sizes(ladder, top, algorithm, problem)[0]
    kind = type(algorithm or table)
    family = next(
        f
        for f in registry.FAMILIES
        if kind in (*f.algorithms.values(), *f.variants.values(), *f.problems.values())
    )
    has_a_claim = top.limit is not None
    return family, Outline(
        path, problem, algorithm, ladder, top.seed, tolerance, warned, has_a_claim
    )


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
    if contents.get("format", FORMAT) != FORMAT:
        raise InputError(
            f"the file has format = {inputs.shown(contents['format'])}, and this limitlab reads "
            f"format = {FORMAT}. Upgrade limitlab, or correct that line."
        )
    return contents


def _build(path: Path, source: str, contents: dict[str, Any], allow_code: bool) -> Study:
    top = _validate(Top, contents, "the top of the file")
    problem = _by_kind(registry.PROBLEMS, top.problem, "[problem]")
    algorithm = _algorithm(top, allow_code)
    rungs = _ladder(top)
    claim = None if top.limit is None else _by_kind(registry.CLAIMS, top.limit, "[limit]")
    replicas, tolerance = inputs.count("replicas", top.replicas), as_tolerance(top.tolerance)
    if top.expected_rate is not None:
        inputs.positive("expected_rate", top.expected_rate)
    built = problem.build(path.parent)
    model = algorithm.build(built, path.parent)
    if not algorithm.replicas_by_rung:
        rungs.refuse(["replicas"], "the built-in algorithms, which can run each rung on its own")
    rungs, cost = _with_sizes(rungs, top, algorithm, model)
    experiment = None
    if "sizes" in top.ladder:
        if top.budget is not None:
            raise InputError("A budget is for a search. Remove it, or else the [ladder] sizes.")
        counts = rungs.counts(replicas) or [replicas]
        ladder = algorithm.ladder(model, rungs, max(counts))
        warnings = ruled_out(ladder, counts[-1], tolerance, derived=algorithm.derives_limit)
    else:
        experiment = algorithm.experiment(model, rungs)
        warnings = []
    limit = claim.build(model, algorithm, top.seed) if claim else algorithm.limit(model, top.seed)
    options = claim.options if claim else {}
    tolerance, sharper = as_tolerance(top.tolerance, limit), None
    if experiment:
        experiment = suited_to(limit, experiment)
        if "replicas" not in top.model_fields_set:
            replicas = usual_replicas(tolerance, limit)
    elif isinstance(limit, Expectation):
        warnings = []  # They are about laws.
        sharper = _for_a_mean(algorithm, model, rungs, limit)
    # The smallest possible run shows whether the start and the claim suit the model.
    sizes = [experiment.further(experiment.first, experiment.stride)] if experiment else rungs.sizes
    cheapest = algorithm.pilot(rungs.model_copy(update={"sizes": sizes, "replicas": None}))
    pilot = algorithm.run(model, cheapest, 2, 0)
    if isinstance(limit, Expectation):  # Its term need not be of use at the pilot's size.
        observed = of_runs(limit, Request(pilot, limit))
        require_times(limit, observed)
    else:
        pair(Request(pilot, limit, **options))
    tables = {"problem": problem, "algorithm": algorithm, "ladder": rungs, "limit": claim}
    settings = top.model_dump(exclude={"budget"}) | {
        "replicas": replicas,
        "tolerance": vars(tolerance),
    }
    budget = BUDGET if top.budget is None else inputs.positive("budget", top.budget)
    settings |= {"budget": budget} if experiment else {}
    given = {"problem": top.problem, "ladder": {}} | contents
    settings |= {key: table and table.model_dump() | given[key] for key, table in tables.items()}
    name = path.stem.encode(errors="replace").decode()  # A file's name need not be valid text.
    return Study(
        name=name,
        title=top.title or name,
        settings=as_json(settings),
        source=source,
        seed=top.seed,
        replicas=replicas,
        tolerance=tolerance,
        expected_rate=top.expected_rate,
        problem=problem,
        model=model,
        data=[*problem.data_read(built), *algorithm.data_read(model)],
        algorithm=algorithm,
        ladder=rungs,
        limit=limit,
        claim_options=options,
        warnings=warnings,
        remarks=algorithm.review(limit),
        cost=cost,
        experiment=experiment,
        budget=budget,
        sharper=sharper,
    )


def _for_a_mean(
    algorithm: AnyAlgorithm, model: object, ladder: LadderTable, claim: Expectation
) -> Experiment | None:
    try:
        adapt = algorithm.experiment(model, ladder).for_a_mean
    except InputError:  # An algorithm that cannot search is run as it always is.
        return None
    return adapt(claim.of) if adapt else None


def _ladder(top: Top) -> LadderTable:
    """Its sizes are empty if they are left to the forecast or to a search."""
    if "replicas" in top.ladder and "sizes" not in top.ladder:
        raise InputError("replicas in [ladder] lists a number for each size. List the sizes too.")
    if not isinstance(top.ladder.get("replicas", []), list):
        raise InputError(
            "replicas in [ladder] lists a number for each size. For one number, move it above the "
            "first table."
        )
    if not isinstance(sizes := top.ladder.get("sizes"), str):
        return _validate(LadderTable, top.ladder, "[ladder]")
    if sizes != "auto":
        raise InputError(
            f'sizes in [ladder] must be a list or "auto", but is {inputs.shown(sizes)}.'
        )
    if "replicas" in top.ladder:
        raise InputError('With sizes = "auto", [ladder] cannot list replicas. List the sizes too.')
    return _validate(LadderTable, top.ladder | {"sizes": []}, "[ladder]")


def _with_sizes(
    ladder: LadderTable, top: Top, algorithm: AnyAlgorithm, model: object
) -> tuple[LadderTable, str]:
    if top.ladder.get("sizes") != "auto":
        return ladder, ""
    replicas, tolerance = inputs.count("replicas", top.replicas), as_tolerance(top.tolerance)
    sizes, note = algorithm.choose_sizes(model, replicas, tolerance)
    return ladder.model_copy(update={"sizes": list(sizes)}), note


def _algorithm(top: Top, allow_code: bool) -> AnyAlgorithm:
    algorithm = _by_kind(registry.algorithms_on(top.problem["kind"]), top.algorithm, "[algorithm]")
    if algorithm.code and not allow_code:
        raise InputError(
            f"it names the code {inputs.shown(algorithm.code)}, and a study file alone runs no "
            "code. Read that file, and if you trust it, give limitlab run or plan --allow-code. In "
            "Python, that is allow_code=True."
        )
    if top.problem["kind"] not in algorithm.problems:
        if top.problem["kind"] == NO_PROBLEM:
            raise InputError(_NEEDS_A_PROBLEM)
        raise InputError(
            f"{top.algorithm['kind']} cannot run on a {top.problem['kind']} problem. It takes: "
            f"{', '.join(algorithm.problems)}."
        )
    return algorithm


def _by_kind(kinds: Mapping[str, type[_Table]], contents: dict[str, Any], place: str) -> _Table:
    kind = contents.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        found = "has no kind" if kind is None else f"has the unknown kind {inputs.shown(kind)}"
        raise InputError(f"{place} {found}. {inputs.suggestion(str(kind or ''), kinds)}")
    return _validate(kinds[kind], {key: contents[key] for key in contents if key != "kind"}, place)


def _without_truth_for_numbers(table: _Table, place: str) -> _Table:
    """NumPy would take `true` in a vector or a matrix for 1."""
    for key, field in type(table).model_fields.items():
        is_switch = bool in (field.annotation, *get_args(field.annotation))
        if not is_switch and _holds_truth(value := getattr(table, key)):
            raise InputError(
                f"{key} in {place} takes no true or false, but is {inputs.shown(value)}. Write a "
                "number there."
            )
    return table


def _holds_truth(value: object) -> bool:
    if isinstance(value, Table):
        value = list(dict(value).values())
    return any(map(_holds_truth, value)) if isinstance(value, list) else isinstance(value, bool)


def _validate(table: type[_Table], contents: dict[str, Any], place: str) -> _Table:
    try:
        return _without_truth_for_numbers(table.model_validate(contents), place)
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
        what = f"a [{key}] table" if table is Top else f"the key {key!r} in {place}"
        raise InputError(f"the file needs {what}. Add it.")
    wanted = error["msg"].removeprefix("Input should be ").replace("dictionary", "table")
    raise InputError(f"{key} in {place} must be {wanted}, but is {inputs.shown(error['input'])}.")
