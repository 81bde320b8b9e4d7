"""Bring chains from their start to the target, whatever its scale and its correlations.

The warm-up need not use the sampler that is being tuned, since only its states are wanted.

1. *Settle.* Random walks adapt their own scales, and share a covariance that follows their spread.
2. *Scout.* Half of them are thrown far off, and climb to whichever mode attracts them.
3. *Mix.* With nothing adapting, the chains run for ever longer spells, until one passes the tests
   of `mixing`. They take random walks of several sizes, and HMC if there is a gradient.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from compare.metropolis.tuning.gradients import LARGEST_NOISE, check_gradient, rounding_in_words
from compare.metropolis.tuning.mixing import SAVES, MixingError, mixing_of
from discrete.metropolis.densities.density import Density
from discrete.metropolis.densities.rounding import noise_of
from discrete.metropolis.densities.sweeps import FARTHEST, Chains, Move, Sweep, Visit
from limitcore.engine.streams import Source
from limitcore.inputs import Array

_GAIN = 0.5
_NARROWEST = 1e-60
"""Chains that cannot move shrink their factor for ever. They stop here."""
_SCOUTING_RANGE = 1000.0
"""In standard deviations of the chains that stay at home."""
_MOST_SCOUTING_STEPS = 4000
_CLIMB = 0.17
"""Far from a mode, a random walk's log distance from it falls by about this over dim in a step."""
_NEGLIGIBLE = 12.0
"""A region is left behind if its mass is below exp(−this) of the bulk's."""
_WALKS = (1.0, 0.25, 1.0, 3.0)
_TRAJECTORIES = (1.0, 0.4, 0.7)
"""Multiples of the best size. Unequal ones reach necks and tails, and break HMC's periods."""
_IMPROPER = (
    "The density may have no finite integral: check its sign, and give every coordinate a proper "
    "prior. If it is proper, start nearer its bulk, or centre and rescale its coordinates."
)
_SLOW = (
    "The usual causes are separate modes, a narrow neck as in a funnel, and tails that are heavy "
    "or have no finite integral. Tune each mode on its own, with the log density −inf elsewhere, "
    "or change the coordinates, as to a funnel's non-centred ones. If the target is only large or "
    "elongated, give cov= and a start in its bulk, or raise max_steps."
)


@dataclass(frozen=True, eq=False)
class WarmUp:
    """Chains that have mixed, and what was learnt on the way."""

    chains: Chains
    factor: Array
    """A lower triangular root of the target's covariance, roughly."""
    moves: list[Move]
    """A sweep that mixes them, with that factor."""
    states: Array
    """(chains, saves, dim), from the spell that passed."""
    r_hat: float
    steps: int


