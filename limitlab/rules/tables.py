"""The tables of a study of an update rule."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from compare.search.experiment import Experiment
from compare.verdicts.ladder import Ladder
from discrete.rules.iterate import iterate, ladder_of
from limitcore import inputs, rules
from limitcore.engine.executor import Execution, stages
from limitcore.errors import InputError
from limitcore.rules.programs import prepare
from limitcore.rules.rule import UpdateRule
from limitcore.rules.step_sizes import ScheduleLike, StepSizes
from limitcore.run import Run
from limitcore.schedule import Schedule
from limitlab.rules.settings import StepFormula, parse_prox
from limitlab.rules.subject import Iteration
from limitlab.schema import code
from limitlab.schema.base import (
    NO_PROBLEM,
    START_KEYS,
    AlgorithmTable,
    AnyAlgorithm,
    ClaimTable,
    Given,
    LadderTable,
    Numbers,
    ProblemTable,
)
from limitlab.schema.functionals import parse_functionals
from limitlab.schema.named_laws import parse_law
from limits.rules.derivation import rule_limit
from limits.rules.limit import RuleLimit

READY_MADE: dict[str, Callable[..., UpdateRule]] = {
    name.replace("_", "-"): getattr(rules, name) for name in rules.__all__
}
_GRADIENTS = ("quadratic", "formula", "least-squares", "logistic", "softmax", "iid", "synthetic")
_OTHER_PROBLEMS = {"td": "chain", "tdc": "chain", "gtd2": "chain", "q-learning": "mdp"}


class Arguments(NamedTuple):
    """A problem whose keys are the arguments of a rule."""

    kind: str
    by_name: Mapping[str, object]


class ChainTable(ProblemTable):
    """A Markov chain with rewards, whose values TD learning fits."""

    moves: Numbers
    features: Numbers
    rewards: Numbers
    discount: float

    def build(self, folder: Path) -> Arguments:
        return Arguments("chain", self.model_dump())


class DecisionTable(ProblemTable):
    """A Markov decision process, with the policy that explores it."""

    moves: Numbers
    rewards: Numbers
    discount: float
    policy: Numbers | None = None

    def build(self, folder: Path) -> Arguments:
        return Arguments("mdp", self.model_dump(exclude_none=True))


class StudiedRule(NamedTuple):
    rule: UpdateRule
    sources: Sequence[bytes]


class RuleTable(AlgorithmTable[StudiedRule]):
    problems, derives_limit = (*_GRADIENTS, "chain", "mdp", NO_PROBLEM), True
    replicas_by_rung = True

    rule: str
    parameters: dict[str, int | float | bool | str] = Field({})
    mixing: Numbers | None = None
    eta0: float | None = None
    alpha: float | None = None
    offset: float | None = None
    schedule: Given[str | list[str]] | None = None
    prox: dict[str, object] | None = None
    average: bool = False
    burn_in: float | None = None
    start: Numbers | None = Field(None, validation_alias=START_KEYS)

    @property
    def code(self) -> str | None:
        return self.rule if set(self.rule) & set(":.") else None

    @property
    def falling_steps(self) -> ScheduleLike | None:
        if (self.eta0, self.alpha, self.offset) == (None, None, None):
            return None if self.schedule is None else _formulas(self.schedule)
        if self.schedule is not None:
            raise InputError("schedule takes the place of eta0, alpha and offset. Leave those out.")
        if self.eta0 is None or self.alpha is None:
            raise InputError(
                "Give both eta0 and alpha for falling steps. For constant steps give neither, and "
                "list them as the [ladder] sizes."
            )
        return Schedule(eta0=self.eta0, alpha=self.alpha, offset=self.offset or 0.0)

    def build(self, problem: object, folder: Path) -> StudiedRule:
        if self.code:
            found, sources = code.load(self.code, folder)
        else:
            inputs.one_of("ready-made rule", self.rule, list(READY_MADE))
            found, sources = READY_MADE[self.rule], []
            needed = _OTHER_PROBLEMS.get(self.rule)
            given = problem.kind if isinstance(problem, Arguments) else None
            if problem is None or given != needed:
                kinds = (needed,) if needed else _GRADIENTS
                raise InputError(f"{self.rule} needs a [problem] of the kind {' or '.join(kinds)}.")
        rule = self._made(found, problem)
        if self.start is not None:
            x0 = inputs.vector("start", self.start, len(rule.x0))
            rule = rule.starting_at(x0)
        return StudiedRule(rule, sources)

    def _made(self, found: object, problem: object) -> UpdateRule:
        """A function is given the [problem], if there is one, and the parameters."""
        options: dict[str, object] = {**self.parameters}
        options |= {} if self.mixing is None else {"mixing": self.mixing}
        options |= problem.by_name if isinstance(problem, Arguments) else {}
        first = [] if problem is None or isinstance(problem, Arguments) else [problem]
        prox = None if self.prox is None else parse_prox(self.prox)
        if prox and callable(found) and "prox" in inspect.signature(found).parameters:
            options["prox"], prox = prox, None
        if isinstance(found, UpdateRule) and (first or options):
            raise InputError(
                f"{self.rule} is a finished UpdateRule, so a [problem] and parameters would be "
                "ignored. Leave them out, or name a function that makes the rule from them."
            )
        if callable(found):
            try:
                inspect.signature(found).bind(*first, **options)
            except TypeError as error:
                names = ", ".join(list(inspect.signature(found).parameters)[len(first) :])
                raise InputError(
                    f"{self.rule} cannot be made: {error}. It takes: {names or 'nothing'}. The "
                    "study must name an UpdateRule, or a function that returns one."
                ) from None
            with code.blamed_on(Path(self.rule.rpartition(":")[0] or self.rule).name):
                found = found(*first, **options)
        inputs.instance(
            self.rule, found, UpdateRule, "an UpdateRule, or a function that returns one"
        )
        assert isinstance(found, UpdateRule)
        if prox is None:
            return found
        if found.prox:
            raise InputError(f"{self.rule} has a prox of its own. Leave out the study's.")
        return UpdateRule(found.direction, found.x0, found.memory, prox=prox, names=found.names)

    def data_read(self, model: StudiedRule) -> Sequence[ArrayLike]:
        """The program's identity also covers what the code itself reads, such as a table."""
        program = prepare(model.rule, self.falling_steps)
        texts = (np.frombuffer(x, np.uint8) for x in (*model.sources, program.identity.encode()))
        return [*texts, program.layout.row(model.rule.x0)]

    def pilot(self, table: LadderTable) -> LadderTable:
        return table.model_copy(update={"sizes": [2] if self.falling_steps else [max(table.sizes)]})

    def experiment(self, model: StudiedRule, table: LadderTable) -> Experiment:
        table.refuse(("modes", "points"), "a sampler, such as rwm")
        iteration = Iteration(
            model.rule,
            self.falling_steps,
            average=self.average,
            burn_in=self.burn_in,
            functionals=parse_functionals(table.functionals or {}),
        )
        return iteration._experiment(table.times)

    def ladder(self, model: StudiedRule, table: LadderTable, replicas: int) -> Ladder:
        table.refuse(("modes", "points"), "a sampler, such as rwm")
        saves = 5 * len(table.sizes) * len(table.times or [0])
        inputs.within_memory(replicas, saves, len(model.rule.x0))
        if self.falling_steps is None:
            if min(table.sizes, default=0) > 1 and all(size % 1 == 0 for size in table.sizes):
                raise InputError(
                    "With no falling steps, the [ladder] sizes are constant step sizes, but these "
                    "look like numbers of steps. Give eta0 and alpha, or sizes such as [0.1, 0.01, "
                    "0.001]."
                )
            return Ladder.of(ladder_of(table.sizes), "step size", "η")
        table.refuse(("times",), "constant step sizes, with no eta0, alpha or schedule")
        ladder = Ladder.of(inputs.steps("[ladder] sizes", table.sizes).tolist(), "steps")
        return replace(ladder, offset=StepSizes.of(self.falling_steps, len(model.rule.x0)).offset)

    def limit(self, model: StudiedRule, seed: int) -> RuleLimit:
        return rule_limit(model.rule, self.falling_steps, stationary=False, rng=seed)

    def run(
        self,
        model: StudiedRule,
        table: LadderTable,
        replicas: int,
        seed: int,
        **where: Unpack[Execution],
    ) -> list[Run]:
        schedule, runs = self.falling_steps, []
        parts = [(table.sizes, replicas)]
        if table.replicas is not None:
            parts = [([n], r) for n, r in zip(table.sizes, table.counts(replicas), strict=True)]
        costs = [count * (sizes[-1] if schedule else 1 / sizes[-1]) for sizes, count in parts]
        for (sizes, count), report in zip(parts, stages(where.get("progress"), costs), strict=True):
            where["progress"] = report
            found = iterate(
                model.rule,
                schedule,
                save_at=sizes if schedule else None,
                step_sizes=None if schedule else sizes,
                times=table.times,
                average=self.average,
                burn_in=self.burn_in,
                functionals=parse_functionals(table.functionals or {}),
                replicas=count,
                rng=seed,
                **where,
            )
            runs += [found] if isinstance(found, Run) else found
        return runs

    def review(self, limit: object) -> Sequence[str]:
        return limit.notes if isinstance(limit, RuleLimit) else ()


def _formulas(given: object) -> ScheduleLike:
    if isinstance(given, str):
        return StepFormula.of(given)
    if not (isinstance(given, list) and given and all(isinstance(each, str) for each in given)):
        raise InputError(
            'schedule must be a formula in n, such as "1/(n + 10)**0.7", or a list with one for '
            f"each coordinate, but is {inputs.shown(given)}."
        )
    return list(map(StepFormula.of, given))


class AlgebraTable(ClaimTable):
    """The user's own x*, J or Σ. What is left out is measured."""

    optimum: Numbers | None = None
    jacobian: Numbers | None = None
    noise_cov: Numbers | None = None
    u: str | None = None

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> RuleLimit:
        if not (isinstance(model, StudiedRule) and isinstance(algorithm, RuleTable)):
            raise InputError('A [limit] of the kind "rule" is for an [algorithm] of that kind.')
        stated = self.model_dump(exclude={"u"})
        law = None if self.u is None else parse_law(self.u)
        return rule_limit(model.rule, algorithm.falling_steps, u=law, rng=seed, **stated)
