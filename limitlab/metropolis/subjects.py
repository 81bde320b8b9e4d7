"""The samplers, as `verify` takes them."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache

from numpy.typing import ArrayLike

from compare.metropolis.hilbert import MOST_MODES
from compare.search.experiment import FIRST_SIZES, Experiment, Order
from compare.search.landing import Clock
from discrete.metropolis.reduced.chain import FEWEST_IN_THE_TAIL
from discrete.metropolis.reduced.choice import Method
from discrete.metropolis.setup import LARGEST_DIMENSION, MetropolisSetup, set_up
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.formulas.formula import StateFunction
from limitcore.metropolis import proposals
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.hilbert import FunctionSpace, Observables
from limitcore.metropolis.proposals import Proposal, Target
from limitcore.metropolis.step_size import StepLike
from limitcore.metropolis.target import TargetLike
from limitcore.run import Run
from limitcore.starts import StartLike
from limitlab.subject import Subject
from limits.metropolis.samplers import limit_of

TIMES = (1.0,)
"""When a sampler is compared with its limit, by default."""


def chains(
    proposal: Proposal,
    target: Target,
    *,
    ell: StepLike,
    x0: object,
    times: ArrayLike | None,
    observables: Observables | None = None,
    modes: int | None = None,
    method: Method | None = None,
) -> Experiment:
    """Any proposal's chains, over the dimension N."""
    saves = proposal.checked_times(TIMES if times is None else times)
    first = int(FIRST_SIZES["dimension"])
    keep = None
    largest = LARGEST_DIMENSION
    if isinstance(target, FunctionSpace):
        keep = inputs.count("modes", modes or FunctionSpace.default_keep, most=MOST_MODES)
        first = max(first, 2 ** math.ceil(math.log2(keep)))
        largest = min(largest, target.most_modes)

    start = target.start(x0)

    @cache
    def chain(dim: int) -> MetropolisSetup:
        return set_up(proposal, target, dim, start, ell, None, observables, method)

    if method and method.name == "reduced" and (reduction := chain(largest).reduction):
        first = max(first, 2 ** math.ceil(math.log2(reduction.active + FEWEST_IN_THE_TAIL)))

    def run(order: Order, seed: int, where: Execution) -> list[Run]:
        setup = chain(int(order.size))
        return [setup.run(saves, keep=keep, replicas=order.replicas, rng=seed, **where)]

    def work(dim: float) -> float:
        return chain(int(dim)).work(saves[-1]) if dim <= largest else math.inf

    clock = None
    if not (isinstance(start, str) and start == "stationary"):
        clock = Clock(saves.tolist(), step=lambda dim: 1 / proposal.steps_per_time(dim))
    return Experiment(over="dimension", run=run, work=work, first_size=first, clock=clock)


@dataclass(frozen=True, eq=False)
class _Sampler(Subject):
    target: TargetLike | FunctionSpace
    _: KW_ONLY
    ell: StepLike
    x0: StartLike = "stationary"

    @property
    def _proposal(self) -> Proposal:
        raise NotImplementedError

    def _limit(self, times: ArrayLike | None, seed: int) -> object:
        target = self._proposal.checked_target(self.target)
        return limit_of(self._proposal, target, ell=self.ell, x0=self.x0, rng=seed)

    def _experiment(self, times: ArrayLike | None) -> Experiment:
        target = self._proposal.checked_target(self.target)
        return chains(self._proposal, target, ell=self.ell, x0=self.x0, times=times)


@dataclass(frozen=True, eq=False, kw_only=True)
class RWM(_Sampler):
    """Random-walk Metropolis, for `verify`. Its size is the dimension N, and step k is time k/N.

    Parameters
    ----------
    target : ProductTarget, HilbertTarget, Bridge or law
        What to sample. A SciPy law is that of each coordinate.
    ell : float or schedule
        ℓ. A proposal has the variance 2ℓ²/N in each coordinate.
    x0 : start
        "stationary", a number, a law, or any other start of `discrete.rwm`.
    modes : int, optional
        On a Hilbert space: how many modes to compare. By default 3.
    points : array_like, optional
        For a `Bridge`: the times in (0, 1) at which to compare the path.
    functionals : dict, optional
        On a Hilbert space: further quantities to compare, by name.
    method, psi_modes
        As for `discrete.rwm`. With "auto", large dimensions run as the reduced chain.

    Examples
    --------
    >>> import limitlab as ll
    >>> ll.verify(ll.RWM(ll.ProductTarget("x**2/2"), ell=1, x0=2.0), times=[1], rng=0).verdict
    'agrees'
    """

    modes: int | None = None
    points: ArrayLike | None = None
    functionals: Mapping[str, StateFunction] | None = None
    method: str = "auto"
    psi_modes: int | None = None

    @property
    def _proposal(self) -> Proposal:
        return proposals.RWM

    def _experiment(self, times: ArrayLike | None) -> Experiment:
        return chains(
            self._proposal,
            self._proposal.checked_target(self.target),
            ell=self.ell,
            x0=self.x0,
            times=times,
            observables=Observables.of(self.points, self.functionals),
            modes=self.modes,
            method=Method(self.method, self.psi_modes),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class MALA(_Sampler):
    """The Metropolis-adjusted Langevin algorithm, for `verify`. Its size is the dimension N.

    Parameters
    ----------
    target : ProductTarget or law
        What to sample. A SciPy law is that of each coordinate.
    ell : float or schedule
        ℓ. The step is δ = ℓ²/N^(1/3), or ℓ²/√N under the transient scaling.
    x0 : start
        "stationary", or under the transient scaling any start of `discrete.mala`.
    scaling : {"stationary", "transient"}
        As for `discrete.mala`.

    Examples
    --------
    >>> import limitlab as ll
    >>> ll.MALA(ll.ProductTarget("x**2/2"), ell=1, x0=2.0, scaling="transient").x0
    2.0
    """

    scaling: str = "stationary"

    @property
    def _proposal(self) -> Proposal:
        return proposals.langevin(self.scaling)


@dataclass(frozen=True, eq=False, kw_only=True)
class Barker(_Sampler):
    """Metropolis–Hastings with Barker's proposal, for `verify`. Its size is the dimension N.

    Parameters
    ----------
    target : ProductTarget or law
        What to sample. A SciPy law is that of each coordinate.
    ell : float or schedule
        ℓ. A move has the variance 2ℓ²/N^(1/3) in each coordinate.
    x0 : start
        Only "stationary" has a derived limit.

    Examples
    --------
    >>> import limitlab as ll
    >>> ll.Barker(ll.ProductTarget("x**2/2"), ell=0.75).x0
    'stationary'
    """

    @property
    def _proposal(self) -> Proposal:
        return proposals.BARKER


@dataclass(frozen=True, eq=False, kw_only=True)
class HMC(_Sampler):
    """Hamiltonian Monte Carlo, for `verify`. Its size is the dimension N, and time counts moves.

    Parameters
    ----------
    target : ProductTarget or law
        What to sample. A SciPy law is that of each coordinate.
    ell : float
        ℓ. A leapfrog step is about ℓ N^(−1/4).
    x0 : start
        Only "stationary" has a derived limit.
    length : float
        The time for which each trajectory runs.

    Examples
    --------
    >>> import limitlab as ll
    >>> ll.HMC(ll.ProductTarget("x**2/2"), ell=2).length
    1.0
    """

    length: float = 1.0

    @property
    def _proposal(self) -> Proposal:
        return Hamiltonian(self.length)
