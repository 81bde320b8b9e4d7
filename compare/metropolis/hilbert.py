"""Chains on a Hilbert target against their limit: modes, S, the path at points, and functionals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from compare.distances.means import Expected
from compare.metropolis.product import SamplerFrame
from compare.pairing import Paths, Request
from compare.verdicts.comparison import Probe
from limitcore import text
from limitcore.curves import midpoints
from limitcore.errors import InputError
from limitcore.metropolis.hilbert import Bridge, FunctionSpace, Observables
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.step_size import ell_at
from limits.metropolis.galerkin import UNRESOLVED
from limits.metropolis.hilbert import HilbertLimit, Solution

MOST_MODES = 16
_SHOWN_SHAPES = 3
_SHAPE_POINTS = 256


class HilbertFrame(SamplerFrame):
    @staticmethod
    def accepts(request: Request) -> bool:
        return isinstance(request.claim, HilbertLimit)

    def __init__(self, request: Request) -> None:
        of = request.of
        super().__init__(replace(request, of=None, direction=None if of else request.direction))
        target = self.claim.target
        if of not in (None, "path") or (of and not (self.chain and isinstance(target, Bridge))):
            raise InputError('of can only be "path" here, for runs of discrete.rwm on a Bridge.')
        axes = np.eye(target.components)
        self.across = request.unit_direction(len(axes), axes[0]) if of else None
        self.label = target.mode_name(0)
        self.modes = min(MOST_MODES, target.most_modes, *(run.values.shape[2] for run in self.runs))
        self.observables = self.chain.observables if self.chain else Observables()
        self.names = list(target.quantities(self.observables))
        if any(list(run.quantities or ()) != self.names for run in self.runs):
            raise InputError(
                "The runs of one ladder must have the same points and functionals, on a target "
                "with as many components as the limit's."
            )

    @cached_property
    def _solution(self) -> Solution:
        """One solution serves every check."""
        solution: Solution = self.claim.solution(self._needed_times, self.modes, self.observables)
        if self.chain and self.chain.x0 == "stationary":
            self.notes.append(self.chain.target.warm_up.note)  # type: ignore[union-attr]
        if not solution.draws.resolved:
            self.notes.append(f"{UNRESOLVED} No check can disagree.")
        return solution

    def _marginals(self, i: int) -> list[Probe]:
        t, solution = float(self.runs[-1].times[i]), self._solution
        named = [
            (self.claim.target.mode_name(j), j, [run.values[:, i, j] for run in self.runs])
            for j in range(self.modes)
        ] + [
            (name, k, [(run.quantities or {})[name][:, i] for run in self.runs])
            for k, name in enumerate(self.names, solution.modes)
        ]
        return [
            Probe(
                f"{name} at t = {t:g}", x, [solution.law(k, t)] * len(x), "marginal", t, self.rate
            )
            for name, k, x in named
        ]

    def _further(self, i: int, usual: Sequence[Probe]) -> list[Probe]:
        return super()._further(i, usual) + self._held_back(self._mean_of_s(i), usual)

    def _mean_of_s(self, i: int) -> list[Probe]:
        if not self.diagnostics:
            return []
        s = self.claim.s(float(self.runs[-1].times[i]))
        terms = [d.s[:, i] for d in self.diagnostics if d.s is not None]
        return [
            self._number(
                "mean of S", i, terms, Expected(s, s), "mean", lambda t: self.claim.flow(t)[0]
            )
        ]

    def _independence(self, i: int) -> list[Probe]:
        return []  # Ψ couples the modes.

    def _with_patience(self, probe: Probe) -> Probe:
        if not self._solution.draws.resolved:
            clause = "the limit's own solution is not that precise"
            return replace(probe, allowance=np.inf, too_early=clause)
        if self._onset > self.ladder.sizes[self.ladder.baseline]:
            size = text.amount(np.ceil(self._onset))
            clause = f"below N = {size}, Ψ and the start still sway each acceptance"
            return replace(probe, allowance=np.inf, too_early=clause, ripe_at=self._onset)
        if probe.kind == "dynamics":
            return super()._with_patience(probe)
        first = self._solution.law(0, probe.time or 0.0)  # All modes move when the first does.
        held = super()._with_patience(replace(probe, laws=[first] * len(self.runs)))
        return replace(held, laws=probe.laws)

    @cached_property
    def _onset(self) -> float:
        """The limit leaves Ψ and a smooth start out of the acceptance ratio, as O(1/N) terms."""
        setup = self.setups[self.ladder.baseline]
        if setup is None or not isinstance(setup.target, FunctionSpace):
            return 0.0
        terms = 2 * self._solution.draws.steepness
        if isinstance(setup.x0, Point) and self.claim.x0 != "stationary":
            square = float(np.sum(setup.target.on(setup.dim).whitened(setup.x0) ** 2))
            terms += min(abs(square - setup.dim * self.claim.s(0.0)), square)
        return 2 * terms * max(float(ell_at(setup.ell, 0.0)) ** 2, 1.0)

    def paths(self) -> Paths:
        if self.across is None:
            return super().paths()
        run, chain, bridge, across = self.runs[-1], self.chain, self.claim.target, self.across
        assert chain is not None
        assert isinstance(chain.target, Bridge)
        last, setup = run.times[-1:], replace(chain, observables=Observables())
        x = setup.run(last, keep=chain.dim, replicas=_SHOWN_SHAPES, rng=run.seed).values
        limit = self.claim.draw(
            last,
            lambda z: across @ bridge.path(z, _SHAPE_POINTS),
            _SHAPE_POINTS,
            _SHOWN_SHAPES,
            _SHAPE_POINTS // 2 * bridge.components,
        )
        words = f" along {text.numbers(across)}" * (bridge.components > 1)
        return Paths(
            f"paths{words} at t = {last[0]:g}, N = {chain.dim}",
            "the bridge’s own time",
            midpoints(_SHAPE_POINTS),
            across @ chain.target.path(x[:, 0], _SHAPE_POINTS),
            limit.fine[:, 0],
            "value",
        )
