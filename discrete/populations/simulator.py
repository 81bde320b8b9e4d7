"""Run a population at one size, or over a ladder of sizes."""

import numpy as np
from numpy.typing import ArrayLike

from discrete.populations.setup import PopulationSetup
from limitcore import inputs
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, Progress, stages
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.populations.model import Population
from limitcore.run import Run

_LARGEST_COUNT = 2.0**52
"""A float holds every whole number up to twice this."""


def population(
    model: Population,
    *,
    size: ArrayLike,
    save_at: ArrayLike | None = None,
    burn_in: float | None = None,
    replicas: int = inputs.DEFAULT_REPLICAS,
    rng: Seed = None,
    threads: int | None = None,
    client: Client | None = None,
    progress: Progress | None = None,
) -> Run | list[Run]:
    """Run many independent copies of a population exactly, one transition after another.

    The runs hold the shares, and `compare.check` rescales them. Earlier states are kept too, for
    the checks of the dynamics. One compilation serves every size.

    Parameters
    ----------
    model : Population
        The transitions, their rates and the start.
    size : int or list of int
        N, or a ladder of such sizes. For a run from x0, N times each share must be whole.
    save_at : array_like, optional
        Start at x0, and save at these times. Without them the run is stationary: it starts at the
        counts nearest the stable fixed point, and is saved once it has forgotten that start.
    burn_in : float, optional
        Start at x0 instead, and take this time to reach stationarity. That needs no fixed point.
    replicas : int
        How many copies to run.
    rng : int or numpy.random.Generator, optional
        A seed or a generator.
    threads : int, optional
        By default one for each core.
    client : distributed.Client, optional
        Run on its workers. Like `threads`, it does not change the numbers.
    progress : callable, optional
        It is called now and then with the share of the work that is done.

    Returns
    -------
    Run or list of Run
        One run, or for a list of sizes one for each, from the smallest to the largest.

    Raises
    ------
    InputError
        If a replica meets a rate that is negative or undefined, or one that would make a count
        negative. The message names the transition. An explosion raises a `DivergenceError`.

    Examples
    --------
    >>> import discrete
    >>> from limitcore import Population
    >>> sir = Population(
    ...     x0={"S": 0.9, "I": 0.1},
    ...     transitions=[({"S": -1, "I": 1}, "2 * S * I"), ({"I": -1}, "I")],
    ... )
    >>> run = discrete.population(sir, size=1000, save_at=[1, 2], rng=0)
    >>> run.values.shape, run.values[:, -1].mean(axis=0).round(2)
    ((32768, 2, 2), array([0.46, 0.2 ]))
    """
    inputs.instance("model", model, Population, "a Population")
    times, wait = checked_times(save_at, burn_in, "save_at")
    count, seed = inputs.count("replicas", replicas), inputs.seed(rng)
    setups = [PopulationSetup.of(model, each, times, wait) for each in checked_sizes(model, size)]
    reports = stages(progress, [setup.size for setup in setups])
    runs = [
        setup.run(count, seed, Execution(threads=threads, client=client, progress=report))
        for setup, report in zip(setups, reports, strict=True)
    ]
    return runs if np.ndim(size) else runs[0]


def checked_times(
    times: ArrayLike | None, burn_in: float | None, name: str
) -> tuple[Array | None, float | None]:
    """Check the times of a run from x0, which are called `name`, or else the burn-in."""
    if times is None:
        return None, None if burn_in is None else inputs.positive("burn_in", burn_in)
    if burn_in is not None:
        raise InputError(
            f"Give {name} for a run from x0, or burn_in for a stationary one, not both."
        )
    saves = inputs.increasing(name, times)
    inputs.positive(f"The last of {name}", saves[-1])
    return saves, None


def checked_sizes(model: Population, size: ArrayLike) -> list[int]:
    """Put them in rising order."""
    most = min(inputs.MOST_STEPS, int(_LARGEST_COUNT / max(model.x0.max(), 1.0)))
    given = size if np.ndim(inputs.array("size", size)) else [size]
    sizes = inputs.vector("size", given).tolist()
    whole = sorted(inputs.count("The size N", each, most=most) for each in sizes)
    if len(set(whole)) < len(whole):
        raise InputError(f"Two of the sizes {inputs.shown(whole)} are the same. Drop one.")
    return whole
