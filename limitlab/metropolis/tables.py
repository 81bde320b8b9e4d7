"""The tables of a sampler's study: its target, its algorithm, and a changed limit."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Unpack

import numpy as np
from pydantic import Field

from compare.metropolis.hilbert import MOST_MODES
from compare.search.experiment import Experiment
from compare.verdicts.ladder import Ladder
from discrete.metropolis.reduced.choice import Method
from discrete.metropolis.setup import LARGEST_DIMENSION, set_up
from limitcore import inputs
from limitcore.engine.executor import Execution, Progress, stages
from limitcore.errors import InputError, LimitWarning
from limitcore.laws import is_law
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.hilbert import Bridge, FunctionSpace, HilbertTarget, Observables
from limitcore.metropolis.proposals import PLAIN_PROPOSALS, RWM, Proposal, Target, langevin, product
from limitcore.metropolis.scales import ScalesLike
from limitcore.metropolis.step_size import ell_at
from limitcore.metropolis.target import ProductTarget
from limitcore.run import Run
from limitlab.metropolis.subjects import TIMES, chains
from limitlab.schema.base import (
    START_KEYS,
    AlgorithmTable,
    AnyAlgorithm,
    ClaimOptions,
    ClaimTable,
    LadderTable,
    Numbers,
    ProblemTable,
    Sampled,
)
from limitlab.schema.named_laws import NAMES, parse_law, start_of
from limits.metropolis.sampler_limit import MetropolisLimit, checked_times
from limits.metropolis.samplers import limit_of, rwm_limit
from limits.metropolis.tuning import SamplerPlan, mala_plan, rwm_plan, stationary_plan

_NEEDS_A_SAMPLER = '[limit] kind = "{}" is for a sampler. Use "ou", "reset", "sde" or "law".'


class ProductTable(ProblemTable):
    model, scalars = ProductTarget, ("ell", "start", "x0")

    potential: str
    support: Numbers | None = None
    scales: Numbers | None = None

    def build(self, folder: Path) -> ProductTarget:
        is_named = self.potential.partition("(")[0].strip() in NAMES
        potential = parse_law(self.potential) if is_named else self.potential
        return ProductTarget(potential, self.support, _scales_of(self.scales))


def _scales_of(given: ScalesLike | None) -> ScalesLike | None:
    """Read text as a law. A number or a list stays as it is."""
    return parse_law(given) if isinstance(given, str) else given


class HilbertTable(ProblemTable):
    model, scalars = HilbertTarget, ("ell",)

    eigenvalues: Numbers
    psi: str = "0"


class BridgeTable(ProblemTable):
    model, scalars = Bridge, ("ell",)

    potential: str
    beta: float
    ends: Numbers


TARGETS: dict[str, type[ProblemTable]] = {
    "product": ProductTable,
    "hilbert": HilbertTable,
    "bridge": BridgeTable,
}


class SamplerTable(AlgorithmTable[Target]):
    """A new sampler's table only names its proposal. One with further keys builds it in `move`."""

    proposal: ClassVar[Proposal]
    plans_burn_in: ClassVar[bool] = False
    problems: ClassVar[tuple[str, ...]] = ("product",)
    replicas_by_rung = True
    derives_limit = True

    ell: Numbers
    start: Numbers = Field(validation_alias=START_KEYS)

    @property
    def move(self) -> Proposal:
        return self.proposal

    @property
    def stepping(self) -> Method:
        """Only the random walk has more than one way to take its steps."""
        return Method()

    def plan(
        self, model: Target, dim: int, distance: float | None, progress: Progress
    ) -> SamplerPlan:
        return stationary_plan(self.move, model, dim=dim, ell=self.ell)

    def experiment(self, model: Target, table: LadderTable) -> Experiment:
        if not isinstance(model, FunctionSpace):
            table.refuse(("modes", "points", "functionals"), "a Hilbert target")
        return chains(
            self.move,
            model,
            ell=self.ell,
            x0=start_of(self.start),
            times=table.times,
            observables=Observables.of(table.points, table.functionals),
            modes=table.modes,
            method=self.stepping,
        )

    def ladder(self, model: Target, table: LadderTable, replicas: int) -> Ladder:
        if table.times is None:
            raise InputError(
                "[ladder] needs times for a sampler, such as times = [1, 4]. Step k of rwm is time "
                "k/N."
            )
        sizes = inputs.increasing("[ladder] sizes", table.sizes)
        dims = [inputs.count("[ladder] sizes", n, most=LARGEST_DIMENSION) for n in sizes]
        times, width = checked_times(table.times), 4
        ell_at(self.move.scaled(self.ell, None, None), np.linspace(0, times[-1], 1000))
        if isinstance(model, FunctionSpace):
            model.deviations(dims[-1])
            if table.modes is not None:
                inputs.count("[ladder] modes", table.modes, most=min(dims[0], MOST_MODES))
            observables = model.quantities(Observables.of(table.points, table.functionals))
            width += (table.modes or FunctionSpace.default_keep) + len(observables)
        else:
            table.refuse(("modes", "points", "functionals"), "a Hilbert target")
        inputs.within_memory(replicas, len(times), (4 + len(sizes)) * width)
        return Ladder.of(dims, "dimension")

    def limit(self, model: Target, seed: int) -> MetropolisLimit:
        return limit_of(self.move, model, ell=self.ell, x0=start_of(self.start), rng=seed)

    def run(
        self,
        model: Target,
        table: LadderTable,
        replicas: int,
        seed: int,
        **where: Unpack[Execution],
    ) -> list[Run]:
        x0, runs = model.start(start_of(self.start)), []
        observables = Observables.of(table.points, table.functionals)
        modes = min(table.modes or FunctionSpace.default_keep, int(table.sizes[0]))
        keep, times = modes if isinstance(model, FunctionSpace) else None, table.times or TIMES
        setups = [
            set_up(self.move, model, int(dim), x0, self.ell, None, observables, self.stepping)
            for dim in table.sizes
        ]
        rungs = list(zip(setups, table.counts(replicas), strict=True))
        costs = [count * chain.work(1.0) for chain, count in rungs]
        for (chain, count), report in zip(rungs, stages(where.get("progress"), costs), strict=True):
            where["progress"] = report
            runs.append(chain.run(times, keep=keep, replicas=count, rng=seed, **where))
        return runs

    def review(self, limit: object) -> Sequence[str]:
        if not isinstance(limit, MetropolisLimit):
            return ()
        if (rate := limit.coefficients(0).acceptance) < 1e-4:
            message = f"At the start the acceptance rate is only {rate:.1g}. Lower ell."
            warnings.warn(message, LimitWarning, stacklevel=1)
        return limit.notes

    def adopt(
        self,
        model: Target,
        table: LadderTable,
        limit: object,
        options: ClaimOptions,
        draws: Sampled,
    ) -> tuple[list[Run], ClaimOptions]:
        if draws.values[0].shape[1] != 1:
            raise InputError("Against a sampler's study, give one variable: the first coordinate.")
        t = (
            (table.times or TIMES)[-1]
            if draws.time is None
            else inputs.positive("--time", draws.time)
        )
        sizes: Sequence[float | None] = draws.sizes or (None,)
        runs = [Run(x, [t], size=n) for n, x in zip(sizes, draws.values, strict=True)]
        stated_process = not (isinstance(limit, MetropolisLimit) or is_law(limit))
        if stated_process and options.get("x0") is None and self.start != "stationary":
            if not isinstance(self.start, int | float):
                raise InputError("A stated limit needs a start at a number, or in stationarity.")
            options = options | {"x0": self.start}
        return runs, options | {"over": "dimension"}


