"""Chains on a Hilbert target against their limit: modes, S, the path at points, and functionals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from compare.frame import Paths, Request
from compare.means import Expected
from compare.probes import Probe
from compare.sampler_frame import SamplerFrame
from discrete.metropolis import run_setup
from limitcore import Bridge, InputError, text
from limitcore.hilbert import Watched, series
from limitcore.hilbert.base import Point
from limitcore.step_size import ell_at
from limits.hilbert import HilbertLimit, Solution

MOST_MODES = 16
_SHOWN_SHAPES = 3
_SHAPE_POINTS = 256


class HilbertFrame(SamplerFrame):
    @staticmethod
    def accepts(request: Request) -> bool:
        return isinstance(request.claim, HilbertLimit)

    def __init__(self, request: Request) -> None:
        of, request = request.of, replace(request, of=None)
        super().__init__(request)
        target = self.claim.target
        if of not in (None, "path") or (of and not (self.chain and isinstance(target, Bridge))):
            raise InputError('of can only be "path" here, for runs of discrete.rwm on a Bridge.')
        self.shapes, self.label = of == "path", target.mode_name(0)
        self.modes = min(MOST_MODES, target.most_modes, *(run.values.shape[2] for run in self.runs))
        self.watched = self.chain.watched if self.chain else Watched()
        self.names = list(target.quantities(self.watched))
        if any(list(run.quantities or ()) != self.names for run in self.runs):
            raise InputError(
                "The runs of one ladder must have the same points and functionals, on a target "
                "with as many components as the limit's."
            )

    @cached_property
    def _solution(self) -> Solution:
        """One solution serves every check."""
        solution: Solution = self.claim.solution(self._needed_times, self.modes, self.watched)
        if self.chain and self.chain.x0 == "stationary":
            self.notes.append(self.chain.target.warm_up.note)  # type: ignore[union-attr]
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
        if clause := self._too_early:
            return replace(probe, allowance=np.inf, too_early=clause)
        if self.label in probe.name:
            return super()._with_patience(probe)
        first = self._solution.law(0, probe.time or 0.0)
        held = super()._with_patience(replace(probe, laws=[first] * len(self.runs)))
        return replace(held, laws=probe.laws)

    @cached_property
    def _too_early(self) -> str:
        """The limit leaves Ψ and a smooth start out of the acceptance ratio, as O(1/N) terms."""
        draws, run = self._solution.draws, self.runs[self.ladder.baseline]
        if not draws.resolved:
            self.notes.append(
                "The limit's solver did not settle as its modes and steps were refined, so no "
                "check can disagree."
            )
            return "the limit itself is not resolved that finely"
        if self.chain is None or run.size is None:
            return ""
        start, dim = self.chain.x0, int(run.size)
        terms = 2 * draws.steepness
        if isinstance(start, Point) and self.claim.x0 != "stationary":
            u = self.chain.target.on(dim).whitened(start)  # type: ignore[union-attr]
            terms += min(abs(float(u @ u) - dim * self.claim.s(0.0)), float(u @ u))
        onset = 2 * terms * max(float(ell_at(self.chain.ell, 0.0)) ** 2, 1.0)
        if dim >= onset:
            return ""
        return (
            f"below N = {text.amount(np.ceil(onset))}, Ψ and the start still sway each acceptance"
        )

    def paths(self) -> Paths:
        if not self.shapes:
            return super().paths()
        run, chain, bridge = self.runs[-1], self.chain, self.claim.target
        assert chain is not None
        assert isinstance(chain.target, Bridge)
        last, setup = run.times[-1:], replace(chain, watched=Watched())
        x = run_setup(setup, last, keep=chain.dim, replicas=_SHOWN_SHAPES, rng=run.seed).values[
            :, 0
        ]
        limit = self.claim.draw(
            last,
            lambda z: bridge.path(z, _SHAPE_POINTS)[:, 0],
            _SHAPE_POINTS,
            _SHOWN_SHAPES,
            _SHAPE_POINTS // 2 * bridge.components,
        )
        return Paths(
            f"paths{' of x[0]' * (bridge.components > 1)} at t = {last[0]:g}, N = {chain.dim}",
            "the bridge’s own time",
            series.midpoints(_SHAPE_POINTS),
            chain.target.path(x, _SHAPE_POINTS)[:, 0],
            limit.fine[:, 0],
            "value",
        )
