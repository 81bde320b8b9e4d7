"""Draws that another program made, against the limit of a study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import compare
from compare.distances.draws import Draws, like
from compare.distances.samples import Sample
from compare.judging import frame_for
from compare.results import Result
from discrete.projected.lpsa import LPSASetup
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.laws import is_law
from limitcore.run import Run, recorded
from limitlab import schema
from limitlab.readers.draws import Reading
from limitlab.studies.study import Study, load, locate
from limits.metropolis.sampler_limit import MetropolisLimit
from limits.projected.regimes import LPSALimit


def check(
    name: str, mine: Reading, draws: Sequence[Draws], time: float | None, **given: Any
) -> Result:
    """`draws` are in the order of the sizes. `given` replaces the study's tolerance and rate."""
    study = load(locate(name), {key: value for key, value in given.items() if value is not None})
    options: dict[str, Any] = {"tolerance": study.tolerance, "expected_rate": study.expected_rate}
    sizes, claim = sorted(size for size in mine.rungs if size is not None), study.claim_options
    if isinstance(study.algorithm, schema.LPSATable):
        runs = _iterates(study, sizes, draws, time)
    else:
        runs, claim = _coordinates(study, sizes, draws, time)
    if not sizes:
        law = frame_for(runs, study.limit, None, None, claim.get("x0")).probes()[0].laws[-1]
        result = compare.judge(draws[0], law, name=mine.variables[0], **options)
        return replace(result, limit=f"The limit of {study.name}, at t = {runs[0].times[0]:g}.")
    for each in draws:
        first = like(each, each.values.reshape(len(each), -1)[:, 0])
        if each.weights is not None or Sample.of(first).effective < len(each) / 2 - 50:
            raise InputError(
                "A study's ladder takes one unweighted row for each independent replica, and these "
                "rows are weighted or correlated. If they are only sorted, pass --independent."
            )
    result = compare.check(runs, study.limit, rng=study.seed, **options, **claim)
    return replace(result, notes=(*draws[-1].notes, *result.notes))


def _iterates(study: Study, sizes: list[float], draws: Sequence[Draws], time: Any) -> list[Run]:
    if not sizes or time is not None or draws[0].dim != study.model.dim:
        raise InputError(
            f"Against an LPSA study, give the iterates as they are: {study.model.dim} variables, "
            "with their step n as --size or --sizes, and no --time."
        )
    runs = [Run(d.values.reshape(len(d), 1, -1), [n]) for n, d in zip(sizes, draws, strict=True)]
    if isinstance(study.limit, LPSALimit):
        return runs
    table: Any = study.algorithm  # A stated claim takes its rescaling from the study's schedule.
    setup = LPSASetup(study.model, table.schedule, study.model.start(table.start))
    return [recorded(values=run.values, times=run.times, setup=setup) for run in runs]


def _coordinates(
    study: Study, sizes: list[float], draws: Sequence[Draws], time: float | None
) -> tuple[list[Run], dict[str, Any]]:
    if draws[0].dim != 1:
        raise InputError("Against a sampler's study, give one variable: the first coordinate.")
    rungs: Sequence[float | None] = sizes if sizes else (None,)
    t = (study.ladder.times or [])[-1] if time is None else inputs.positive("--time", time)
    runs = [Run(d.values[:, None], [t], size=n) for n, d in zip(rungs, draws, strict=True)]
    claim, start = dict(study.claim_options), getattr(study.algorithm, "start", None)
    stated_process = not (isinstance(study.limit, MetropolisLimit) or is_law(study.limit))
    if stated_process and claim.get("x0") is None and start != "stationary":
        if not isinstance(start, int | float):
            raise InputError("A stated limit needs a start at a number, or in stationarity.")
        claim["x0"] = start
    return runs, claim | {"parameter": "N"}
