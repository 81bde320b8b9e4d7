"""A rule that is ready to run: as a kernel if it can be traced, and otherwise in NumPy."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from limitcore import inputs
from limitcore.engine import LANES, executor
from limitcore.engine.executor import Execution
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules import contract
from limitcore.rules.contract import FEW_REPLICAS
from limitcore.rules.fingerprints import fingerprint
from limitcore.rules.groups import InLanes, InNumPy, Steps, number_types, stepped
from limitcore.rules.independence import require_independent
from limitcore.rules.one_replica import OneByOne
from limitcore.rules.rule import UpdateRule
from limitcore.rules.step_sizes import ScheduleLike, StepSizes
from limitcore.tracing import stepping
from limitcore.tracing.step import Step, StepFunction, trace_step
from limitcore.tracing.trace import TooLarge, Untraceable

_TRIED_REPLICAS = 251
_GROUP_NUMBERS = 2**16
"""NumPy's temporary arrays of so many numbers stay in the CPU's cache."""
_LARGEST_ARRAY = 2**21
"""In a step that reads much data, as a full batch does, groups are cut to arrays of this size."""


class Program:
    """The function is traced when this is made, so it has that moment's constants.

    A kernel may later meet what it cannot follow, such as a whole number that overflows. The work
    is then done again in NumPy, and so is all that follows.
    """

    def __init__(self, rule: UpdateRule, *, compiled: bool, by_coordinate: bool) -> None:
        self.name = rule.name
        self.has_prox = rule.prox is not None
        self.names = rule.names
        self.layout = contract.checked_layout(rule, by_coordinate=by_coordinate)
        self.notes: tuple[str, ...] = ()
        self._rule: UpdateRule | None = rule
        self._is_of_one = isinstance(rule.direction, OneByOne)
        self._group = (
            LANES if self._is_of_one else _whole_blocks(_GROUP_NUMBERS // self.layout.width)
        )
        self._step: Step | None = None
        self._fingerprint = ""
        try:
            if compiled:
                self._step = self._traced()
                self._require_match_near_the_start(self._step)
        except Untraceable as error:
            if isinstance(error, TooLarge):
                self._group = min(self._group, _whole_blocks(_LARGEST_ARRAY // (1 + error.entries)))
            self._fall_back(error)
        if not compiled:
            self._turn_to_numpy()
        self.identity = self._step.identity if self._step else self._fingerprint
        """Equal for two programs that take the same steps."""

    @property
    def compiled(self) -> bool:
        return self._step is not None

    @property
    def rule(self) -> UpdateRule:
        """The rule itself, to build another on. A kernel that was pickled has lost it."""
        if self._rule is None or (self.compiled and not self._is_as_traced()):
            raise self._changed()
        return self._rule

    @property
    def is_looped(self) -> bool:
        """Whether Python must call the function for each replica in turn."""
        return self._is_of_one and not self.compiled

    @property
    def draws_a_second(self) -> float:
        """Roughly, in steps of one replica. It comes from the code, so that seeds give the same."""
        if self._step:
            return 4e10 / self._step.cost
        return 1e5 if self._is_of_one else 1e8 / (self.layout.width - self.layout.dim + 2)

    def like_it(self, rule: UpdateRule) -> "Program":
        """Prepare a rule that is built on this one, in the same way."""
        return Program(rule, compiled=self.compiled, by_coordinate=self.layout.by_coordinate)

    def require_unchanged(self) -> None:
        """A kernel keeps its own copy of the constants, but a function can change."""
        if not self.compiled and self._fingerprint != self._new_fingerprint():
            raise self._changed()

    def simulate(
        self,
        steps: Steps,
        stops: Sequence[int],
        replicas: int,
        source: Source,
        overflow: Callable[[int], str],
        **where: Unpack[Execution],
    ) -> Array:
        """Give the observed columns after each of these step counts: (replicas, stops, columns)."""
        width = self.layout.width
        simulation = partial(
            Simulation,
            width=len(np.arange(width)[steps.observed]),
            state_size=width,
            overflow=overflow,
            extendable=True,
        )
        obstacle = None
        if step := self._step:
            try:
                self._scout(step, steps, stops[-1], replicas, source)
                on_lanes = simulation(partial(InLanes, step, steps))
                return executor.simulate(on_lanes, stops, replicas=replicas, source=source, **where)
            except Untraceable as error:
                obstacle = error
            if not self._is_as_traced():
                raise self._changed()
        if obstacle and steps.moving:
            self._fall_back(obstacle)
        # A user's function may not be thread-safe, so NumPy uses threads only if asked to.
        in_numpy = simulation(
            partial(InNumPy, self._unchecked_rule, self.layout, steps, stops[-1]),
            threaded=where.get("threads") is not None,
            compiled=False,
            grain=self._group,
            fixed_groups=True,
        )
        source = replace(source, purpose=f"{source.purpose} in NumPy")
        found = executor.simulate(in_numpy, stops, replicas=replicas, source=source, **where)
        if obstacle and self.compiled:  # A probe that fails in NumPy too is no fault of the kernel.
            self._fall_back(obstacle)
        return found

    def __getstate__(self) -> dict[str, Any]:
        """A kernel can be pickled even where its function cannot."""
        return vars(self) | ({"_rule": None} if self.compiled else {})

    @property
    def _unchecked_rule(self) -> UpdateRule:
        assert self._rule is not None
        return self._rule

    @property
    def _function(self) -> StepFunction:
        return partial(stepped, self._unchecked_rule, self.layout)

    def _traced(self) -> Step:
        x, memory = self.layout.starts(1)
        return trace_step(self._function, [x, *memory.values(), x], number_types(self.layout))

    def _is_as_traced(self) -> bool:
        try:
            return self._rule is not None and self._traced().identity == self.identity
        except Untraceable:
            return False

    def _require_match_near_the_start(self, step: Step) -> None:
        layout, count = self.layout, min(self._group, _TRIED_REPLICAS)
        rows = np.tile(layout.row(layout.x0), (count, 1))
        spread = np.geomspace(1e-3, 1, count)[:, None] * (1 + np.abs(layout.x0))
        rows[:, : layout.dim] += spread * np.random.default_rng(0).normal(size=(count, layout.dim))
        for moving in {False, self.has_prox}:
            steps = Steps(rows, lambda n: layout.trial_eta, moving, slice(None))
            numbers = steps.numbers(np.ones(1))
            stepping.require_match(step, self._function, rows, numbers, may_stop=True)

    def _scout(self, step: Step, steps: Steps, last: int, replicas: int, source: Source) -> None:
        """Check the kernel on states that the first replicas of this very run reach."""
        if self._rule is None:
            return
        count = stepping.scouts_for(replicas, self._group)
        scouts = InLanes(step, steps, Streams(source, 0, count))
        try:
            stepping.require_match_on_the_way(
                step,
                self._function,
                steps.numbers,
                scouts.advance,
                scouts.lanes.rows,
                visits=stepping.visits_for(replicas, count, last),
                group=min(self._group, replicas) if steps.moving else count,
            )
        except stepping.Mismatch:
            if self._is_as_traced():  # Otherwise its constants have changed since, as in a sweep.
                raise

    def _turn_to_numpy(self) -> None:
        if not self._is_of_one:
            direction = self._unchecked_rule.direction
            require_independent(direction, self.layout, self._tried, self._group)
        self._step = None
        self._fingerprint = self._new_fingerprint()

    @property
    def _tried(self) -> int:
        return _TRIED_REPLICAS if self._group > _TRIED_REPLICAS else FEW_REPLICAS

    def _new_fingerprint(self) -> str:
        return fingerprint(self._unchecked_rule, self.layout, self._tried)

    def _fall_back(self, obstacle: Untraceable) -> None:
        """Turn to NumPy, and say why."""
        self._turn_to_numpy()
        assert self._rule is not None
        slower = "a thousand" if self._is_of_one else "ten"
        lead = f"The rule {self.name} runs in NumPy, which can be over {slower} times slower."
        note = f"{lead} {obstacle.reason}"
        self.notes = (note,)
        if note not in self._rule._said:
            self._rule._said.add(note)
            warnings.warn(note, stacklevel=5)

    def _changed(self) -> InputError:
        return InputError(
            f"The function {self.name}, or a constant in it, has changed since this run or limit "
            "was made. Make it again, or restore the constant."
        )


def prepare(
    rule: UpdateRule, schedule: ScheduleLike | None = None, *, compiled: bool = True
) -> Program:
    """Under a list of schedules, the rule gets a step size for each coordinate."""
    inputs.instance("rule", rule, UpdateRule, "an UpdateRule(direction, x0)")
    by_coordinate = schedule is not None and StepSizes.of(schedule, len(rule.x0)).by_coordinate
    return Program(rule, compiled=compiled, by_coordinate=by_coordinate)


def _whole_blocks(replicas: int) -> int:
    return LANES * int(np.clip(replicas // LANES, 1, 256))
