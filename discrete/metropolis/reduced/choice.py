"""Whether a chain is reduced, and how many modes Ψ then keeps."""

from dataclasses import dataclass

import numpy as np

from discrete.metropolis.reduced.chain import FEWEST_IN_THE_TAIL
from limitcore import inputs, text
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.memos import kept_for_a_while
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.hilbert.base import Point, Start
from limitcore.metropolis.proposals import RWM, Proposal, Target

METHODS = ("auto", "full", "reduced")
LARGEST_FULL = 512
"""Up to this N, "auto" makes no approximation."""
_LEAST_GAIN = 8
"""Nor does it, unless N is at least this many times the modes that Ψ would keep."""
_MOST_PSI_MODES = 1024
TAIL_WORK = 8
"""A step of the tail costs about as much as one of this many coordinates."""
_PILOT_CHAINS, _PILOT_MODES = 192, 128
_PILOT_TIMES = (0.25, 1, 4)
_TRIED_MODES = 2**10, 2**13


@dataclass(frozen=True)
class Method:
    """What a user asks for."""

    name: str = "auto"
    psi_modes: int | None = None

    def __post_init__(self) -> None:
        inputs.one_of("method", self.name, METHODS)
        if self.psi_modes is None:
            return
        modes = inputs.count("psi_modes", self.psi_modes, most=_MOST_PSI_MODES)
        object.__setattr__(self, "psi_modes", modes)
        if self.name == "full":
            raise InputError('With method = "full", Ψ reads every mode. Leave psi_modes out.')


FULL = Method("full")


@dataclass(frozen=True)
class Reduction:
    """How a chain is reduced."""

    modes: int
    """K, the modes of each component that Ψ reads."""
    components: int
    exact: bool

    @property
    def active(self) -> int:
        return self.modes * self.components

    def __str__(self) -> str:
        if self.exact:
            return "the reduced chain, which is exact in law"
        return f"the reduced chain, which is approximate: Ψ keeps {self.modes} modes"


def choose(
    method: Method, proposal: Proposal, target: Target, x0: object, dim: int
) -> Reduction | None:
    """Give None for the full chain."""
    if method == FULL:
        return None
    reduction = _exact(proposal, target)
    may_be_approximate = reduction is None and isinstance(target, FunctionSpace)
    if method.psi_modes and not may_be_approximate:
        raise InputError(
            "psi_modes is for a Bridge, or a HilbertTarget whose psi is a callable. Leave it out."
        )
    is_asked = method.name == "reduced"
    if may_be_approximate and (is_asked or dim > LARGEST_FULL):
        assert isinstance(target, FunctionSpace)
        modes = method.psi_modes or _enough_modes(target, target.start(x0), _tried(target, dim))
        reduction = Reduction(modes or -(-dim // target.components), target.components, exact=False)
        if not is_asked and dim < _LEAST_GAIN * reduction.active:
            return None
    if reduction and dim >= reduction.active + FEWEST_IN_THE_TAIL:
        return reduction
    if is_asked:
        raise InputError(f'{_why_not(reduction, dim)} Give method = "auto" or "full".')
    return None


def _exact(proposal: Proposal, target: Target) -> Reduction | None:
    if isinstance(target, FunctionSpace):
        reach = target.reach
    else:
        reach = 0 if target.is_gaussian and target.derivatives(np.zeros(1))[1][0] > 0 else None
    return Reduction(reach, 1, exact=True) if proposal is RWM and reach is not None else None


def _why_not(reduction: Reduction | None, dim: int) -> str:
    if reduction is None:
        return (
            "The reduced chain is for the random walk on a HilbertTarget, a Bridge, or a product "
            "whose potential is a quadratic formula with no edges and no scales."
        )
    return (
        f"Ψ needs {text.size(reduction.active)} of the N = {text.size(dim)} modes, and the reduced "
        f"chain needs at least {FEWEST_IN_THE_TAIL} others."
    )


def _tried(target: FunctionSpace, dim: int) -> int:
    """Give the number of modes on which Ψ is tried, to see how many it needs."""
    fewest, most = _TRIED_MODES
    return min(max(dim, fewest), most, target.most_modes)


@kept_for_a_while
def _enough_modes(target: FunctionSpace, x0: Start, dim: int) -> int | None:
    """Beyond the pilot's modes, a state is the start's point plus noise as rough as its own."""
    visited = _visited(target, x0)
    known = visited.shape[2]
    roughness = max(float(np.sqrt(np.mean(visited[..., known // 2 :] ** 2))), 1.0)
    u = roughness * np.random.default_rng(0).normal(size=(*visited.shape[:2], dim))
    space = target.on(dim)
    if isinstance(x0, Point):
        u += space.whitened(x0)
    u[..., :known] = visited
    with np.errstate(all="ignore"):
        return target.enough_modes(u * space.deviations)


@kept_for_a_while
def _visited(target: FunctionSpace, x0: Start) -> Array:
    """Run a few full chains on the first modes, and give their u as (chains, times, modes)."""
    dim = min(_PILOT_MODES * target.components, target.most_modes)
    streams = Streams(Source(0, "pilot"), 0, _PILOT_CHAINS)
    chain = target.chains(RWM, x0, dim, compiled=True)(streams)
    states = []
    for duration in np.diff(_PILOT_TIMES, prepend=0):
        with np.errstate(all="ignore"):
            chain.advance(np.full(round(duration * dim), RWM.size(1.0, dim)))
        states.append(chain.state().copy())
    return np.stack(states, axis=1)
