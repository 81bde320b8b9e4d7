"""`limitlab compare`: draws in files against a law, other files, or a study's limit."""

import os
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from compare.distances import vectors
from compare.distances.draws import Draws, like, noted
from compare.distances.quadratic import anderson_darling, corrected_pvalues, cramer_von_mises
from compare.distances.samples import Observed, ObservedVector
from compare.judging import judge_all, judge_mean, rungs_of
from compare.measures import for_people
from compare.results import Result
from compare.verdicts.ladder import ONE_SAMPLE, Ladder
from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitcore.formulas.formula import Formula
from limitcore.laws import Distribution, VectorLaw
from limitlab import terminal
from limitlab.commands import against_study
from limitlab.readers import names
from limitlab.readers.base import Account, Hints
from limitlab.readers.selection import Reading, Selection
from limitlab.readers.tables.opening import reading
from limitlab.schema.named_laws import parse_law
from limitlab.store.results_json import StoredCheck
from limitlab.studies import catalogue
from limits.expectation import Expectation

FORMAT = 1
_ROUNDING = 1e-3
"""Files round their numbers, so a narrower axis of standardised draws counts as a constraint."""
_QUICKLY_PAIRED, _QUICKLY_TRANSPORTED = 10_000, 2_000


@dataclass(frozen=True)
class Question:
    files: Sequence[Path]
    against: Sequence[str]
    selection: Selection
    other_variables: Sequence[str] = ()
    time: float | None = None
    toward_zero: bool | None = None
    tolerance: float | None = None
    expected_rate: float | None = None
    over: str | None = None
    other_hints: Hints = field(default_factory=Hints)


@dataclass(frozen=True)
class Answer:
    result: Result
    variables: list[str]
    draws: Draws
    """On the last rung."""
    accounts: Sequence[Account]
    other: Draws | None = None
    other_accounts: Sequence[Account] = ()


def answer(question: Question) -> Answer:
    first, options = question.against[0], {"expected_rate": question.expected_rate}
    is_study = first.lower().endswith(".toml") or (
        first in catalogue.builtin() and not Path(first).is_file()
    )
    is_law = bool(re.match(r"\s*\w+\s*\(", first)) and not re.search(r"\)\.\w+$", first)
    is_law = is_law and not os.path.exists(first)
    told = question.other_hints != Hints(prefix=question.other_hints.prefix)
    if (is_study or is_law) and (len(question.against) > 1 or question.other_variables or told):
        raise InputError(
            "A law or a study goes alone, with no second --against, and no --other-var or the like."
        )
    if question.time is not None and not is_study:
        raise InputError("--time is for a sampler's study. Leave it out.")
    if is_study and (question.toward_zero or question.over):
        raise InputError("A study says what its sizes are. Leave out --toward-zero and --over.")
    claim = _claimed_mean(first) if is_law else None
    law = parse_law(first) if is_law and not claim else None
    mine = replace(question.selection, is_one_side=not (is_study or is_law)).read(question.files)
    if is_study or is_law:
        _warn_of_an_unused_group(question.selection.hints, mine.accounts)
    if mine.parameter:
        toward = {True: 0, False: np.inf, None: np.inf if is_study else None}[question.toward_zero]
        ladder, draws = rungs_of(mine.rungs, mine.parameter, toward, over=question.over)
    else:
        ladder, draws = ONE_SAMPLE, [mine.rungs[None]]
    if is_study:
        result = against_study.result(
            first, mine, draws, question.time, tolerance=question.tolerance, **options
        )
        return Answer(result, mine.variables, draws[-1], mine.accounts)
    if claim:
        result = _of_a_mean(claim, mine.variables, ladder, draws, question)
        return Answer(result, mine.variables, draws[-1], mine.accounts)
    theirs = _other_files(question, mine) if law is None else None
    other = None if theirs is None else _paired(question, mine, theirs)
    laws = [law] * len(mine.variables) if law else []
    if other is not None:
        laws = [Observed(column(other, j)) for j in range(other.dim)]
    claims: dict[str, tuple[list[Draws], Distribution | VectorLaw]] = {
        name: ([column(each, j) for each in draws], laws[j])
        for j, name in enumerate(mine.variables)
    }
    if other is not None and other.dim > 1:
        standard = _standardiser(other)
        vector = ObservedVector(standard(other), _ROUNDING)
        claims["standardised vector"] = list(map(standard, draws)), vector
    result = judge_all(claims, ladder, question.tolerance, question.expected_rate, 0)
    if other is not None:
        files = ", ".join(Path(each).name for each in question.against)
        limit = f"The {len(other):,} draws in {files}."
        result = replace(
            result, limit=limit, notes=tuple(dict.fromkeys(result.notes + other.notes))
        )
    result, accounts = _with_order_note(result, draws[-1]), theirs.accounts if theirs else ()
    return Answer(result, mine.variables, draws[-1], mine.accounts, other, accounts)


