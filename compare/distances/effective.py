"""How many independent draws a correlated or weighted sample is worth."""

from collections.abc import Sequence

import numpy as np

from limitcore.inputs import Array

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_UNMIXED_SIZE = 20.0
"""An estimate E counts as E²/(E + 20). A chain that has not mixed at all shows up to about 20."""


def of_chains(values: Array, lengths: Sequence[int]) -> float:
    """The smallest effective size of the draws and of their indicators at five quantiles.

    Each uses Geyer's initial monotone sequence. Centring on the pooled mean makes chains that
    disagree with one another count as correlated.
    """
    if max(lengths) < 2:
        return float(len(values))
    sizes = np.array(lengths)
    firsts = np.cumsum(sizes) - sizes
    blocks = [firsts[sizes == length, None] + np.arange(length) for length in np.unique(sizes)]
    indicators = (values <= cut for cut in np.unique(np.quantile(values, _QUANTILES)))
    varying = (series for series in (values, *indicators) if series.min() != series.max())
    times = [_autocorrelation_time(series, blocks) for series in varying]
    size = len(values) / max(max(times, default=np.inf), 1.0)
    return float(max(size**2 / (size + _UNMIXED_SIZE), len(lengths)))


def _autocorrelation_time(series: Array, blocks: Sequence[Array]) -> float:
    """The integrated autocorrelation time. Each block indexes the chains of one length."""
    from scipy import fft

    centred, longest = series - series.mean(), blocks[-1].shape[1]
    cov = np.zeros(longest + longest % 2)
    for block in blocks:
        length = block.shape[1]
        padded = fft.next_fast_len(2 * length, real=True)
        power = np.abs(fft.rfft(centred[block] / np.abs(centred).max(), padded)) ** 2
        cov[:length] += fft.irfft(power.sum(axis=0), padded)[:length]
    pairs = cov.reshape(-1, 2).sum(axis=1) / cov[0]
    return float(2 * np.minimum.accumulate(pairs).clip(0).sum() - 1)


def of_weights(values: Array, weights: Array) -> float:
    """For sorted values: Kish's size, or less where the heavy weights lie in a tail.

    The distribution function's standard error must be covered at its largest, and in its area.
    """
    below, squares = np.cumsum(weights)[:-1].clip(0, 1), np.cumsum(weights**2)
    early, total = squares[:-1], squares[-1]
    errors = np.sqrt(early * (1 - below) ** 2 + (total - early) * below**2)
    sizes, widths = [1 / total], np.diff(values)
    if area := errors @ widths:
        sizes += [0.25 / errors.max() ** 2, (np.sqrt(below * (1 - below)) @ widths / area) ** 2]
    return float(max(min(sizes), 1.0))
