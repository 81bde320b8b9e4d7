"""Run a stationary population, and average a quantity over time.

The mean of the drift Σ ℓₖ βₖ(x) is exactly 0 in stationarity, at every N. So its coordinates are
control variates. They take off all of the noise that is linear in x − π, and what is left is of the
order 1/N, as the term itself is.
"""

from dataclasses import replace

import numpy as np

from discrete.populations.setup import PopulationSetup
from limitcore.averaging import TimeAverages
from limitcore.engine.executor import Execution
from limitcore.engine.streams import Source
from limitcore.formulas.formula import StateFunction
from limitcore.formulas.quantities import quantity_of
from limitcore.populations.field import mean_field
from limitcore.run import Run, recorded

WINDOW = 2
"""The length of the window, in burn-ins."""
_STATES = 12
"""In each half of it."""
_LEAST_PRESENT = 0.1
"""Of the replicas. The control of a rarer species would be fitted to a few of them, and add
noise."""


def averaged_run(
    setup: PopulationSetup, of: StateFunction | None, replicas: int, seed: int, where: Execution
) -> Run:
    """Its one save is at the end of the window."""
    model, field = setup.model, mean_field(setup.model)
    quantity = quantity_of(of, model.dim, model.names)
    times = setup.end * np.linspace(1, 1 + WINDOW, 2 * _STATES)
    x = setup.shares_at(times, replicas, Source(seed, f"averaged population {setup.size}"), where)
    halves = np.zeros((replicas, 2))
    controls = np.zeros((replicas, 2, model.dim))
    for i, t in enumerate(times.tolist()):
        halves[:, i // _STATES] += quantity(x[:, i]) / _STATES
        controls[:, i // _STATES] += field.drift(t, x[:, i], setup.size) / _STATES
    controls *= (x > 0).any(axis=1).mean(axis=0) >= _LEAST_PRESENT
    return recorded(
        values=x[:, -1:].copy(),
        times=np.zeros(1),
        size=setup.size,
        setup=replace(setup, has_a_laws_burn_in=False),
        seed=seed,
        names=model.names,
        time_averages=TimeAverages(of, halves, controls),
    )