def _claimed_mean(text: str) -> Expectation | None:
    """Read "mean(limit)" or "mean(limit, term)". None for any other text."""
    if not (call := re.fullmatch(r"\s*mean\s*\(([^,]*)(?:,(.*))?\)\s*", text, re.DOTALL)):
        return None
    limit = Formula(call[1].strip() or "0", (), "The limit")()
    return Expectation(limit=float(limit), term=call[2])


def _of_a_mean(
    claim: Expectation, variables: list[str], ladder: Ladder, draws: list[Draws], question: Question
) -> Result:
    if len(variables) > 1:
        raise InputError(
            f"A mean is claimed of one variable, and the draws have {inputs.shown(variables)}. "
            "Choose one with --var."
        )
    options = (question.tolerance, question.expected_rate, 0)
    return judge_mean(variables[0], [column(each, 0) for each in draws], claim, ladder, *options)


def column(draws: Draws, j: int) -> Draws:
    return like(draws, draws.values.reshape(len(draws), -1)[:, j])


def _standardiser(other: Draws) -> Callable[[Draws], Draws]:
    mean, deviations = other.mean(), np.sqrt(np.diag(other.cov()))
    scale = np.where(deviations > 0, deviations, np.maximum(np.abs(mean), 1.0))
    return lambda draws: like(draws, (draws.values - mean) / scale)


def _warn_of_an_unused_group(hints: Hints, accounts: Sequence[Account]) -> None:
    if hints.group is not None and not any(account.part for account in accounts):
        message = f"The group {hints.group!r} was not used: {accounts[0].path.name} has no groups."
        warnings.warn(message, LimitWarning, stacklevel=1)


def _wanted(question: Question, mine: Reading) -> Sequence[str]:
    own = question.selection.variables or [names.parts(mine.variables[0])[0]]
    return question.other_variables or own


def _other_files(question: Question, mine: Reading) -> Reading:
    paths = [Path(each).expanduser() for each in question.against]
    if not paths[0].exists():
        raise InputError(
            f"--against {paths[0]} is neither a file, nor a built-in study, nor a law such as "
            '"norm(0, 1)". Check the path, or put the law in quotes.'
        )
    own, hints = question.selection, question.other_hints
    if hints.group is None and not any(account.part for account in mine.accounts):
        hints = replace(hints, group=own.hints.group)  # It can only be meant for the other file.
    selection = replace(
        own,
        variables=_wanted(question, mine),
        roles=replace(own.roles, size=None),
        sizes=None,
        hints=replace(hints, partial=own.hints.partial, discard=own.hints.discard),
        is_one_side=True,
        any_name=not question.other_variables,
    )
    theirs = selection.read(paths)
    for name in own.roles.named().values():
        if not names.lookup(name, theirs.names):
            with reading(question.files[0]):
                names.find(name, mine.names)
    _warn_of_an_unused_group(hints, theirs.accounts)
    if theirs.parameter:
        raise InputError(f"{paths[0].name} holds several sizes. Give one sample to compare with.")
    if len(theirs.variables) != len(mine.variables):
        raise InputError(
            f"The draws have {inputs.shown(mine.variables)}, and {paths[0].name} has "
            f"{inputs.shown(theirs.variables)}. Name as many with --other-var."
        )
    return theirs


def _paired(question: Question, mine: Reading, theirs: Reading) -> Draws:
    """The other draws, with their components in the order of ours."""
    named = bool(question.other_variables)
    for base, index in map(names.parts, () if named else _wanted(question, mine)):
        firsts = [names.lookup(base, side.names)[:1] for side in (mine, theirs)] if index else []
        if {names.parts(name)[1][:1] for each in firsts for name in each} == {("0",), ("1",)}:
            raise InputError(
                f"One file counts {base} from 0 and the other from 1. Name the matching "
                "component with --other-var."
            )
    draws = theirs.rungs[None]
    if named or len(mine.variables) == 1:
        return draws
    if order := names.in_order_of(mine.variables, theirs.variables):
        return like(draws, draws.values[:, list(map(theirs.variables.index, order))])
    labels = [[names.parts(name)[1] for name in side.variables] for side in (mine, theirs)]
    if set(labels[0]) == set(labels[1]) and len(set(labels[0])) == len(labels[0]):
        draws = like(draws, draws.values[:, list(map(labels[1].index, labels[0]))])
        return noted(draws, [*draws.notes, "The components were paired by their indices."])
    if all(not all(map(str.isdecimal, chain(*each))) for each in labels):
        raise InputError(
            f"The components have other labels in each file: {inputs.shown(mine.variables)} and "
            f"{inputs.shown(theirs.variables)}. Pair them with --var and --other-var."
        )
    pairs = ", ".join(map(" with ".join, zip(mine.variables[:3], theirs.variables, strict=False)))
    return noted(draws, [*draws.notes, f"The components were paired in order: {pairs}."])


