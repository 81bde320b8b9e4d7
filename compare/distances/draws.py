"""A user's draws, with how they depend on one another."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

Chains = int | Sequence[int] | None
_SHORTEST_WINDOW = 10
_LONGEST_WINDOW = 512


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Draws:
    """Draws that are correlated or weighted. They can be passed wherever a sample can.

    Such draws tell less about their law than as many independent ones would. Distances to them
    take their intervals from the effective sample size, so the intervals are wider.

    Parameters
    ----------
    values
        The draws, as (draws,) or (draws, dim). If `chains` is a count, they may also be
        (chains, draws) or (chains, draws, dim).
    chains
        Declares the draws to be the consecutive states of Markov chains, one chain after another.
        Give the number of chains if they are equally long, and otherwise a list of their lengths.
    weights
        One number of at least 0 for each draw. As with importance weights, only ratios matter.

    Attributes
    ----------
    values
        The draws, as (draws,) or (draws, dim).
    chains
        The length of each chain. None if the draws are independent.
    weights
        The weights, scaled to sum to 1. None if there are none.
    dim
        The number of coordinates of one draw.
    notes
        What a file reader did to the draws, such as leaving out a warm-up.

    Methods
    -------
    mean()
        The weighted mean.
    cov()
        The weighted covariance matrix.

    Examples
    --------
    >>> import numpy as np, compare
    >>> compare.Draws(np.arange(400.0).reshape(4, 100), chains=4)
    Draws of shape (400,), in 4 chains
    >>> compare.Draws([0.0, 1.0], weights=[1, 3]).weights
    array([0.25, 0.75])
    """

    values: Array
    chains: tuple[int, ...] | None
    weights: Array | None
    notes: tuple[str, ...] = ()

    def __init__(
        self, values: ArrayLike, *, chains: Chains = None, weights: ArrayLike | None = None
    ) -> None:
        self.__dict__.update(vars(as_draws("values", values, chains, weights)))

    @property
    def dim(self) -> int:
        return self.values[0].size

    def mean(self) -> Array:
        """The weighted mean Σ wᵢ xᵢ, where the weights sum to 1.

        Returns
        -------
        float or ndarray
            A number for scalar draws, and otherwise one for each coordinate.

        Examples
        --------
        >>> import compare
        >>> print(compare.Draws([0.0, 1.0], weights=[1, 3]).mean())
        0.75
        """
        return np.average(self.values, axis=0, weights=self.weights)

    def cov(self) -> Array:
        """The weighted covariance Σ wᵢ (xᵢ − x̄)(xᵢ − x̄)ᵀ. With equal weights the divisor is n.

        Returns
        -------
        ndarray
            A (dim, dim) matrix, for scalar draws too.

        Examples
        --------
        >>> import compare
        >>> compare.Draws([0.0, 1.0], weights=[1, 3]).cov()
        array([[0.1875]])
        """
        shifted = (self.values - self.values[0]).reshape(len(self), -1)
        return np.atleast_2d(np.cov(shifted.T, aweights=self.weights, ddof=0))

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        parts = [f"Draws of shape {self.values.shape}"]
        if self.chains:
            parts.append(
                "in 1 chain" if len(self.chains) == 1 else f"in {len(self.chains):,} chains"
            )
        if self.weights is not None:
            parts.append("weighted")
        return "\n".join([", ".join(parts), *self.notes])


def like(draws: Draws | None, values: Array) -> Draws:
    """Other checked values, with the chains and weights of these draws."""
    twin = object.__new__(Draws)
    twin.__dict__.update(vars(draws) if draws else {"chains": None, "weights": None}, values=values)
    return twin


def split(draws: Draws) -> tuple[Draws | None, Draws | None]:
    """A quarter and the rest: each chain's beginning, or else at random. None for an empty part."""
    if draws.chains is None:
        chosen = np.random.default_rng(0).permutation(len(draws)) < len(draws) // 4
    else:
        chosen = np.concatenate([np.arange(n) < n // 4 for n in draws.chains])

    def part(rows: NDArray[np.bool_]) -> Draws | None:
        weights = None if draws.weights is None else draws.weights[rows]
        if not (rows if weights is None else weights).any():
            return None
        lengths = draws.chains and np.add.reduceat(rows, np.cumsum([0, *draws.chains[:-1]]))
        chains = None if lengths is None else [n for n in lengths if n]
        return as_draws("draws", draws.values[rows], chains, weights)

    return part(chosen), part(~chosen)


def noted(draws: Draws, notes: Sequence[str]) -> Draws:
    twin = like(draws, draws.values)
    twin.__dict__["notes"] = tuple(notes)
    return twin


def as_draws(name: str, given: object, chains: Chains = None, weights: object = None) -> Draws:
    if isinstance(given, Draws):
        if chains is not None or weights is not None:
            raise InputError(f"{name} states its own chains and weights. Leave those out.")
        return given
    values = inputs.array(name, given)
    if values.size == 0:
        raise InputError(f"{name} is empty: it has 0 draws. Pass at least one.")
    rows = values.shape[:1]
    if values.ndim > 1 and np.isscalar(chains) and rows == (chains,) and values.shape[1] > 1:
        rows = values.shape[:2]
        values = values.reshape(-1, *values.shape[2:])
    if values.ndim and values.size == len(values):
        values = values.ravel()
    if values.ndim not in (1, 2):
        raise InputError(
            f"{name} must be one number or one row for each draw, but has shape {values.shape}. "
            "Select one save."
        )
    draws = like(None, values)
    if chains is not None:
        draws.__dict__["chains"] = lengths = _lengths(name, chains, len(values))
        if copies := copied_chains(values, lengths):
            raise InputError(
                f"Chains {copies[0]} and {copies[1]} of {name} hold the same draws, which would "
                "count twice. Pass each chain once, and run each with its own seed."
            )
    if weights is not None:
        draws.__dict__["weights"] = _weights(weights, rows, len(values))
    return draws


def scalar_draws(name: str, given: object, chains: Chains = None, weights: object = None) -> Draws:
    if (draws := as_draws(name, given, chains, weights)).dim > 1:
        raise InputError(
            f"{name} must be one number for each draw, but has shape {draws.values.shape}. Select "
            "one coordinate, project it on a direction, or use a distance for vectors, such as "
            "compare.sliced_wasserstein."
        )
    return draws


def copied_chains(values: Array, lengths: Sequence[int]) -> tuple[int, int] | None:
    """Find two chains that begin alike or end alike, for longer than chance could explain."""
    window = min(max(min(lengths), _SHORTEST_WINDOW), _LONGEST_WINDOW)
    seen: dict[bytes, int] = {}
    for chain, own in enumerate(np.split(values, np.cumsum(lengths)[:-1])):
        for part in (own[:window], own[-window:]) if len(own) >= window else ():
            other = seen.setdefault(hashlib.sha256(part.tobytes()).digest(), chain)
            if other != chain and _is_beyond_chance(part):
                return other, chain
    return None


def _is_beyond_chance(part: Array) -> bool:
    """Two short walks on a lattice, or two chains that are stuck, may well coincide."""
    moves = np.abs(np.diff(part.reshape(len(part), -1), axis=0)).sum(axis=1)
    lengths = np.unique(moves.astype(np.float32))
    return len(lengths) >= 8 or (len(lengths) > 1 and int(np.count_nonzero(moves)) >= 64)


def _lengths(name: str, chains: int | Sequence[int], total: int) -> tuple[int, ...]:
    if np.ndim(chains) == 0:
        if total % (count := inputs.count("chains", chains)):
            raise InputError(
                f"{name} has {total} draws, which {count} chains cannot share equally. Pass their "
                "lengths as a list."
            )
        return (total // count,) * count
    lengths = inputs.vector("chains", chains)
    if lengths.min() < 1 or (lengths % 1).any() or lengths.sum() != total:
        raise InputError(
            f"chains must list lengths that add up to the {total:,} draws of {name}, but is "
            f"{inputs.shown(chains)}."
        )
    return tuple(lengths.astype(int).tolist())


def _weights(given: object, rows: tuple[int, ...], total: int) -> Array:
    weights = inputs.array("weights", given)
    if weights.shape not in (rows, (total,)):
        raise InputError(
            f"weights must be one number for each of the {total:,} draws, but has shape "
            f"{weights.shape}."
        )
    if weights.min() < 0 or weights.max() == 0:
        raise InputError(
            "weights must be 0 or more, and not all 0. For log weights, pass "
            "exp(weights - weights.max())."
        )
    weights = weights.ravel() / weights.max()
    return weights / weights.sum()
