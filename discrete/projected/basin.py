"""Refuse approximate leaps unless the replicas are in the basin of x*, and will stay there.

Leaps expand the gradient about x*, so they would pull a replica out of any other well. Real steps
show where the replicas go at first, and Kramers' law estimates how many would leave later.

1. A survey samples f on the feasible set, along rays from x*: the axes, random directions, and the
   way from x₀. If f is convex along all of them, the run leaps at once. Otherwise the lowest saddle
   or ridge that leads out of the basin gives the barrier B.
2. A pilot takes the run's first real steps, with its own replicas and noise: 16, then 64, and so
   on. A descent from each replica must lead to x*, at the pilot's end and at any leapt save before
   it. Replicas that are outside get more steps for as long as they keep coming back.
3. Kramers' law estimates the later escapes, at the rate λ exp(−B/T) on the clock Σ η. Here λ is the
   largest curvature, and T is about ησ²/2 for the largest variance σ² of the noise. With
   constraints or a lookahead, T is at least what the replicas' spread shows. The pilot ends once
   under 0.01 of a replica is expected to escape by the last save, and none is near the basin's edge
   or on a plateau.

The pilot changes none of the run's numbers. Its steps × replicas × dimension may reach 4 × 10⁹, or
it may be as long as the run's own real steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from discrete.projected.batches import Method
from discrete.projected.journey import Journey
from discrete.projected.landscape import Landscape
from discrete.projected.route import Route
from limitcore import text
from limitcore.engine import LANES
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.projected import Objective
from limitcore.schedule import clock_between

_ESCAPES = 0.01
"""So many of all the replicas may be expected to leave the basin after the pilot."""
_PILOT_WORK = 4e9
"""The steps × replicas × numbers of state that a pilot may take: some seconds."""
_FIRST_PILOT, _GROWTH = 16, 4
_STILL_OUTSIDE = 0.9
"""If a longer pilot leaves this share of the strays outside, they are not on their way back."""
_LEAST_PULL = 0.1
"""A replica near the barrier's height needs this share of the pull that the expansion gives it."""
_PROBES = 1024
_STEPS = 'Use method = "steps", with sizes that steps can reach'


def require_one_basin(journey: Journey, route: Route, **where: Unpack[Execution]) -> None:
    """Raise an `InputError` if the route's leaps would lose replicas that belong elsewhere."""
    setup = journey.setup
    # Of the problems that can leap, all but a formula are convex.
    if route.itinerary is None or not isinstance(setup.problem, Objective):
        return
    landscape = Landscape(setup.problem, setup.schedule, setup.x0)
    with np.errstate(all="ignore"):
        if not landscape.is_convex:
            pilot = _Pilot(replace(journey, record=None), landscape, route.itinerary.stops)
            affordable = _PILOT_WORK / (max(journey.replicas, LANES) * setup.problem.dim)
            pilot.require_settled(max(int(affordable), route.steps, _FIRST_PILOT), **where)


