"""Is the claim the algorithm's own limit? This is answered here, for any family and any limit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from compare.driver import entries
from compare.driver.claim import Claim
from compare.driver.entries import Entry
from compare.driver.rival import Rival
from compare.verdicts.comparison import Comparison
from compare.verdicts.theory import Standing
from limitcore.inputs import Array
from limitcore.laws import Gaussian


@dataclass(frozen=True, eq=False)
class Derived:
    """The limit that theory derives for the very settings that were run."""

    limit: Claim | None = None
    """None if the claim is that limit itself, so that there is nothing to compare."""
    shift: Callable[[float], Array | float] = lambda t: 0.0
    stretch: float = 1.0
    """If the claim rescales the run in another way, it sees shift(t) + stretch × this limit."""
    settings: Sequence[Entry] = ()
    """What the claim's rescaling rests on, such as x*, beside the derived values."""
    error: float = 0.0
    """A bound on the error of a limit that was measured, in its standard deviations."""
    entry_errors: Mapping[str, Array] = field(default_factory=dict)
    """The standard errors of a measured OU process's M and Σ."""
    off_support: bool = False
    """Whether the claim also states the drift where the process never goes."""

    def at(self, t: float, tolerance: float) -> Rival | None:
        if self.limit is None:
            return None
        return Rival(self.limit.law(t), tolerance, self.shift(t), self.stretch, self.error)

    def over_a_lag(self, s: float, t: float, tolerance: float) -> Rival | None:
        if self.limit is None or (increment := self.limit.increment(s, t)) is None:
            return None
        shift = self.shift(t) - self.shift(s)
        return Rival(increment, tolerance, shift, self.stretch, self.error)

    def entries_of(self, claim: Claim) -> list[Entry] | None:
        """Compare the numbers of two limits that have one form. None if they have not."""
        if self.limit is None or self.stretch != 1 or claim.runs.start:
            return None
        claim, limit = claim.complete, self.limit.complete
        if claim.linear and limit.linear:
            pair = (claim.linear, limit.linear, self.entry_errors)
            return entries.of_processes(*pair, off_support=self.off_support)
        stated, own = (each.law(claim.runs.time(-1)) for each in (claim, limit))
        if isinstance(stated, Gaussian) and isinstance(own, Gaussian) and not claim.has_dynamics:
            return entries.of_gaussians(stated, own, self.error / 2)
        return None

    def settled(self, checks: Sequence[Comparison], listed: list[Entry] | None) -> list[Comparison]:
        """Give every check its standing, from the laws that were compared and from the entries."""
        every = [*self.settings, *(listed or ())]
        # Near a singular limit, even three digits can leave a narrow axis far off.
        is_typed = listed is not None and all(each.is_typed and not each.differs for each in every)
        laws_differ = not is_typed and any(map(_differs, checks))
        difference = entries.in_words(every)
        if not (laws_differ or difference):
            knows_moves = self.limit is None or self.limit.has_dynamics
            return [
                replace(each, standing=Standing())
                if knows_moves or each.kind != "dynamics"
                else each
                for each in checks
            ]
        refuted = [each for each in checks if _differs(each)]
        if not refuted:
            kinds = {each.kind_of_check for each in every if each.differs}
            refuted = [each for each in checks if each.kind in kinds and each.share == 1]
        refuted = refuted or list(checks)
        return [_against(each, difference) if each in refuted else _apart(each) for each in checks]


def _differs(check: Comparison) -> bool:
    return check.standing is not None and check.standing.differs


def _against(check: Comparison, difference: str) -> Comparison:
    """An entry names a difference more plainly than a law does."""
    standing = check.standing or Standing()
    difference = difference or standing.difference
    return replace(check, standing=standing._replace(differs=True, difference=difference))


def _apart(check: Comparison) -> Comparison:
    """Under a wrong claim, only a marginal that was compared is still known to be right."""
    if check.kind == "marginal" and check.standing:
        return check
    return replace(check, standing=None, outlook=None)
