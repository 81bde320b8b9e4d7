"""The two sides of a distance: a sample, and another sample or a law."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import InputError, inputs
from limitcore.inputs import Array
from limitcore.laws import Simulated, is_law, scalar_law


@dataclass(frozen=True, eq=False)
class Sample:
    values: Array
    """Sorted."""
    effective: float
    """How many independent draws it is worth."""

    def cdf(self, x: Array) -> Array:
        return np.searchsorted(self.values, x, side="right") / len(self.values)


def draws(name: str, values: ArrayLike, chains: int | None = None) -> Array:
    """Checked scalar draws in their given order, chain after chain."""
    result = inputs.array(name, values)
    if result.size == 0:
        raise InputError(f"{name} is empty: it has 0 draws. Pass at least one.")
    if result.ndim == 0 or not (result.size == len(result) or result.shape[:-1] == (chains,)):
        raise InputError(
            f"{name} must be one number for each draw, but has shape {result.shape}. Select one "
            "save and one coordinate, or project it on a direction."
        )
    return result.ravel()


def sample(name: str, values: ArrayLike, chains: int | None = None) -> Sample:
    flat = draws(name, values, chains)
    if chains is None:
        return Sample(np.sort(flat), len(flat))
    if len(flat) % inputs.count("chains", chains):
        raise InputError(
            f"{name} has {len(flat)} draws, which {chains} chains cannot share equally. "
            "Cut the chains to one length."
        )
    return Sample(np.sort(flat), effective_size(flat.reshape(int(chains), -1)))


def refuse_other_objects(name: str, other: Any) -> None:
    if hasattr(other, "stationary") or hasattr(other, "law"):
        raise InputError(f"{name} is a process, not a law. Pass its .stationary or its .law(t).")
    if hasattr(other, "cdf"):
        raise InputError(
            f"{name} lacks one of cdf, ppf, mean and var. Pass a frozen SciPy law such as "
            "scipy.stats.norm(0, 1), or for vectors limitcore.Gaussian(mean, cov)."
        )


def reference(other: Any) -> tuple[Any, Sample | None]:
    """A law or a `Sample`, and the coarse twin of a simulated law."""
    if not is_law(other):
        refuse_other_objects("other", other)
        return sample("other", other), None
    law = scalar_law(other)
    if not isinstance(law, Simulated):
        return law, None
    count = len(law.draws)
    return Sample(law.draws, count), None if law.coarse is None else Sample(law.coarse, count)


def effective_size(chains: Array) -> float:
    """The smallest effective size of the draws and of their indicators at five quantiles.

    Each uses Geyer's initial monotone sequence. Centring on the pooled mean makes chains that
    disagree with one another count as correlated.
    """
    from statsmodels.tsa.stattools import acovf

    count, length = chains.shape
    if length < 2:
        return float(chains.size)
    cuts = np.quantile(chains, [0.05, 0.25, 0.5, 0.75, 0.95])
    times = []
    for series in (chains, *((chains <= cut).astype(float) for cut in cuts)):
        if np.ptp(series) > 0:
            cov = np.mean([acovf(row, demean=False) for row in series - series.mean()], axis=0)
            pairs = cov[: length // 2 * 2].reshape(-1, 2).sum(axis=1) / cov[0]
            times.append(2 * np.minimum.accumulate(pairs).clip(0).sum() - 1)
    return float(count * length / np.clip(max(times, default=length), 1, length))
