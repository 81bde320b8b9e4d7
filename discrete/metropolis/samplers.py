"""The built-in samplers, such as the random walk (RWM), MALA, HMC and pCN."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from discrete.metropolis.recording import ChainSetup, SavedSteps
from discrete.metropolis.reduced.choice import Method
from discrete.metropolis.setup import LARGEST_DIMENSION, full_sampler, kept_coordinates, set_up
from limitcore import inputs
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, Progress
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.inputs import Seed
from limitcore.metropolis.chain import CrankNicolson
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.hilbert import FunctionSpace, Observables
from limitcore.metropolis.proposals import BARKER, RWM, langevin
from limitcore.metropolis.step_size import (
    StepLike,
)
from limitcore.metropolis.target import TargetLike
from limitcore.run import Run
from limitcore.starts import StartLike


def rwm(
    target: TargetLike | FunctionSpace,
    *,
    dim: int,
    x0: StartLike,
    save_at: ArrayLike,
    ell: StepLike | None = None,
    proposal_sd: float | None = None,
    keep: int | None = None,
    points: ArrayLike | None = None,
    functionals: Mapping[str, StateFunction] | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
    method: str = "auto",
    psi_modes: int | None = None,
) -> Run:
    """Run random-walk Metropolis (RWM) in N dimensions.

    It proposes y = x + √(2ℓ²/N) ξ, and accepts with probability min(1, π(y)/π(x)). ξ is N(0, I) for
    a product target, and N(0, C) for a target on a Hilbert space. Step k is time t = k/N, and on
    this clock the chain tends to a diffusion as N grows.

    Parameters
    ----------
    target
        π: a `ProductTarget`, a `HilbertTarget` or a `Bridge`, or the SciPy law of a coordinate.
    dim
        N, the number of coordinates or modes.
    x0
        The start. "stationary" draws it from π. For a product target it can also be a number for
        all coordinates, a law from which each is drawn, or a function of t that each reads at a
        uniform point of (0, 1). On a Hilbert space it can be "prior" for N(0, C), a law for each
        xⱼ/λⱼ, or a point: a list of modes or a function of j for a `HilbertTarget`, and "line" or
        a function of t for a `Bridge`.
    save_at
        The times t at which to save, increasing. Each save is the state after the nearest step, or
        after the first if that is the start and t > 0. The run's `times` are those steps' own.
    ell
        ℓ, as a number or as a schedule ℓ(t): a formula in t, a callable, or rows (t, ℓ). The
        classical convention's ℓ is √2 times this one.
    proposal_sd
        The proposal's standard deviation, in place of `ell`. Give exactly one of the two.
    keep
        How many of the first coordinates to save. By default 1, or 3 modes on a Hilbert space.
    points
        For a `Bridge`: times in (0, 1) at which to record the path, in the run's `quantities`.
    functionals
        For a `HilbertTarget` or a `Bridge`: further quantities to record, by name. Each is a
        formula or a callable. A bridge's formula is in x and t, and is integrated along the path.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    threads
        How many threads to use. By default, one for each core. The numbers do not depend on it.
    client
        A `dask.distributed.Client`, to run on its workers. The numbers do not depend on it.
    progress
        A function that is called now and then with the share of the work that is done.
    compiled
        False takes the same steps with the same noise in plain NumPy, which is slower.
    method
        "full" steps all N coordinates. "reduced" steps only the modes that Ψ reads and the length
        of the others, so a step's cost does not grow with N. That is exact in law for a Gaussian
        product and for a Ψ that is a formula, and "auto" then takes it. For a bridge or a callable
        Ψ it is approximate, and "auto" takes it only above N = 512. Printing the run says which.
    psi_modes
        For an approximate reduced chain: how many modes of each component Ψ keeps. By default
        enough for an error of about 1% of a standard deviation.

    Returns
    -------
    Run
        Its `values` are the kept coordinates, and its `acceptance` the acceptance rates.

    References
    ----------
    Roberts, Gelman and Gilks (1997), and Jourdain, Lelièvre and Miasojedow (2015), for product
    targets. Mattingly, Pillai and Stuart (2012), and Kuntz, Ottobre and Stuart (2019), for Hilbert
    spaces.

    Examples
    --------
    At the best ℓ, the acceptance rate is near 0.234.

    >>> import discrete
    >>> from limitcore import ProductTarget
    >>> target = ProductTarget("x**2/2")
    >>> run = discrete.rwm(
    ...     target, dim=100, x0="stationary", ell=1.68, save_at=[1], replicas=256, rng=0
    ... )
    >>> run.values.shape, run.acceptance.round(1)
    ((256, 1, 1), array([0.2]))
    """
    observables = Observables.of(points, functionals)
    setup = set_up(RWM, target, dim, x0, ell, proposal_sd, observables, Method(method, psi_modes))
    execution = Execution(threads=threads, client=client, progress=progress)
    return setup.run(save_at, keep=keep, replicas=replicas, rng=rng, compiled=compiled, **execution)


def mala(
    target: TargetLike,
    *,
    dim: int,
    x0: StartLike,
    save_at: ArrayLike,
    ell: StepLike | None = None,
    proposal_sd: float | None = None,
    keep: int | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
    scaling: str = "stationary",
) -> Run:
    """Run the Metropolis-adjusted Langevin algorithm (MALA) in N dimensions.

    It proposes y = x − δ V′(x) + √(2δ) ξ, with δ = ℓ²/N^(1/3) and ξ ~ N(0, I), and accepts by the
    Metropolis–Hastings rule. Step k is time t = k/N^(1/3), and on this clock a stationary chain
    tends to a diffusion as N grows. From a cold start, steps of that size can all be rejected. With
    `scaling="transient"`, δ = ℓ²/√N and t = k/√N, and the chain has a limit from any start.

    Parameters
    ----------
    target
        π: a `ProductTarget`, whose potential is V, or the SciPy law of a coordinate.
    dim
        N, the number of coordinates.
    x0
        The start. "stationary" draws it from π. It can also be a number, a law or a function of t,
        as for `rwm`.
    save_at
        The times t at which to save, increasing. Each save is the state after the nearest step, or
        after the first if that is the start and t > 0. The run's `times` are those steps' own.
    ell
        ℓ, as a number or as a schedule ℓ(t): a formula in t, a callable, or rows (t, ℓ). The
        classical convention's ℓ is √2 times this one.
    proposal_sd
        The proposal's standard deviation, in place of `ell`. Give exactly one of the two.
    keep
        How many of the first coordinates to save. By default 1.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    threads
        How many threads to use. By default, one for each core. The numbers do not depend on it.
    client
        A `dask.distributed.Client`, to run on its workers. The numbers do not depend on it.
    progress
        A function that is called now and then with the share of the work that is done.
    compiled
        False takes the same steps with the same noise in plain NumPy, which is slower.
    scaling
        "stationary" or "transient".

    Returns
    -------
    Run
        Its `values` are the kept coordinates, and its `acceptance` the acceptance rates.

    References
    ----------
    Roberts and Rosenthal (1998), and Christensen, Roberts and Rosenthal (2005).

    Examples
    --------
    At the best ℓ, the acceptance rate is near 0.574.

    >>> import discrete
    >>> from limitcore import ProductTarget
    >>> target = ProductTarget("x**2/2")
    >>> run = discrete.mala(
    ...     target, dim=125, x0="stationary", ell=1.17, save_at=[4], replicas=256, rng=0
    ... )
    >>> run.values.shape, run.acceptance.round(1)
    ((256, 1, 1), array([0.6]))
    """
    setup = set_up(langevin(scaling), target, dim, x0, ell, proposal_sd)
    execution = Execution(threads=threads, client=client, progress=progress)
    return setup.run(save_at, keep=keep, replicas=replicas, rng=rng, compiled=compiled, **execution)


def barker(
    target: TargetLike,
    *,
    dim: int,
    x0: StartLike,
    save_at: ArrayLike,
    ell: StepLike | None = None,
    proposal_sd: float | None = None,
    keep: int | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """Run Metropolis–Hastings with Barker's proposal in N dimensions.

    Each coordinate draws w ~ N(0, 2ℓ²/N^(1/3)). It moves by w with probability
    1/(1 + exp(V′(x) w)), and otherwise by −w. So the gradient picks a direction, but never the size
    of a move. Step k is time t = k/N^(1/3), and on this clock a stationary chain tends to a
    diffusion as N grows.

    Parameters
    ----------
    target
        π: a `ProductTarget`, whose potential is V, or the SciPy law of a coordinate.
    dim
        N, the number of coordinates.
    x0
        The start. "stationary" draws it from π. Only that start has a limit. The others are as
        for `rwm`.
    save_at
        The times t at which to save, increasing. Each save is the state after the nearest step, or
        after the first if that is the start and t > 0. The run's `times` are those steps' own.
    ell
        ℓ, as a number or as a schedule ℓ(t): a formula in t, a callable, or rows (t, ℓ). The
        classical convention's ℓ is √2 times this one.
    proposal_sd
        The proposal's standard deviation, in place of `ell`. Give exactly one of the two.
    keep
        How many of the first coordinates to save. By default 1.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    threads
        How many threads to use. By default, one for each core. The numbers do not depend on it.
    client
        A `dask.distributed.Client`, to run on its workers. The numbers do not depend on it.
    progress
        A function that is called now and then with the share of the work that is done.
    compiled
        False takes the same steps with the same noise in plain NumPy, which is slower.

    Returns
    -------
    Run
        Its `values` are the kept coordinates, and its `acceptance` the acceptance rates.

    References
    ----------
    Vogrinc, Livingstone and Zanella (2023).

    Examples
    --------
    At the limit's best ℓ, the acceptance rate falls to 0.574 only slowly as N grows.

    >>> import discrete
    >>> from limitcore import ProductTarget
    >>> target = ProductTarget("x**2/2")
    >>> run = discrete.barker(
    ...     target, dim=125, x0="stationary", ell=0.75, save_at=[4], replicas=256, rng=0
    ... )
    >>> run.values.shape, run.acceptance.round(1)
    ((256, 1, 1), array([0.7]))
    """
    setup = set_up(BARKER, target, dim, x0, ell, proposal_sd)
    execution = Execution(threads=threads, client=client, progress=progress)
    return setup.run(save_at, keep=keep, replicas=replicas, rng=rng, compiled=compiled, **execution)


def hmc(
    target: TargetLike,
    *,
    dim: int,
    x0: StartLike,
    save_at: ArrayLike,
    ell: float,
    length: float = 1.0,
    keep: int | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """Run Hamiltonian Monte Carlo (HMC) in N dimensions.

    A transition draws a momentum p ~ N(0, I), and takes leapfrog steps along dx = p dt,
    dp = −V′(x) dt for a time T. It accepts the end with probability min(1, exp(−ΔH)), where
    H = Σ V(xᵢ) + pᵢ²/2. The number of steps is the whole number nearest to T/(ℓ N^(−1/4)).

    Parameters
    ----------
    target
        π: a `ProductTarget`, whose potential is V, or the SciPy law of a coordinate.
    dim
        N, the number of coordinates.
    x0
        The start, as for `rwm`. Only "stationary" has a limit.
    save_at
        The numbers of transitions after which to save, increasing.
    ell
        ℓ, a number.
    length
        T.
    keep
        How many of the first coordinates to save. By default 1.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    threads
        How many threads to use. By default, one for each core. The numbers do not depend on it.
    client
        A `dask.distributed.Client`, to run on its workers. The numbers do not depend on it.
    progress
        A function that is called now and then with the share of the work that is done.
    compiled
        False takes the same steps with the same noise in plain NumPy, which is slower.

    Returns
    -------
    Run
        Its `values` are the kept coordinates, its `acceptance` the acceptance rates, and its
        `step_size` the leapfrog step.

    References
    ----------
    Beskos, Pillai, Roberts, Sanz-Serna and Stuart (2013).

    Examples
    --------
    Near the best ℓ, the acceptance rate is near 0.651.

    >>> import discrete
    >>> from limitcore import ProductTarget
    >>> target = ProductTarget("x**2/2")
    >>> run = discrete.hmc(
    ...     target, dim=256, x0="stationary", ell=2, length=1, save_at=[8], replicas=256, rng=0
    ... )
    >>> run.step_size, run.acceptance.round(1)
    (0.5, array([0.7]))
    """
    setup = set_up(Hamiltonian(length), target, dim, x0, ell)
    execution = Execution(threads=threads, client=client, progress=progress)
    return setup.run(save_at, keep=keep, replicas=replicas, rng=rng, compiled=compiled, **execution)


def pcn(
    target: FunctionSpace,
    *,
    step: float,
    dim: int,
    x0: StartLike,
    save_at: ArrayLike,
    keep: int | None = None,
    points: ArrayLike | None = None,
    functionals: Mapping[str, StateFunction] | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
    compiled: bool = True,
) -> Run:
    """Run the preconditioned Crank–Nicolson sampler (pCN) on dπ ∝ exp(−Ψ) dN(0, C).

    It proposes y = √(1 − s²) x + s ξ with ξ ~ N(0, C), and accepts with probability
    min(1, exp(Ψ(x) − Ψ(y))). The proposal leaves N(0, C) invariant, so s need not shrink as the
    number of modes grows.

    Parameters
    ----------
    target
        π: a `HilbertTarget` or a `Bridge`.
    step
        s, above 0 and at most 1.
    dim
        N, the number of modes.
    x0
        The start: "stationary", "prior", a law or a point, as for `rwm`.
    save_at
        The numbers of steps after which to save, increasing.
    keep
        How many of the first modes to save. By default 3.
    points
        For a `Bridge`: times in (0, 1) at which to record the path, in the run's `quantities`.
    functionals
        For a `HilbertTarget` or a `Bridge`: further quantities to record, by name. Each is a
        formula or a callable. A bridge's formula is in x and t, and is integrated along the path.
    replicas
        How many independent copies to run.
    rng
        A seed or a NumPy generator. The run records its seed, so that it can be repeated.
    threads
        How many threads to use. By default, one for each core. The numbers do not depend on it.
    client
        A `dask.distributed.Client`, to run on its workers. The numbers do not depend on it.
    progress
        A function that is called now and then with the share of the work that is done.
    compiled
        False takes the same steps with the same noise in plain NumPy, which is slower.

    Returns
    -------
    Run
        Its `values` are the kept modes, and its `acceptance` the acceptance rates.

    Examples
    --------
    With Ψ = 0 every proposal is accepted, in any dimension.

    >>> import discrete
    >>> from limitcore import HilbertTarget
    >>> target = HilbertTarget("j**-2")
    >>> run = discrete.pcn(target, step=0.5, dim=64, x0="prior", save_at=[10], replicas=64, rng=0)
    >>> run.values.shape, run.acceptance
    ((64, 1, 3), array([1.]))
    """
    inputs.instance("target", target, FunctionSpace, "a HilbertTarget or a Bridge")
    dim, seed = inputs.count("dim", dim, most=LARGEST_DIMENSION), inputs.seed(rng)
    if (size := inputs.positive("step", step)) > 1:
        raise InputError(f"step must be at most 1, which proposes from N(0, C), but is {size:g}.")
    steps = inputs.steps("save_at", save_at, first=0)
    observables, start = Observables.of(points, functionals), target.start(x0)
    kept = kept_coordinates(target, dim, start, keep)
    sampler = full_sampler(
        CrankNicolson(), target, lambda k: size + 0 * k, dim, start, kept, observables, compiled
    )
    execution = Execution(threads=threads, client=client, progress=progress)
    setup = ChainSetup(f"pCN with N = {dim}, step = {size:.4g}")
    source = Source(seed, "pcn", dim)
    saves = SavedSteps(steps)
    return sampler.run(setup, saves, source, replicas=replicas, step_size=size, **execution)
