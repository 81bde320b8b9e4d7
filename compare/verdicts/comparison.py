"""What the driver hands to the rule: one scalar quantity on every rung, and its claimed law.

Near misses and heavy tails change which distances are used:

- If a sample misses an atom by a hair, KS counts the atom's whole mass. So only W₁ is used against
  a point mass, and against a reset law or a simulated law that has an atom. The same goes for a
  discrete law, on a ladder whose last draws miss its atoms. A false atom that the solver leaves on
  a bound is no such reason: its mass counts as the limit's error in KS.
- Against a law with no finite variance, only KS is used.
- A reference sample or a simulated law always has a standard deviation, even where its law has
  none. If Hill's estimate shows such a tail, W₁ is taken between the 5% and 95% quantiles alone.
  Its unit is their distance divided by 3.29, which for a normal law is the standard deviation.
- A correlation in time is taken with 0.5% of each tail clipped, or 10% where there is no variance.
- Under a limit for each size, a maximum or a minimum that is taken at the very start has a spread
  of a lower order than the path's. If it is under a fifth of the path's, only W₁ is used, in the
  path's unit.
- Atoms of two samples count as the same if they differ by less than 10⁻⁵ of their size, as they may
  after rounding.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from compare.distances.draws import Draws, like
from compare.distances.means import Expected
from compare.summaries import LimitCurve
from compare.verdicts import thresholds
from compare.verdicts.per_rung import each_rung
from compare.verdicts.theory import Delay, Flaw, Outlook, Prediction, Standing
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal


class Statistic(StrEnum):
    """What is compared. Code that treats checks differently asks this, and never a name."""

    STATE = "state"
    """One coordinate of the state, or a combination of several."""
    NORM = "norm"
    """Any other function of a vector, such as its radius, or one that a search picked."""
    INCREMENT = "increment"
    INNOVATION = "innovation"
    """The later state less its prediction from the earlier one."""
    CORRELATION = "correlation"
    MASS = "mass"
    """Of an atom."""
    OWN = "own"
    """A statistic that only one family has, such as an acceptance rate."""


class Gauge(NamedTuple):
    """How the distances of a check are taken, where the law alone does not say."""

    unit: float | None = None
    """Of W₁, where the law is a point mass and has no standard deviation."""
    arbitrary: bool = False
    """Whether that unit is a mere convention, such as the distance from the origin."""
    least_unit: float = 0.0
    """Of W₁, where the law's own spread is of a lower order than the limit can speak for."""
    use_ks: bool = True
    check_atoms: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison:
    """Without samples and laws it is a template, which `of_laws` or `of_mean` fills in."""

    name: str
    quantity: str
    """The name, without the time or the direction."""
    meaning: str = ""
    """Words that follow the name on an axis, where the name alone would hide a rescaling."""
    kind: str = "marginal"
    statistic: Statistic = Statistic.STATE
    time: float | None = None
    """That was asked for."""
    times: Sequence[float] = ()
    """At which each rung is held to the limit, if there is a `time`."""
    save: int = 0
    """Which of the runs' saves it belongs to."""
    direction: Array | None = None
    """Along which a vector was projected."""
    lasting_name: str = ""
    """Where `name` may change as the ladder grows, as it does with the last rung's lag."""
    expected_rate: float = thresholds.EXPECTED_RATE
    share: float = 1.0
    """Its weight in the study's chance of a false verdict."""
    same_on_each_rung: bool = True
    """False if what it measures, or is held to, changes with the size by design."""

    samples: Sequence[Array] = ()
    designs: Sequence[Draws] = ()
    """For a user's own draws: the chains and weights of each rung."""
    laws: Sequence[Distribution] = ()
    expected: Sequence[Expected] = ()
    """If given, only the samples' mean is checked, against this on each rung."""
    is_exact: bool = False
    """Whether the samples have no noise at all, so that a few are as good as many."""
    error_bounds: Sequence[float] = ()
    """For each rung, a 95% bound in W₁ on the error of a limit that was itself measured."""
    gauge: Gauge = field(default_factory=Gauge)

    outlook: Outlook | None = None
    predictions: Sequence[Prediction] = ()
    """For each rung, if there is an `outlook`."""
    delays: tuple[Delay, ...] = ()
    standing: Standing | None = None
    """None if no limit is derived for the run."""
    flaws: tuple[Flaw, ...] = ()

    curve: LimitCurve | None = None
    """For a picture: what the limit gives an `expected` mean at other times."""
    note: str = ""
    """For the result's notes."""

    def of_laws(self, samples: Sequence[Array], laws: Sequence[Distribution]) -> "Comparison":
        """Make a check of a whole law."""
        return replace(self, samples=samples, laws=laws)

    def of_mean(self, terms: Sequence[Array], expected: Sequence[Expected]) -> "Comparison":
        """Make a check of one number: the mean of some terms."""

        def with_a_usable_unit(each: Expected) -> Expected:
            return each._replace(unit=max(each.unit, thresholds.SMALLEST_UNIT))

        return replace(
            self,
            samples=terms,
            laws=each_rung(lambda each: Normal(each.value, 0.0), expected),
            expected=each_rung(with_a_usable_unit, expected),
        )

    @property
    def is_of_a_mean(self) -> bool:
        """Whether it is the check of an `Expectation`."""
        return self.kind == "expectation"

    def flawed(self, flaw: Flaw | None) -> "Comparison":
        return replace(self, flaws=(*self.flaws, flaw)) if flaw else self

    def draws(self, rung: int) -> Draws:
        """Give one rung's sample, with its chains and weights."""
        return like(self.designs[rung] if self.designs else None, self.samples[rung])

    @property
    def identity(self) -> Hashable:
        """What tells this check from the others, and stays the same when the ladder grows."""
        direction = None if self.direction is None else [f"{x:.2g}" for x in self.direction]
        return self.lasting_name or self.name, self.statistic, str(direction)
