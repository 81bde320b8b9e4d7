"""Draws that another program made, against the limit of a study."""

from collections.abc import Sequence
from dataclasses import replace

from compare.distances.draws import Draws, like
from compare.distances.samples import Sample
from compare.judging import judge
from compare.pairing import Request
from compare.registry import pair
from compare.results import Result
from limitcore.description import formula, sentences, words
from limitcore.errors import InputError
from limitlab.readers.selection import Reading
from limitlab.schema.base import Sampled
from limitlab.studies.study import load, locate


def result(
    name: str, mine: Reading, draws: Sequence[Draws], time: float | None, **given: float | None
) -> Result:
    """`draws` are in the order of the sizes. `given` replaces the study's tolerance and rate."""
    study = load(locate(name), given)
    sizes, rate = sorted(size for size in mine.rungs if size is not None), study.expected_rate
    sampled = Sampled(sizes, [each.values.reshape(len(each), -1) for each in draws], time)
    runs, options = study.algorithm.adopt(
        study.model, study.ladder, study.limit, study.claim_options, sampled
    )
    if not sizes:
        law = (
            pair(Request(runs, study.limit, x0=options.get("x0"))).compare().comparisons[0].laws[-1]
        )
        found = judge(
            draws[0], law, name=mine.variables[0], tolerance=study.tolerance, expected_rate=rate
        )
        time_of_limit = formula(f"t = {runs[0].times[0]:g}")
        description = sentences(words(f"The limit of {study.name}, at ", time_of_limit))
        return replace(found, limit=str(description), _description=description)
    for each, x in zip(draws, sampled.values, strict=True):
        if each.weights is not None or Sample.of(like(each, x[:, 0])).effective < len(x) / 2 - 50:
            raise InputError(
                "A study's ladder takes one unweighted row for each independent replica, and these "
                "rows are weighted or correlated. If they are only sorted, pass --independent."
            )
    found = replace(study, claim_options=options).check(runs)
    return replace(found, notes=(*draws[-1].notes, *found.notes))
