"""Temporal-difference learning along one path of a Markov chain."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.lookup import Lookup
from limitcore.rules.problems import (
    decay_rate,
    drawn_from,
    start_or_origin,
    stochastic_matrix,
    thresholds_of,
)
from limitcore.rules.rule import Direction, Memory, UpdateRule


def td(
    moves: ArrayLike,
    features: ArrayLike,
    rewards: ArrayLike,
    discount: float,
    *,
    x0: ArrayLike | None = None,
) -> UpdateRule:
    """Make TD(0) with linear features: x ← x + η (r(s) + γ φ(s′)·x − φ(s)·x) φ(s).

    The chain starts in state 0, and its state is the memory. So the noise is correlated in time,
    and Σ is not the covariance of one step.

    Parameters
    ----------
    moves : array_like
        The chance of going from each row's state to each column's.
    features : array_like
        φ, as (states, dim).
    rewards : array_like
        r, for leaving each state.
    discount : float
        γ, from 0 up to but not including 1.
    x0 : array_like, optional
        The start. By default the origin.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    Examples
    --------
    >>> import limits
    >>> from limitcore import rules
    >>> rule = rules.td([[0.9, 0.1], [0.1, 0.9]], [[1.0], [1.0]], [0.0, 2.0], 0.5)
    >>> limits.rule_limit(rule).optimum.round(1)
    array([2.])
    """
    chain = _Chain(moves, features, rewards, discount)

    def td(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        move = chain.move(memory["state"], x, rng)
        return move.error * move.phi, {"state": move.state}

    return UpdateRule(td, start_or_origin(x0, chain.dim), {"state": 0})


def tdc(
    moves: ArrayLike,
    features: ArrayLike,
    rewards: ArrayLike,
    discount: float,
    *,
    ratio: float = 1.0,
    x0: ArrayLike | None = None,
) -> UpdateRule:
    """Make TDC, which is TD(0) with a correction that turns it into a gradient method.

    With the features φ of a state and φ′ of the next, and the error δ = r + γ φ′·θ − φ·θ, a step is

        θ ← θ + η (δ φ − γ (φ·w) φ′),      w ← w + η ρ (δ − φ·w) φ.

    θ tends to TD(0)'s fixed point, and w to 0. With A = E φ(φ − γφ′)ᵀ and C = E φφᵀ, the rows of J
    are [−A, Aᵀ − C] and [−ρA, −ρC].

    x is θ followed by w. For two time scales, give w's coordinates a schedule that falls more
    slowly. The chain starts in state 0, and its state is the memory.

    Parameters
    ----------
    moves : array_like
        The chance of going from each row's state to each column's.
    features : array_like
        φ, as (states, dim).
    rewards : array_like
        r, for leaving each state.
    discount : float
        γ, from 0 up to but not including 1.
    ratio : float
        ρ, the factor by which w's direction is scaled.
    x0 : array_like, optional
        The start of θ and w, as 2 × dim numbers. By default the origin.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    References
    ----------
    Sutton and others, *Fast Gradient-Descent Methods for Temporal-Difference Learning with Linear
    Function Approximation*, ICML 2009.

    Examples
    --------
    >>> from limitcore import rules
    >>> rule = rules.tdc([[0.9, 0.1], [0.1, 0.9]], [[1.0], [1.0]], [0.0, 2.0], 0.5)
    >>> rule.names
    ('theta[0]', 'w[0]')
    """
    chain = _Chain(moves, features, rewards, discount)
    rho = inputs.positive("ratio", ratio)

    def tdc(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        theta, w = x[:, : chain.dim], x[:, chain.dim :]
        move = chain.move(memory["state"], theta, rng)
        expected_error = (move.phi * w).sum(axis=1, keepdims=True)
        of_theta = move.error * move.phi - expected_error * move.discounted_next
        of_w = rho * (move.error - expected_error) * move.phi
        return np.concatenate([of_theta, of_w], axis=1), {"state": move.state}

    return _with_weights(tdc, chain.dim, x0)


def gtd2(
    moves: ArrayLike,
    features: ArrayLike,
    rewards: ArrayLike,
    discount: float,
    *,
    ratio: float = 1.0,
    x0: ArrayLike | None = None,
) -> UpdateRule:
    """Make GTD2, which descends the projected Bellman error with the help of second weights w.

    With the features φ of a state and φ′ of the next, and the error δ = r + γ φ′·θ − φ·θ, a step is

        θ ← θ + η (φ·w) (φ − γφ′),      w ← w + η ρ (δ − φ·w) φ.

    θ tends to TD(0)'s fixed point, and w to 0. With A = E φ(φ − γφ′)ᵀ and C = E φφᵀ, the rows of J
    are [0, Aᵀ] and [−ρA, −ρC]. The noise reaches θ only through w.

    x is θ followed by w. For two time scales, give w's coordinates a schedule that falls more
    slowly. The chain starts in state 0, and its state is the memory.

    Parameters
    ----------
    moves : array_like
        The chance of going from each row's state to each column's.
    features : array_like
        φ, as (states, dim).
    rewards : array_like
        r, for leaving each state.
    discount : float
        γ, from 0 up to but not including 1.
    ratio : float
        ρ, the factor by which w's direction is scaled.
    x0 : array_like, optional
        The start of θ and w, as 2 × dim numbers. By default the origin.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    References
    ----------
    Sutton and others, *Fast Gradient-Descent Methods for Temporal-Difference Learning with Linear
    Function Approximation*, ICML 2009.

    Examples
    --------
    >>> from limitcore import rules
    >>> rule = rules.gtd2([[0.9, 0.1], [0.1, 0.9]], [[1.0], [1.0]], [0.0, 2.0], 0.5)
    >>> rule.names
    ('theta[0]', 'w[0]')
    """
    chain = _Chain(moves, features, rewards, discount)
    rho = inputs.positive("ratio", ratio)

    def gtd2(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        theta, w = x[:, : chain.dim], x[:, chain.dim :]
        move = chain.move(memory["state"], theta, rng)
        expected_error = (move.phi * w).sum(axis=1, keepdims=True)
        of_theta = expected_error * (move.phi - move.discounted_next)
        of_w = rho * (move.error - expected_error) * move.phi
        return np.concatenate([of_theta, of_w], axis=1), {"state": move.state}

    return _with_weights(gtd2, chain.dim, x0)


def _with_weights(direction: Direction, dim: int, x0: ArrayLike | None) -> UpdateRule:
    """Make the rule whose x is θ followed by w."""
    names = [f"{part}[{i}]" for part in ("theta", "w") for i in range(dim)]
    return UpdateRule(direction, start_or_origin(x0, 2 * dim), {"state": 0}, names=names)


class _Move(NamedTuple):
    """One move of the chain, with a row for each replica."""

    state: NDArray[np.int64]
    """Where it ends."""
    phi: Array
    """The features of the state that it leaves."""
    discounted_next: Array
    """γφ′, for the features φ′ of the state that it reaches."""
    error: Array
    """δ = r + γ φ′·θ − φ·θ, as a column."""


class _Chain:
    """A Markov chain whose states have features and rewards."""

    def __init__(
        self, moves: ArrayLike, features: ArrayLike, rewards: ArrayLike, discount: float
    ) -> None:
        chances = stochastic_matrix("moves", moves)
        self._below = thresholds_of(chances)
        self._discount = decay_rate("discount", discount)
        self._features = Lookup(inputs.array("features", features))
        self._rewards = Lookup(inputs.vector("rewards", rewards, len(chances)))
        if self._features.ndim != 2 or len(self._features) != len(chances):
            raise InputError(
                f"features must have a row for each of the {len(chances)} states, but has shape "
                f"{self._features.shape}."
            )
        self.dim: int = self._features.shape[1]

    def move(self, here: NDArray[np.int64], theta: Array, rng: Generator) -> _Move:
        there = drawn_from(self._below[here], rng)
        phi = self._features[here]
        discounted_next = self._discount * self._features[there]
        error = self._rewards[here] + ((discounted_next - phi) * theta).sum(axis=1)
        return _Move(there, phi, discounted_next, error[:, None])
