"""What theory says about one check, as plain numbers: the things that a rule may weigh.

The measurements say how far a run is from its claim. These values say what that distance means.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from limitcore.moment_gaps import MomentGap


class Flaw(NamedTuple):
    """A reason why a measurement may not be valid."""

    reason: str
    """Whole sentences that name the cause and the remedy."""
    hides_gaps: bool = True
    """Whether a real gap could go unseen, so that a match would confirm nothing."""
    false_gap: float = math.inf
    """The largest gap in W₁ that the flaw could cause by itself."""
    is_final: bool = False
    """Whether no size and no number of replicas would mend it."""


class Delay(NamedTuple):
    """One term of a check's predicted gap: a known reason why a right limit is still far off."""

    cause: str
    """As a clause."""
    gaps: tuple[float, ...]
    """The gap in W₁ that it leaves on each rung. It is infinite where it has no useful bound."""
    closes_at: float = 0.0
    """The size from which it no longer matters, or 0 if it does not depend on the size."""
    remedy: str = ""
    """What else would remove it, as whole sentences."""
    grows_in_time: bool = False
    """Whether it keeps the law from coming to rest, so that a longer burn-in adds to it."""


class Standing(NamedTuple):
    """How the claim stands, in one check, to the limit that is derived for the very run."""

    differs: bool = False
    """If not, the claim is the derived limit, as far as this check can tell."""
    run_is_near: bool = False
    """Whether the run's own law is near the derived limit, and no nearer the claim."""
    difference: str = ""
    """As a clause."""
    mismatch: str = ""
    """For the term of a mean: whether its "exponent", its "sign" or its "constant" differs."""


class Miss(NamedTuple):
    """How far one moment of the run is from its forecast."""

    z: float
    """In standard errors."""
    size: float
    """As a change of mean or standard deviation, in the unit of W₁."""
    reliable: bool
    """False if a few replicas carry the moment, so that z means little."""


class Prediction(NamedTuple):
    """What a forecast says of one check on one rung."""

    gap: float
    """The gap in W₁ between the forecast and the claim."""
    misses: tuple[Miss, ...]


@dataclass(frozen=True)
class Outlook:
    """What kind of forecast a check has, and what it says of sizes beyond the ladder."""

    method: str = ""
    """How it was computed, as the words after "its forecast"."""
    subject: str = "means and variances"
    exact: bool = False
    binding: bool = False
    """Whether the run must follow it, so that a clear miss is a fault of the simulation."""
    reported: bool = True
    """False if it is only a guide, whose misses say nothing about the forecast as a whole."""
    sizes: tuple[float, ...] = ()
    """Step sizes are inverted, so these always grow."""
    gaps: tuple[MomentGap, ...] = ()
    """Between the forecast and the claim, at each of the `sizes`."""
