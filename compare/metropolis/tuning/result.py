"""What `tune` found, as numbers and in words."""

from dataclasses import dataclass

from compare.markup import html_table
from compare.measures import Estimate
from compare.metropolis.tuning.rule import AcceptanceRule
from limitcore import text
from limitcore.inputs import Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tuning:
    """The best step of a sampler on one target, as `tune` finds it.

    Each `Estimate` has a 95% interval. `figures.efficiency` draws the curve.

    Attributes
    ----------
    sampler
        "RWM", "MALA" or "HMC".
    step
        The most efficient step h. The proposals' noise has the covariance h² `cov`, so without
        `cov` it is their standard deviation. For HMC it is the leapfrog step, and its interval
        spans the steps that could not be told from the best.
    acceptance
        The acceptance rate at that step.
    efficiency
        The mean squared jump at that step, in the metric of `cov`. For HMC it is for each gradient.
    length, leapfrog_steps
        HMC's length of trajectory, and the best number of steps to fill it. Otherwise None.
    rule
        Whether the limit's acceptance rate is the best here, and if not, why.
    curve
        For each step of a wide scan: the step, its acceptance rate, its efficiency, and the
        standard error of that efficiency.
    cov
        The proposals' covariance, for a step of 1.
    target_cov
        The target's covariance, as the chains estimate it.
    states
        The last state of each chain, as (replicas, dim). They can start your own chains.
    r_hat
        The largest split R-hat, in the spell that ended the warm-up.
    warm_up_steps, steps
        The proposals and leapfrog steps of each chain, in the warm-up and in all.
    gradient
        Where the gradient came from: "exact", "given" or "differences".
    in_numpy
        Why the density was not compiled. It is empty if it was.
    seed
        Give it as `rng` to repeat the run.
    notes
        What else to know before you use the step.
    summary
        The findings in words.

    Examples
    --------
    >>> import compare
    >>> tuned = compare.tune("-x**2 / 2", x0=[0], rng=0)
    >>> print(f"{tuned.step.value:.1f}, {tuned.acceptance.value:.2f}")
    2.4, 0.44
    """

    sampler: str
    step: Estimate
    acceptance: Estimate
    efficiency: Estimate
    length: float | None
    leapfrog_steps: int | None
    rule: AcceptanceRule
    curve: Array
    cov: Array
    target_cov: Array
    states: Array
    r_hat: float
    warm_up_steps: int
    steps: int
    gradient: str
    in_numpy: str
    seed: int
    notes: tuple[str, ...]
    tried: tuple[tuple[float, int], ...]
    """Each step of each grid, with the number of its proposals in each chain."""

    @property
    def summary(self) -> str:
        """The findings in words.

        Examples
        --------
        >>> import compare
        >>> print(compare.tune("-x**2 / 2", x0=[0], rng=0).summary)
        The best step of RWM is 2.4...
        """
        return "\n".join(self.paragraphs())

    def paragraphs(self) -> list[str]:
        filling = ""
        if self.length is not None:
            filling = f" It fills the length {self.length:g} in {self.leapfrog_steps}."
        return [
            f"The best step of {self.sampler} is {self.step.value:.3g}, which accepts "
            f"{self.acceptance.value:.3f}.{filling}",
            repr(self.rule),
            *self.notes,
            f"The {len(self.states):,} chains mixed in {self.warm_up_steps:,} steps, with R-hat at "
            f"most {self.r_hat:.3f}. A mode that none of them found is not counted.",
        ]

    def rows(self) -> list[tuple[str, str]]:
        jump = "mean squared jump" if self.length is None else "squared jump per gradient"
        rate = self.rule.acceptance if self.rule.is_reachable else self.rule.step_acceptance
        return [
            ("", "estimate [95%]"),
            ("best step", "{:.4g} [{:.4g}, {:.4g}]".format(*self.step)),
            ("its acceptance", str(self.acceptance)),
            (jump, "{:.4g} [{:.4g}, {:.4g}]".format(*self.efficiency)),
            (f"share lost at {rate:.3f}", str(self.rule.cost)),
        ]

    def __repr__(self) -> str:
        return f"{self.summary}\n{text.table(self.rows())}"

    def _repr_html_(self) -> str:
        return html_table(self.rows(), *self.paragraphs())
