"""Join the replicas of two runs that have the same settings."""

from typing import TypeVar

import numpy as np

from limitcore.averaging import TimeAverages
from limitcore.errors import InputError
from limitcore.run import Diagnostics, History, Run, Tallies, recorded

_Records = TypeVar("_Records")
_OF_EACH_REPLICA = ("values", "earlier", "projections", "errors", "earlier_errors", "squared_jump")


def pooled(first: Run, second: Run) -> Run:
    """Give one run with the replicas of both.

    A replica's noise depends on the seed and its number alone. So of two runs with one seed, the
    larger holds the smaller, and pooling them would count those replicas twice.
    """
    if first.seed is not None and first.seed == second.seed:
        return max(first, second, key=lambda run: run.replicas)
    if first.values.shape[1:] != second.values.shape[1:] or str(first.setup) != str(second.setup):
        raise InputError("Two runs of one size must have the same settings. Check them apart.")
    fields = dict(vars(first))
    fields |= {
        name: _joined(getattr(first, name), getattr(second, name)) for name in _OF_EACH_REPLICA
    }
    if first.history and second.history:
        fields["history"] = History(
            first.history.times, _joined(first.history.values, second.history.values)
        )
    if first.tallies and second.tallies:
        records = map(_joined, first.tallies[1:], second.tallies[1:])
        fields["tallies"] = Tallies(first.tallies.steps, *records)
    if first.time_averages and second.time_averages:
        records = map(_joined, first.time_averages[1:], second.time_averages[1:])
        fields["time_averages"] = TimeAverages(first.time_averages.of, *records)
    if first.quantities and second.quantities:
        more = second.quantities
        fields["quantities"] = {
            name: _joined(x, more[name]) for name, x in first.quantities.items()
        }
    if first.diagnostics and second.diagnostics:
        pairs = zip(
            vars(first.diagnostics).values(), vars(second.diagnostics).values(), strict=True
        )
        fields["diagnostics"] = Diagnostics(*(_joined(*pair) for pair in pairs))
    if first.acceptance is not None and second.acceptance is not None:
        shares = (first.acceptance, second.acceptance)
        fields["acceptance"] = np.average(shares, axis=0, weights=(first.replicas, second.replicas))
    return recorded(**fields)


def _joined(one: _Records, other: _Records) -> _Records:
    """A record that the runs do not have stays None."""
    return one if one is None else np.concatenate([one, other])  # type: ignore[return-value]
