"""What one run shows of a sampler in stationarity: how often it accepts, and how far it jumps.

Only the later half of a run counts, unless it is known to start in stationarity. A run is refused
if it still changes over that half.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from compare.verdicts.thresholds import DRIFT_Z, FEWEST_DRAWS
from discrete.metropolis.hastings import HastingsSetup
from discrete.metropolis.setup import MetropolisSetup
from discrete.own import OwnSetup
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import Run, Tallies

_FALSE_ALARM = 1e-5
"""The chance that a stationary run is taken to change."""
_HARMLESS = 0.01
"""A smaller change, in standard deviations of the state or as a share of a mean, is let pass."""


class Jumps(NamedTuple):
    """The arrays have one mean over steps for each replica."""

    dim: int
    step_size: float
    accepted: Array
    squared: Array
    changing: str = ""
    """What still changes over the later half of the run, if anything does."""


def jumps_of(run: Run) -> Jumps:
    if run.replicas < FEWEST_DRAWS:
        raise InputError(f"A run has {run.replicas} replicas. Use at least {FEWEST_DRAWS}.")
    if not run.times[-1]:
        raise InputError("A run holds only its start. Save it at a later time.")
    if run.step_size is None:
        raise InputError(f"A run has no constant step size. {_how_to_give_a_step(run)}")
    if run.tallies:
        return _from_tallies(run, run.tallies, run.step_size)
    if isinstance(run.setup, OwnSetup):
        raise InputError(
            "Efficiency is the mean squared jump of all the coordinates, and those were not found "
            "in the state. Give discrete.simulate position=, a function that returns them."
        )
    return _from_saves(run, run.step_size)


def _how_to_give_a_step(run: Run) -> str:
    if isinstance(run.setup, MetropolisSetup):
        return "Give the sampler one number as ell, and not a schedule."
    if isinstance(run.setup, HastingsSetup):
        return "Its proposals' spread could not be measured. Give metropolis_hastings step_size=."
    if isinstance(run.setup, OwnSetup):
        return "Give discrete.simulate step_size=."
    return "Give Run the arguments size, step_size, log_ratio and squared_jump."


def _from_tallies(run: Run, tallies: Tallies, step_size: float) -> Jumps:
    setup = run.setup
    at_rest = isinstance(setup, MetropolisSetup) and setup.x0 == "stationary"
    used = slice(None) if at_rest else slice(1, None)
    steps = tallies.steps[used].sum()
    accepted = tallies.accepted[:, used].sum(axis=1) / steps
    squared = tallies.squared_jumps[:, used].sum(axis=1) / steps
    dim = run.size
    if isinstance(setup, OwnSetup):
        dim = setup.coordinates
        if run.diagnostics:  # Such a tally counts moves, and a step may hold several proposals.
            accepted = _chances(run)[:, len(run.times) // 2 :].mean(axis=1)
    assert dim is not None
    jumps = Jumps(round(dim), step_size, accepted, squared)
    if at_rest:
        return jumps
    means = {}
    if tallies.steps[1:].all():
        means["mean squared jump"] = tallies.squared_jumps[:, 1:] / tallies.steps[1:]
        means["acceptance rate"] = tallies.accepted[:, 1:] / tallies.steps[1:]
    return jumps._replace(changing=_changing(tallies.halfway, run.values[:, -1], means))


def _from_saves(run: Run, step_size: float) -> Jumps:
    """Take them from a run that a user built."""
    if run.size is None or run.diagnostics is None:
        raise InputError(
            "A run lacks its dimension or its log acceptance ratios. Give Run size and log_ratio."
        )
    chances = _chances(run)
    squared = _between_saves(run, chances) if run.squared_jump is None else run.squared_jump
    later = np.arange(len(run.times) // 2, len(run.times))
    if not (used := later[np.isfinite(squared[:, later]).all(axis=0)]).size:
        raise InputError("squared_jump is NaN in all the later saves. Give 0 for a rejection.")
    ends = used[[0, -1]]
    means = {"mean squared jump": squared[:, ends], "acceptance rate": chances[:, ends]}
    return Jumps(
        dim=round(run.size),
        step_size=step_size,
        accepted=chances[:, used].mean(axis=1),
        squared=squared[:, used].mean(axis=1),
        changing=_changing(run.values[:, max(later[0] - 1, 0)], run.values[:, -1], means),
    )


def _chances(run: Run) -> Array:
    assert run.diagnostics is not None
    return np.exp(np.minimum(run.diagnostics.log_ratio, 0))


def _between_saves(run: Run, chances: Array) -> Array:
    """Give the squared jumps, if the saves are whole states that follow each other by one step.

    A replica then moves from one save to the next just as often as it accepts.
    """
    _, saves, coordinates = run.values.shape
    if saves > 1 and coordinates == run.size:
        squared = np.sum(np.diff(run.values, axis=1, prepend=np.nan) ** 2, axis=2)
        excess = np.mean((squared[:, 1:] > 0) - chances[:, 1:], axis=1)
        if abs(excess.mean()) <= DRIFT_Z * excess.std() / len(excess) ** 0.5 + 1 / len(excess):
            return squared
    raise InputError(
        "Efficiency is the mean squared jump, which a run lacks. Give Run squared_jump=, as "
        "(replicas, saves): ‖x after − x before‖² over all the coordinates, for the step before "
        "each save. Or save all the coordinates at consecutive steps."
    )


def _changing(before: Array, after: Array, means: dict[str, Array]) -> str:
    """Name something that changes, of two states and of pairs of means as (replicas, 2)."""
    both = np.vstack([before, after])
    centre = np.median(both, axis=0)
    unit = np.maximum(both.std(axis=0), 1e-300)
    widening = (np.abs(after - centre) - np.abs(before - centre)) / unit
    changes = {
        "mean": (after - before) / unit,
        "spread": np.column_stack([widening, widening.mean(axis=1)]),
    }
    for name, pairs in means.items():
        changes[name] = np.diff(pairs, axis=1) / max(pairs.mean(), 1e-300)
    tests = sum(change.shape[1] for change in changes.values())
    critical = -ndtri(_FALSE_ALARM / (2 * tests))
    for name, change in changes.items():
        # Under reversibility a change is symmetric. This ratio then has no heavier tails than a
        # normal, however few replicas moved.
        noise = critical * np.sqrt(np.mean(change**2, axis=0) / len(change))
        if (np.abs(change.mean(axis=0)) > np.maximum(noise, _HARMLESS)).any():
            return name
    return ""