def _with_order_note(result: Result, draws: Draws) -> Result:
    worth = min(check.rungs[-1].effective or len(draws) for check in result.checks)
    if draws.chains is None or worth > len(draws) / 2:
        return result
    note = (
        f"As chains, the {len(draws):,} draws are worth {worth:,.0f} independent ones. If they are "
        "independent, and only sorted or grouped, pass --independent."
    )
    return replace(result, notes=(note, *result.notes))


def record(found: Answer) -> dict[str, Any]:
    """One object. Its own figures are those of the variable that is furthest from agreeing."""
    result, variables = found.result, _variables(found)
    named = {each["name"]: each for each in variables}
    lead = named.get(result.deciding.name, variables[0])
    checks = [StoredCheck.model_validate(each).model_dump() for each in result.checks]
    last = checks[result.checks.index(result.deciding)]["rungs"][-1]
    return {
        "format": FORMAT,
        "verdict": result.verdict,
        "summary": result.summary,
        "limit": result.limit,
        "draws": len(found.draws),
        "chains": found.draws.chains and len(found.draws.chains),
        **{key: value for key, value in lead.items() if key != "verdict"},
        **{key: last[key] for key in ("ks", "w1", "w1_unit", "w2", "ks_pvalue", "effective")},
        "variables": variables,
        "vector": _vector_distances(found),
        "checks": checks,
        "notes": list(result.notes),
        "files": list(map(_of_a_file, found.accounts)),
        "other_files": list(map(_of_a_file, found.other_accounts)),
    }


def _of_a_file(account: Account) -> dict[str, object]:
    counts = {"rows": account.rows, "chains": account.chains, "left_out": account.left_out}
    return {"file": str(account.path), **counts}


def _variables(found: Answer) -> list[dict[str, Any]]:
    checks, rows = {check.name: check for check in found.result.checks}, []
    for j, name in enumerate(found.variables):
        draws, check = column(found.draws, j), checks.get(name)
        row = {"name": name, "mean": float(draws.mean()), "sd": float(draws.cov().item() ** 0.5)}
        for test in (anderson_darling, cramer_von_mises):
            fit = check and test(draws, check.law)
            row[test.__name__] = fit and {"statistic": fit.statistic, "pvalue": fit.pvalue}
        is_of_a_mean = found.result.leading.kind == "expectation"
        verdict = found.result.verdict if is_of_a_mean else check and check.verdict
        rows.append(row | {"verdict": verdict})
    pvalues = [
        checks[name].rungs[-1].pvalue if name in checks else None for name in found.variables
    ]
    corrected = corrected_pvalues(np.array(pvalues, float))
    return [
        row | {"ks_pvalue_holm": None if np.isnan(p) else p}
        for row, p in zip(rows, corrected, strict=True)
    ]


def _vector_distances(found: Answer) -> dict[str, float | None] | None:
    if found.other is None or found.other.dim == 1:
        return None
    pair, most = (found.draws, found.other), max(len(found.draws), len(found.other))
    plain = [Draws(side.values, weights=side.weights) for side in pair]
    return {
        "bures": vectors.bures(*plain).statistic,
        "sliced_w2": vectors.sliced_wasserstein(*plain).statistic,
        "energy": vectors.energy(*plain).statistic if most <= _QUICKLY_PAIRED else None,
        "w2": vectors.exact_wasserstein(*plain).statistic if most <= _QUICKLY_TRANSPORTED else None,
    }


def show(result: Result, numbers: dict[str, Any]) -> None:
    terminal.say(f"{result.verdict}. {result.summary}")
    rows = for_people(result.checks)
    terminal.show_table(rows[0], rows[1:])
    tests = ("anderson_darling", "cramer_von_mises")

    def cells(row: dict[str, Any]) -> list[str]:
        pvalues = [row["ks_pvalue_holm"], *(row[test] and row[test]["pvalue"] for test in tests)]
        return [
            row["name"],
            f"{row['mean']:.7g}",
            f"{row['sd']:.4g}",
            *("–" if p is None else f"{p:.2g}" for p in pvalues),
        ]

    header = ("variable", "mean", "sd", "Holm’s KS p", "Anderson–Darling p", "Cramér–von Mises p")
    if result.leading.kind != "expectation":
        terminal.say("")
        terminal.show_table(header, map(cells, numbers["variables"]))
    distances = (numbers["vector"] or {}).items()
    if known := [f"{key} {value:.3g}" for key, value in distances if value is not None]:
        terminal.say(f"As vectors: {', '.join(known)}.")
    for line in (*result.limit.splitlines(), *result.notes):
        terminal.say(line)