def warm_up(chains: Chains, metric: Array, max_steps: int) -> WarmUp:
    """Run the three stages, or raise `MixingError`. `metric` is a first guess at the factor."""
    factor = _first_factor(chains.density, chains.states[0], metric)
    factor = _settle(chains, factor, max_steps // 4)
    if chains.density.gradient_from == "given":
        check_gradient(chains.density, chains.states, factor)
    _scout(chains, factor, max_steps // 4)
    spacing = 0
    while True:
        sweep = Sweep(_mixing_moves(chains, factor), [factor])
        affordable = (max_steps - chains.steps) // (SAVES * sweep.cost)
        spacing = max(min(2 * spacing, affordable), 1)
        visit = chains.run(sweep, spacing, SAVES)
        change = _change_of_shape(visit.states[:, SAVES // 2 :], factor)
        factor = factor @ change
        _require_resolved(chains.states, factor)
        mixing = mixing_of(visit.states, visit.log_densities, factor)
        if not mixing.failure:
            moves = list(sweep.moves)
            return WarmUp(chains, sweep.factors[0], moves, visit.states, mixing.r_hat, chains.steps)
        if affordable < 2 * spacing:
            cause = _SLOW
            if np.linalg.norm(change, 2) > 3:
                cause = f"They are still spreading out. {_IMPROPER}"
            if (noise := noise_of(chains.density.log, chains.states, factor)) > LARGEST_NOISE:
                cause += f" {rounding_in_words(noise)}"
            raise MixingError(
                f"The chains did not mix in {chains.steps:,} steps: {mixing.failure}. {cause}"
            )
        _drop_negligible(chains, factor, np.arange(len(chains.states)))


def _first_factor(density: Density, x0: Array, metric: Array) -> Array:
    """Scale each column to about the length at which the log density is 1 lower on both sides."""
    lengths = 4.0 ** np.r_[-100:-12:8, -12:101]
    level = density.log(x0[None])[0] - 1
    widths = np.ones(density.dim)
    for j, column in enumerate(metric.T):
        for part in np.split(lengths, 31):  # The user's function sees no needless extremes.
            shifts = np.outer(part, column)
            values = density.log(np.vstack([x0 + shifts, x0 - shifts])).reshape(2, -1)
            has_fallen = (~np.isfinite(values) | (values < level)).all(axis=0)
            if has_fallen.any():
                widths[j] = part[has_fallen.argmax()] / 3
                break
    return metric * widths


def _adaptive_walk(factor: Array) -> Sweep:
    return Sweep([Move(2.4 / len(factor) ** 0.5)], [factor], _GAIN)


def _settle(chains: Chains, factor: Array, max_steps: int) -> Array:
    """Adapt until neither the chains' shape nor their log density changes much in a round."""
    level = -np.inf
    while chains.steps < max_steps and np.diag(factor).min() > _NARROWEST:
        chains.scales[:] = 1.0
        visit = chains.run(_adaptive_walk(factor), spacing=4 + len(factor) // 2, saves=8)
        kept = _drop_negligible(chains, factor, np.arange(len(chains.states)))
        change = _change_of_shape(visit.states[kept, 4:], factor)
        factor = factor @ change
        _require_near(chains.states)
        low, middle, high = np.quantile(chains.log_densities, [0.25, 0.5, 0.75])
        stretches = np.linalg.svd(change, compute_uv=False)
        is_level = abs(middle - level) <= min(high - low, len(factor)) / 2 + 1e-3
        if is_level and stretches[0] < 1.4 and stretches[-1] > 1 / 1.4:
            break
        level = middle
    _require_resolved(chains.states, factor)
    return factor


def _scout(chains: Chains, factor: Array, max_steps: int) -> None:
    """Throw every second chain off by 2 to 1,000 standard deviations, and let it climb."""
    home = np.arange(0, len(chains.states), 2)
    away = np.arange(1, len(chains.states), 2)
    dim = len(factor)
    steps = min(int(dim * np.log(_SCOUTING_RANGE) / _CLIMB) + 64, _MOST_SCOUTING_STEPS, max_steps)
    farthest = np.exp(min(np.log(_SCOUTING_RANGE), 1 + _CLIMB * steps / dim))
    distances = np.geomspace(2, farthest, len(away))
    rng = Source(chains.seed, "scouts").generator()
    distances = rng.permutation(distances)
    shifts = rng.standard_normal((len(away), dim)) @ factor.T
    starts = chains.states[away]
    waiting = np.arange(len(away))
    for _ in range(24):  # A point outside the support is drawn back by halves.
        points = starts[waiting] + distances[waiting, None] * shifts[waiting]
        is_inside = np.isfinite(chains.density.log(points))
        starts[waiting[is_inside]] = points[is_inside]
        waiting = waiting[~is_inside]
        distances[waiting] /= 2
        if not len(waiting):
            break
    scouts = chains.placed(starts)
    scouts.scales = np.maximum(distances / dim**0.5, 1.0)
    scouts.run(_adaptive_walk(factor), steps)
    chains.states[away] = scouts.states
    chains.log_densities[away] = scouts.log_densities
    chains.steps += steps // 2
    _drop_negligible(chains, factor, home)


def _drop_negligible(chains: Chains, factor: Array, bulk: np.ndarray) -> np.ndarray:
    """Replace the chains that lie where the target has no mass by others. Give those that stay.

    A region at r times the bulk's radius has at most about r^dim times its volume. So a chain is
    dropped only if its density is too low for even that volume to hold any mass.
    """
    dim = len(factor)
    centre = np.median(chains.states[bulk], axis=0)
    radii = np.linalg.norm(solve_triangular(factor, (chains.states - centre).T, lower=True), axis=0)
    ratios = np.maximum(radii / max(np.median(radii[bulk]), 1e-100), 1)
    deficits = np.median(chains.log_densities[bulk]) - chains.log_densities
    is_kept = deficits < dim * np.log(ratios) + _NEGLIGIBLE + 3 * dim**0.5
    kept = np.flatnonzero(is_kept)
    copied = np.resize(kept, np.count_nonzero(~is_kept))
    chains.states[~is_kept] = chains.states[copied]
    chains.log_densities[~is_kept] = chains.log_densities[copied]
    return kept


def _change_of_shape(states: Array, factor: Array) -> Array:
    """Give a triangular root of the states' covariance, in the coordinates that `factor` whitens.

    The farthest tenth of the states are drawn in, so that heavy tails do not decide it. The
    correlations are shrunk by the share of them that is noise, as two halves of the chains show it.
    """
    dim = len(factor)
    points = states.reshape(-1, dim)
    whitened = solve_triangular(factor, (points - np.median(points, axis=0)).T, lower=True).T
    radii = np.maximum(np.linalg.norm(whitened, axis=1), 1e-100)
    whitened *= np.minimum(np.quantile(radii, 0.9) / radii, 1)[:, None]
    whitened -= whitened.mean(axis=0)
    deviations = np.maximum(whitened.std(axis=0), 1e-4)
    halves = np.array_split(whitened / deviations, 2)
    first, second = (np.tril(half.T @ half / len(half), -1) for half in halves)
    signal = np.sum((first + second) ** 2)
    noise = np.sum((first - second) ** 2)
    if signal <= 2 * noise:
        return np.diag(deviations)
    below = min(1 - noise / signal, 0.99) * (first + second) / 2
    return deviations[:, None] * np.linalg.cholesky(np.eye(dim) + below + below.T)


def _mixing_moves(chains: Chains, factor: Array) -> list[Move]:
    """Choose a sweep, from the sizes at which a walk and a short trajectory now jump farthest."""
    dim = len(factor)
    size, walked = _farthest(chains, factor, 2.4 / dim**0.5 * 2.0 ** np.arange(-7, 2), leapfrogs=0)
    moves = [Move(share * size) for share in _WALKS]
    if chains.density.gradient is None:
        return moves * (1 + dim // 4)
    leapfrogs = int(1.5 * dim**0.25) + 1
    size, flown = _farthest(chains, factor, 2.2 / leapfrogs * 0.6 ** np.arange(7), leapfrogs)
    if flown < walked * leapfrogs / 2:
        return moves * (1 + dim // 4)
    return moves + [Move(share * size, leapfrogs) for share in _TRAJECTORIES]


def _farthest(chains: Chains, factor: Array, sizes: Array, leapfrogs: int) -> tuple[float, float]:
    """Give the size with the largest mean squared jump, and that jump. Rare leaps do not count."""
    trials = [Move(size, leapfrogs, is_taken=False) for size in sizes]
    visit: Visit = chains.run(Sweep(trials, [factor]), 2)
    jumps = visit.jumps.mean(axis=0) * (visit.acceptances.mean(axis=0) > 0.05)
    if not jumps.any():
        return float(sizes.min()), 0.0
    return float(sizes[jumps.argmax()]), float(jumps.max())


def _require_near(states: Array) -> None:
    farthest = np.abs(states).max(axis=0)
    if farthest.max() > FARTHEST / 1e10:
        raise MixingError(
            f"The chains did not mix: x[{farthest.argmax()}] ran off beyond {FARTHEST / 1e10:g}. "
            f"{_IMPROPER}"
        )


def _require_resolved(states: Array, factor: Array) -> None:
    """Refuse states so large, for their spread, that rounding would change the steps."""
    _require_near(states)
    inverse = solve_triangular(factor, np.eye(len(factor)), lower=True)
    roundings = np.abs(inverse) @ np.spacing(np.median(np.abs(states), axis=0))
    if roundings.max() > 0.01 or np.diag(factor).min() <= _NARROWEST:
        raise MixingError(
            "The chains did not mix: in some direction their spread is lost in the rounding of "
            "their coordinates. If the support is a surface, write the density on it. "
            f"{_IMPROPER}"
        )
