"""Temporal-difference learning along one path of a Markov chain."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.lookup import Lookup
from limitcore.rules.problems import decay_rate, stochastic_matrix
from limitcore.rules.rule import Memory, UpdateRule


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
    chances, gamma = stochastic_matrix("moves", moves), decay_rate("discount", discount)
    phi, reward = (
        Lookup(inputs.array("features", features)),
        Lookup(inputs.vector("rewards", rewards, len(chances))),
    )
    if phi.ndim != 2 or len(phi) != len(chances):
        raise InputError(
            f"features must have a row for each of the {len(chances)} states, but has shape "
            f"{phi.shape}."
        )
    below, dim = Lookup(chances.cumsum(axis=1)[:, :-1]), phi.shape[1]

    def td(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        here = memory["state"]
        there = (rng.random((len(x), 1)) > below[here]).sum(axis=1)
        error = reward[here] + ((gamma * phi[there] - phi[here]) * x).sum(axis=1)
        return error[:, None] * phi[here], {"state": there}

    start = np.zeros(dim) if x0 is None else inputs.vector("x0", x0, dim)
    return UpdateRule(td, start, {"state": 0})