@dataclass(frozen=True, eq=False)
class _Pilot:
    """It takes the run's first real steps, with the run's own replicas and noise."""

    journey: Journey
    landscape: Landscape
    stops: Sequence[int]
    """The steps that leaps are to reach."""

    def require_settled(self, longest: int, **where: Unpack[Execution]) -> None:
        """Take ever more steps, until the replicas are safely in the basin or plainly not."""
        lengths = self._lengths(longest)
        strays_before = np.inf
        for n in lengths:
            z = self._stepped(n, **where)
            stray = self.landscape.stray(z)
            if stray is None and (n == self.stops[-1] or self._will_stay(z, n)):
                return
            if stray is None:
                continue
            strays = float(np.count_nonzero(~self.landscape.in_sight(z)))
            if n == lengths[-1] or strays >= _STILL_OUTSIDE * strays_before:
                raise self._outside(stray, n)
            strays_before = strays
        raise InputError(
            f"Leaps cannot be taken: they hold only in the basin of {self._minimum}, and after "
            f"{text.size(longest)} steps a replica may still leave it, or not have come down into "
            f"it. Its barrier is about {self.landscape.barrier:.2g} high. {_STEPS}. Or start "
            "nearer x*, with a smaller eta0, a larger offset or a larger alpha."
        )

    def _lengths(self, longest: int) -> list[int]:
        """List the pilots' lengths, without those after which the noise is still too strong."""
        lengths = [min(_FIRST_PILOT, self.stops[-1])]
        while lengths[-1] < min(longest, self.stops[-1]):
            lengths.append(min(_GROWTH * lengths[-1], longest, self.stops[-1]))
        return [n for n in lengths if self._escapes(n, spread=0.0) <= _ESCAPES]

    def _stepped(self, n: int, **where: Unpack[Execution]) -> Array:
        """Give the replicas after n steps. Refuse strays at the stops on the way."""
        setup = self.journey.setup
        stops = [*(stop for stop in self.stops if stop < n), n]
        saved = self.journey.step(Method(setup.problem, setup.schedule, setup.x0), stops, **where)
        z = self.landscape.coordinates(saved[..., :-2])
        for i, stop in enumerate(stops):
            if stop in self.stops and (stray := self.landscape.stray(z[:, i])) is not None:
                raise self._outside(stray, stop)
        return z[:, -1]

    def _will_stay(self, z: Array, n: int) -> bool:
        """Say whether these replicas, which are in the basin at step n, will remain there."""
        landscape, setup = self.landscape, self.journey.setup
        spread = 0.0
        if setup.problem.feasible.binds or setup.schedule.form.looks_ahead:
            # Excursions from the feasible set and lookaheads add noise, which the spread shows.
            spread = float(np.linalg.eigvalsh(np.atleast_2d(np.cov(z.T, bias=True)))[-1])
        if self._escapes(n, spread) > _ESCAPES:
            return False
        # Kramers' law is for replicas at the bottom. Those still high up need room around them.
        climb = self._temperatures(np.array([n]), spread)[0] * np.log(len(z) / _ESCAPES)
        high = z[landscape.height(z) + climb > landscape.barrier]
        high = high[:: len(high) // _PROBES + 1]
        pulls = np.sum(landscape.gradient(high) * high, axis=1)
        if (pulls < _LEAST_PULL * np.sum(high * high, axis=1)).any():
            return False
        moves = np.sqrt(2 * climb) * np.eye(z.shape[1])
        return all(landscape.stray(high + move) is None for move in (*moves, *-moves))

    def _escapes(self, n: int, spread: float) -> float:
        """Estimate how many replicas cross the barrier B between step n and the last stop.

        On the clock Σ η, each does so at a rate of about λ exp(−B/T).
        """
        setup = self.journey.setup
        steps = np.geomspace(n, self.stops[-1], 256).round()
        times = clock_between(setup.schedule, steps[:-1], steps[1:])
        temperatures = np.maximum(self._temperatures(steps[:-1], spread), 1e-300)
        rates = setup.problem.minimum.curvatures[-1] * np.exp(
            -self.landscape.barrier / temperatures
        )
        return self.journey.replicas * float(times @ rates)

    def _temperatures(self, steps: Array, spread: float) -> Array:
        """Give T at these steps: about ησ²/2, or more if z has this variance at the first."""
        setup = self.journey.setup
        eta = setup.schedule.step_size(steps)
        # A long step overshoots, which widens the stationary law by the inverse of this.
        damping = np.maximum(1 - eta * setup.problem.minimum.curvatures[-1] / 2, 0.1)
        # An excursion has a length of about η^(1−β).
        power = min(1.0, 2 - 2 * setup.schedule.beta)
        measured = spread * (eta / eta[0]) ** power
        return np.maximum(eta * self.landscape.noise / (2 * damping), measured)

    @property
    def _minimum(self) -> str:
        return f"the minimum x* = {text.numbers(self.journey.setup.problem.minimum.point)}"

    def _outside(self, stray: Array, n: int) -> InputError:
        end = self.landscape.model(self.landscape.descended(stray[None])[0])
        return InputError(
            f"Leaps cannot be taken: they hold only in the basin of {self._minimum}, and after "
            f"{text.size(n)} real steps some replicas are outside it. From one of them, f falls "
            f"towards x = {text.numbers(end)}. {_STEPS}. Or start nearer x* with a smaller eta0 "
            "or a larger offset, or give `near` for the minimum that all the replicas reach."
        )
