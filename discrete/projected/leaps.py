"""LPSA by leaps: all the steps between two projections are drawn at once.

Take y = x − x* in the eigenbasis of the Hessian H, with eigenvalues λ. The gradient at x* is g, and
its noise has the covariance LLᵀ. Clients each have their own eigenbasis. Over k steps with no
projection and the mean step size η,

    y ← y − k η F (λy + g) + √k η F (L z + w s L z′)

Here F is the mean of (1 − ηλ)ʲ over j < k, and z and z′ are standard normal. The term in z′ allows
for later steps weighing more or less than earlier ones: w² = (k² − 1)/12, and s is the slope of the
weights' logarithm, ηλ − α/n. The debiased variant adds a second such noise, and has η(1 + cλ) in
place of η, where c is its lookahead. ProxSkip has g − h in place of g. With an offset,
n stands for n + offset, here and below.

- Length. A leap ends early if kηλ would pass 0.1, or k would pass n/32. The wait for a projection
  has no memory, so that changes nothing. While ηλ > 0.01, a leap is one step. Where kηλ stays below
  0.01, z′ is left out. What all this neglects is about 10⁻⁵ of a mean or a variance.
- Projections come by thinning: the wait is drawn at the largest chance ahead, and accepted with the
  ratio of the true chance to that one.
- A late start. A stable run forgets. So it may start afresh at x*, at the last step from which the
  state there changes the error by under 10⁻⁵ of its scale. That uses a bound on how fast two copies
  with the same noise come together: the least eigenvalue of H + ρ(I − P)/2, with ρ projections in a
  unit of Σ η. The start x₀ must be forgotten too, and 20 projections expected. ProxSkip never
  starts late. Saves that lie closer together than this are on one path.
"""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import factorial, poch

from discrete.projected.itinerary import Itinerary
from limitcore.engine.compiler import kernel
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.inputs import Array

_SERIES_TERMS = 5


class Leaps:
    """A group of replicas. `observe` gives x − x*, then the steps of the last two projections."""

    def __init__(self, itinerary: Itinerary, start: Array, streams: Streams) -> None:
        """`start` is as `observe` gives it, for all replicas or for each."""
        from numba import typeof

        self._itinerary, self._streams = itinerary, streams
        model, schedule = itinerary.model, itinerary.schedule
        own = start if start.ndim == 1 else start[streams.first : streams.first + streams.count]
        y = _turned(own[..., :-2] * itinerary.problem.feasible.metric, model.axes) / model.weights
        control = [np.broadcast_to(model.gradient, y.shape)] if schedule.form.has_control else []
        self.arrays = [streams.pack(np.concatenate([y, own[..., -2:], *control], axis=-1))]
        # η, the debiased variant's η × lookahead, and p fall like these powers of n + offset.
        powers = tuple(schedule.alpha * each for each in (1, 2 - schedule.beta, schedule.beta))
        self._arguments = (
            streams.bits,
            *self.arrays,
            streams.one_block(5 * len(model.rates) + model.bends.shape[1] + 2),
            (model.rates, model.gradient, model.roots, model.bends, model.radius),
            model.down,
            model.up,
            (tuple(map(_series, powers)), powers),
            float(schedule.interval or 0),
        )
        shape = (model.roots.shape[1], len(model.rates), len(model.down), bool(model.bends.size))
        form = (schedule.form.looks_ahead, schedule.form.has_control, bool(schedule.interval))
        line = f"SIZE, DIM, RANK, BENT, DEBIASED, PROXSKIP, PERIODIC = {(*shape, *form)}\n"
        signature = tuple(map(typeof, (*self._arguments, np.empty((2, 9)))))
        self._kernel = kernel(
            "discrete.projected.leaps_kernel",
            "advance",
            signature,
            key=line,
            definitions=line.strip,
        )

    def advance(self, start: int, stop: int) -> None:
        self._kernel(*self._arguments, self._itinerary.stretches(start, stop))

    def observe(self) -> Array:
        axes = self._itinerary.model.axes
        state = self._streams.unpack(self.arrays[0][:, : len(axes) + 2])
        return np.hstack([_turned(state[:, :-2], axes.T), state[:, -2:]])


def _turned(rows: Array, axes: Array) -> Array:
    """rows @ axes.T. The rounding of BLAS, or of another layout, would depend on the group."""
    return np.einsum("...i,ji->...j", *map(np.ascontiguousarray, (rows, axes)))


def _series(power: float) -> tuple[float, ...]:
    """Of (1 + δ)^(−power), highest term first."""
    k = np.arange(_SERIES_TERMS)[::-1]
    return tuple(((-1.0) ** k * poch(power, k) / factorial(k)).tolist())


def leap_simulation(
    itinerary: Itinerary, start: Array, source: Source, cause: Callable[[], str]
) -> tuple[Simulation, Source]:
    """The engine counts leaps, which mean other steps in another itinerary. So each has streams
    and checkpoints of its own."""
    dim, steps = itinerary.problem.dim, np.array([itinerary.taken, *itinerary.stops], np.int64)
    simulation = Simulation(
        partial(Leaps, itinerary, start),
        width=dim + 2,
        state_size=3 * dim + 2,
        overflow=lambda leaps: f"by step {_step_after(itinerary, leaps):,}: {cause()}",
    )
    return simulation, replace(
        source, purpose=f"{source.purpose} leaps", rung=zlib.crc32(steps.tobytes())
    )


def _step_after(itinerary: Itinerary, leaps: int) -> int:
    first, length = itinerary.stretches(leaps - 1, leaps)[-1, :2]
    return int(first + length - 1)