class RWMTable(SamplerTable):
    proposal, problems, plans_burn_in = RWM, tuple(TARGETS), True

    method: str = "auto"
    psi_modes: int | None = None

    @property
    def stepping(self) -> Method:
        return Method(self.method, self.psi_modes)

    def plan(
        self, model: Target, dim: int, distance: float | None, progress: Progress
    ) -> SamplerPlan:
        x0 = start_of(self.start)
        return rwm_plan(model, dim=dim, x0=x0, distance=distance, ell=self.ell, progress=progress)


class MALATable(SamplerTable):
    plans_burn_in = True

    scaling: str = "stationary"

    @property
    def move(self) -> Proposal:
        return langevin(self.scaling)

    def plan(
        self, model: Target, dim: int, distance: float | None, progress: Progress
    ) -> SamplerPlan:
        return mala_plan(
            product(model),
            dim=dim,
            ell=self.ell,
            x0=start_of(self.start),
            distance=distance,
            scaling=self.scaling,
            progress=progress,
        )


class HMCTable(SamplerTable):
    length: float = 1.0

    @property
    def move(self) -> Proposal:
        return Hamiltonian(self.length)


ALGORITHMS: dict[str, type[SamplerTable]] = {"rwm": RWMTable, "mala": MALATable, "hmc": HMCTable}
ALGORITHMS |= {
    kind: type(f"{move.name}Table", (SamplerTable,), {"proposal": move, "__module__": __name__})
    for kind, move in PLAIN_PROPOSALS.items()
}


class SamplerClaimTable(ClaimTable):
    """The limit of the study's own sampler with other settings, or that of another sampler."""

    algorithm: str | None = None
    ell: Numbers | None = None
    length: float | None = None
    scaling: str | None = None
    scales: Numbers | None = None
    start: Numbers | None = Field(None, validation_alias=START_KEYS)

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> object:
        if not isinstance(algorithm, SamplerTable):
            raise InputError(_NEEDS_A_SAMPLER.format("sampler"))
        assert isinstance(model, Target)
        inputs.one_of("sampler", self.algorithm, (None, *ALGORITHMS))
        kind = ALGORITHMS[self.algorithm] if self.algorithm else type(algorithm)
        if self.scales is not None:
            if not isinstance(model, ProductTarget):
                raise InputError("scales are for a product target. Remove them from [limit].")
            model = replace(model, scales=_scales_of(self.scales))
        settings = {key: value for key, value in self if key not in ("algorithm", "scales")}
        changes = {key: value for key, value in settings.items() if value is not None}
        if unknown := set(changes) - set(kind.model_fields):
            raise InputError(f"That sampler has no {unknown.pop()}. Remove it from [limit].")
        kept = {key: value for key, value in algorithm if key in kind.model_fields}
        return kind.model_validate(kept | changes).limit(model, seed)


class DiffusionTable(ClaimTable):
    """RWM's limit on the study's target, with other settings or with constant coefficients."""

    ell: Numbers | None = None
    start: Numbers | None = Field(None, validation_alias=START_KEYS)
    drift: float | None = None
    squared_diffusion: float | None = None

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> object:
        if not isinstance(algorithm, SamplerTable):
            raise InputError(_NEEDS_A_SAMPLER.format("rwm"))
        assert isinstance(model, Target)
        x0 = start_of(algorithm.start if self.start is None else self.start)
        if self.drift is None and self.squared_diffusion is None:
            return rwm_limit(
                model, x0=x0, ell=algorithm.ell if self.ell is None else self.ell, rng=seed
            )
        if self.drift is None or self.squared_diffusion is None or self.ell is not None:
            raise InputError("[limit] takes drift and squared_diffusion together, or else ell.")
        return rwm_limit(model, x0=x0, coefficients=(self.drift, self.squared_diffusion), rng=seed)
