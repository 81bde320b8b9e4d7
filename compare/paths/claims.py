"""Paths that are already on the limit's scale and clock: Metropolis chains, or a user's own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

import limits
from compare.pairing import (
    PATH_POINTS,
    SHOWN_PATHS,
    Frame,
    Request,
    describe,
    lag_partner,
    match_dimensions,
    refuse_repeats,
)
from compare.results import Paths
from compare.verdicts.comparison import Probe, along, directions, sought, vector_probes
from compare.verdicts.ladder import Ladder, to_zero
from discrete.metropolis.samplers import MetropolisSetup
from discrete.own import OwnSetup
from limitcore import inputs
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian, Simulated, SimulatedVector, VectorLaw, is_law, scalar_law
from limitcore.metropolis.hilbert import FunctionSpace, Observables
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.step_size import deviation, ell_at
from limitcore.run import SIZE_SYMBOLS, Run
from limitcore.starts import StartLaw
from limits.metropolis.sampler_limit import MetropolisLimit
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.solvers import SolverSetup

LEAST_CORRELATION = 0.13
"""That of an OU process after two relaxation times. Below it a lag shows no dynamics."""
_MOST_TIMES = 8
_DRIFT_Z = 4.5
_METROPOLIS_RATE = 0.5
_DIFFUSION_RATE = 0.25
"""Diffusion limits in a step size or a dimension come at a rate of ⅓ or more."""
_SMOOTHING = 0.3
"""Over the steps in a lag: the most by which interpolation moves a check, in the unit of W₁."""
_LIMIT_COPIES = 4
"""Transitions of the limit from each of the run's states, to keep the limit's own error small."""


class PathFrame(Frame):
    takes_a_start = False
    """Whether a claim that is no OU or reset process does."""

    @staticmethod
    def accepts(request: Request) -> bool:
        return isinstance(request.claim, OrnsteinUhlenbeck | PoissonReset) or is_law(request.claim)

    def __init__(self, request: Request) -> None:
        self.request, self.claim, self.notes = request, request.claim, []
        self.process = (
            self.claim if isinstance(self.claim, OrnsteinUhlenbeck | PoissonReset) else None
        )
        if len(request.runs) > 1 and any(run.size is None for run in request.runs):
            raise InputError("Each run of a ladder needs its size: Run(values, times, size=…).")
        own, toward = request.runs[0].setup, request.toward
        down = to_zero(toward, [run.size or 0 for run in request.runs])
        down = (own.over == "step size") if toward is None and isinstance(own, OwnSetup) else down
        self.runs = sorted(request.runs, key=lambda run: run.size or 0, reverse=down)
        last = self.runs[-1]
        self.own = last.setup if isinstance(last.setup, OwnSetup) else None
        self.chain = last.setup if isinstance(last.setup, MetropolisSetup) else None
        coordinate = self.chain is not None or isinstance(self.claim, MetropolisLimit)
        self.label = "Z" if coordinate else "X"
        self.dim: int = 1 if coordinate else last.values.shape[2]
        self.rate = _METROPOLIS_RATE if coordinate else Probe.expected_rate
        if self.own and self.own.over in ("dimension", "step size") and not coordinate:
            self.rate = _DIFFUSION_RATE
        self.setups = list(map(self._setup, self.runs))
        if setup := self.setups[-1]:
            self.rate = setup.proposal.expected_rate
        usual = (
            SIZE_SYMBOLS[self.own.over] if self.own else "N" if coordinate else "h" if down else "n"
        )
        parameter = "" if last.size is None else request.parameter or usual
        self.ladder = Ladder([run.size or 1 for run in self.runs], parameter, down)
        refuse_repeats(self.ladder.sizes)
        for run in self.runs:
            if run.times.shape != last.times.shape or not np.allclose(run.times, last.times):
                raise InputError("The runs of one ladder must be saved at the same times.")
            match_dimensions(self.dim, 1 if coordinate else run.values.shape[2])
        if self.process or isinstance(self.claim, VectorLaw):
            match_dimensions(self.claim.dim, self.dim)
        scalar = is_law(self.claim) and not isinstance(self.claim, VectorLaw)
        started = self.takes_a_start or self.process is not None
        request.refuse("of", *["direction"] * (not scalar), *["x0"] * (not started))
        if scalar:
            request.unit_direction(self.dim)
        self.start = self._find_start()
        if self.start and last.times[-1] <= self.start[0]:
            raise InputError("The runs hold only their start. Save them at a later time.")
        derived = isinstance(self.claim, MetropolisLimit)
        self.description = (
            f"{self.claim}." if derived else f"Your claim: the {describe(self.claim)}."
        )

    def _setup(self, run: Run) -> MetropolisSetup | None:
        """A user's own chain is taken to be the one that its claimed limit is for."""
        if isinstance(run.setup, MetropolisSetup):
            return run.setup
        if not isinstance(claim := self.claim, MetropolisLimit) or run.size is None:
            return None
        return MetropolisSetup(
            claim.dynamics.proposal, claim.target, claim.ell, max(round(run.size), 1), claim.x0
        )

    def _find_start(self) -> tuple[float, Any] | None:
        """The time and point from which every path starts. None means stationarity."""
        run = self.runs[-1]
        if self.request.x0 is not None:
            return 0.0, inputs.vector("x0", self.request.x0, self.dim)
        if self.own is not None:
            return None if self.own.x0 is None else (0.0, self.own.x0[: self.dim])
        if self.chain is not None:
            x0 = self.chain.x0
            if isinstance(x0, StartLaw) and self.process is not None:
                raise InputError(
                    "A claimed process needs a start at a point or in stationarity. From a law, "
                    "claim constant coefficients of the sampler's limit instead."
                )
            if isinstance(x0, StartLaw | str):
                return None
            return 0.0, x0.modes(1) if isinstance(x0, Point) else np.array([x0])
        if isinstance(run.setup, SolverSetup) and run.setup.x0.ndim == 1:
            return run.setup.t0, run.setup.x0
        first = run.values[:, 0, : self.dim]
        alike = run.replicas > 1 and len(run.times) > 1 and (first == first[0]).all()
        return (float(run.times[0]), first[0]) if alike else None

    def _law(self, t: float) -> Any:
        if isinstance(self.claim, MetropolisLimit):
            return self.claim.law(t)
        if self.process is None:
            return self.claim if isinstance(self.claim, VectorLaw) else scalar_law(self.claim)
        if self.start is None:
            return self.process.stationary
        return self.process.law(t - self.start[0], x0=self.start[1])

    @cached_property
    def checked(self) -> list[int]:
        """Which saves."""
        times = self.runs[-1].times
        # At a fixed start there is nothing to compare.
        indices = np.flatnonzero(times > (self.start[0] if self.start else -1))
        if len(indices) > _MOST_TIMES:
            indices = indices[
                np.linspace(len(indices) - 1, 0, _MOST_TIMES)[::-1].round().astype(int)
            ]
            self.notes.append(
                f"{_MOST_TIMES} evenly spaced saves of the {len(times)} were checked."
            )
        return list(map(int, indices))

    def probes(self) -> list[Probe]:
        found, accepted = [], self.runs[-1].acceptance
        if accepted is not None and self.runs[-1].times[-1] and not np.nansum(accepted):
            self.notes.append("No proposal was accepted on the last rung. Use smaller ones.")
        for i in self.checked:
            usual = [*map(self._with_patience, (*self._marginals(i), *self._increments(i)))]
            found += [self._between_steps(i, p) for p in usual + self._further(i, usual)]
        return self._if_not_stationary(found)

    def _if_not_stationary(self, probes: list[Probe]) -> list[Probe]:
        """A burn-in or a random start is taken for stationarity, which the run may contradict."""
        if not (own := self.own) or own.over == "steps":
            return probes
        random = self.start is None and not isinstance(self.claim, MetropolisLimit)
        if not ((own.burn_in or random) and self._still_drifts()):
            return probes
        remedy = "The start is random, so it was taken to be stationary. Give a burn_in, or claim "
        early: dict[str, Any] = {
            "allowance": np.inf,
            "too_early": "the last rung's law is still changing",
            "remedy": "Raise burn_in."
            if own.burn_in
            else remedy + "a JumpDiffusion and pass the start's law as x0.",
        }
        return [replace(p, **early) if own.burn_in or p.kind != "dynamics" else p for p in probes]

    def _still_drifts(self) -> bool:
        """Whether a coordinate's level or spread moves over the lag before the first save."""
        from scipy.stats import rankdata

        run = self.runs[-1]
        assert run.earlier is not None
        pooled = np.concatenate([run.earlier[:, 0], run.values[:, 0]])
        ranks = (rankdata(pooled, axis=0) - (len(pooled) + 1) / 2).reshape(2, run.replicas, -1)
        moves = np.diff(np.concatenate([ranks, np.abs(ranks)], axis=2), axis=0)[0]
        return bool(
            (np.abs(moves.mean(axis=0)) > _DRIFT_Z * moves.std(axis=0) / len(moves) ** 0.5).any()
        )

    def _when(self, t: float, since: float | None = None) -> str:
        if self.own and self.own.over == "steps":
            return "" if since is None else f" over a lag of {t - since:.2g}"
        return f" at t = {t:g}" if since is None else f" from t = {since:.4g} to {t:g}"

    def _between_steps(self, i: int, probe: Probe) -> Probe:
        """Joining steps by lines smooths the path, by an amount that jumps about with N."""
        if (setup := self.setups[-1]) is None or not (pair := self._earlier(self.runs[-1], i)):
            return probe
        run = self.runs[-1]
        earlier = () if run.earlier_times is None else run.earlier_times
        steps = np.concatenate([run.times, earlier]) * setup.steps_per_time
        if np.allclose(steps, np.rint(steps)):
            return probe
        clause = probe.too_early or "the saves fall between the chain's few steps"
        allowance = probe.allowance + _SMOOTHING / ((run.times[i] - pair[0]) * setup.steps_per_time)
        return replace(probe, allowance=allowance, too_early=clause)

    def _further(self, i: int, usual: Sequence[Probe]) -> list[Probe]:
        return []

    def _marginals(self, i: int) -> list[Probe]:
        t = float(self.runs[-1].times[i])
        values, law = [run.values[:, i, : self.dim] for run in self.runs], self._law(t)
        name = self.label + self._when(t)
        details: dict[str, Any] = {"time": t, "expected_rate": self.rate}
        if isinstance(law, VectorLaw):
            return vector_probes(name, values, law, None, **details)
        direction = self.request.unit_direction(self.dim)
        return [along(name, values, [law] * len(values), direction, None, **details)]

    def _earlier(self, run: Run, i: int) -> tuple[float, Array] | None:
        if run.earlier is not None and run.earlier_times is not None:
            found = float(run.earlier_times[i]), run.earlier[:, i, : self.dim]
            return found if found[0] < run.times[i] else None
        j = self._partner(run, i)
        return None if j is None else (float(run.times[j]), run.values[:, j, : self.dim])

    def _partner(self, run: Run, i: int) -> int | None:
        """The earlier save from which to check the dynamics."""
        wanted = 0.5 * min(self.process.relaxation_time, run.times[-1] * 2) if self.process else 0.5
        return lag_partner(run.times[i] - run.times[:i], wanted)

    def _increments(self, i: int) -> list[Probe]:
        earlier = [pair for run in self.runs if (pair := self._earlier(run, i))]
        if len(earlier) < len(self.runs) or is_law(self.claim):
            return []
        t = float(self.runs[-1].times[i])
        values = [
            run.values[:, i, : self.dim] - x for run, (_, x) in zip(self.runs, earlier, strict=True)
        ]
        name = f"increment of {self.label}{self._when(t, earlier[-1][0])}"
        details: dict[str, Any] = {"kind": "dynamics", "time": t, "expected_rate": self.rate}
        if self.process is None:
            laws = [self.claim.increment(s, t) for s, _ in earlier]
            return [along(name, values, laws, np.ones(1), None, **details)]
        # The limit moves on from the run's own states, so this holds whatever their law is.
        moves = []
        for rung, (s, x) in enumerate(earlier):
            copies = np.tile(x, (_LIMIT_COPIES, 1))
            source = Source(self.runs[rung].seed or 0, f"limit increments {i}", rung)
            moves.append(self.process.after(copies, t - s, source) - copies)
        details["blind"] = self._blind(t - s, copies, copies + moves[-1])
        # A reset process's increment has an atom, where a near miss is a full gap in KS.
        details["use_ks"] = not isinstance(self.process, PoissonReset)
        named = directions(SimulatedVector(moves[-1]), mixes=False)
        return [
            along(name + words, values, [Simulated(move @ d) for move in moves], d, None, **details)
            for words, d in named.items()
        ] + self._innovations(i, earlier, details)

    def _innovations(
        self, i: int, earlier: list[tuple[float, Array]], details: dict[str, Any]
    ) -> list[Probe]:
        """X_t less its mean given X_s. Increments alone cannot tell a rotation from its reverse."""
        ou, t = self.process, details["time"]
        if not isinstance(ou, OrnsteinUhlenbeck) or ou.dim == 1:
            return []
        pairs = zip(self.runs, earlier, strict=True)
        values = [run.values[:, i] - ou.expected(x, t - s) for run, (s, x) in pairs]
        laws = [Gaussian(0 * ou.mean, ou.law(t - s, x0=ou.mean).cov()) for s, _ in earlier]
        name = f"innovation of {self.label}{self._when(t, earlier[-1][0])}"
        return [
            along(name + words, values, [law.project(d) for law in laws], d, None, **details)
            for words, d in directions(laws[-1], mixes=False).items()
        ] + sought(name, values, laws, **details)

    def _blind(self, lag: float, before: Array, after: Array) -> str:
        """Once the limit has forgotten its state, any faster process has the same increments."""
        if self.chain is not None or self.runs[-1].earlier is None:
            return ""  # The lag was not the user's choice.
        sides = [x[:, np.ptp(x, axis=0) > 0] for x in (before, after)]
        if not all(x.size for x in sides):
            return ""
        first, second = ((x - x.mean(axis=0)) / x.std(axis=0) for x in sides)
        if (memory := np.abs(first.T @ second).max() / len(first)) >= LEAST_CORRELATION:
            return ""
        shorter = 0.5 * self.process.relaxation_time if self.process else lag / 10
        return (
            f"Over a lag of {lag:.2g} the limit keeps a correlation of only {memory:.2f}, so any "
            f"faster process would agree too. Use a shorter one, such as lag={shorter:.1g}."
        )

    def _with_patience(self, probe: Probe) -> Probe:
        """A chain that has hardly moved is not yet diffusing, and its distance need not fall."""
        rung = self.ladder.baseline
        if (setup := self.setups[rung]) is None:
            return probe
        ell = np.max(ell_at(setup.ell, np.linspace(0, probe.time or 0, 9)))
        width, spread = (
            deviation(ell, setup.dim, setup.proposal.power),
            np.sqrt(probe.laws[rung].var()),
        )
        if isinstance(setup.target, FunctionSpace):
            width *= setup.target.deviations(1)[0]
        if 0 < spread < width:
            clause = f"at N = {setup.dim} one proposal is still wider than the limit's whole law"
            ripe = setup.dim * min(width / spread, 1e20) ** (2 / setup.proposal.power)
            return replace(probe, allowance=1 + width / spread, too_early=clause, ripe_at=ripe)
        return probe

    def paths(self) -> Paths:
        run, chain = self.runs[-1], self.chain
        times, values = run.times, run.values[:SHOWN_PATHS, :, : self.dim]
        if self.own is not None:
            times, values = self.own.trace(run)
            values = values[..., : self.dim]
        if chain is not None:
            clock = chain.steps_per_time
            times = (
                np.unique(np.linspace(0, np.ceil(times[-1] * clock), PATH_POINTS).round()) / clock
            )
            setup = replace(chain, observables=Observables())
            values = setup.run(times, keep=1, replicas=SHOWN_PATHS, rng=run.seed).values
        law = self._shown_law(float(run.times[-1])) if self.dim > 1 else None
        words, direction = ", one coordinate" * (self.label == "Z"), np.ones(1)
        if isinstance(law, VectorLaw):
            words, direction = next(iter(directions(law).items()), ("[0]", np.eye(self.dim)[0]))
        elif law is not None:
            words, direction = " along the claim’s direction", self.request.unit_direction(self.dim)
        limit = self._limit_paths(times)
        limit = None if limit is None else limit @ direction
        axis = (
            f"t = k/N{'^(1/3)' * (chain.proposal.power != 1)}, with N = {chain.dim}"
            if chain
            else "t"
        )
        return Paths(self.label + words, axis, times, values @ direction, limit, "value")

    def _shown_law(self, t: float) -> Any:
        """The paths are shown along its leading axis."""
        return self._law(t)

    def _limit_paths(self, times: Array) -> Array | None:
        if isinstance(self.claim, MetropolisLimit):
            return self.claim.sample_paths(times, replicas=SHOWN_PATHS)[..., None]
        if self.process is None:
            return None
        t0, x0 = self.start or (times[0], "stationary")
        options: dict[str, Any] = {"replicas": SHOWN_PATHS, "rng": (self.runs[-1].seed or 0) + 1}
        return limits.solve(self.process, x0=x0, save_at=times, t0=t0, **options).values
