"""Q-learning along one trajectory of a Markov decision process."""

import warnings

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components

from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array
from limitcore.lookup import Lookup
from limitcore.rules.problems import decay_rate, drawn_from, rows_of_chances, thresholds_of
from limitcore.rules.rule import Memory, UpdateRule

_TIE = 1e-9
"""Two values are equal if they differ by this share of the largest."""


def q_learning(
    moves: ArrayLike,
    rewards: ArrayLike,
    discount: float,
    policy: ArrayLike | None = None,
    *,
    x0: ArrayLike | None = None,
) -> UpdateRule:
    """Make Watkins's Q-learning: Q(s, a) ← Q(s, a) + η (r + γ maxᵦ Q(s′, b) − Q(s, a)).

    It is asynchronous. One trajectory starts in state 0 and follows a fixed policy, and each step
    updates the one pair that it visits. η depends on the number of all steps, and not of visits.

    x holds Q row by row, so Q(s, a) is x[s × actions + a], and x* is Q*. Let D be the diagonal
    matrix of the pairs' shares of the visits. Then J = −D(I − γP), where P leads from a pair to the
    next state and its best action. Σ is D times each pair's variance of r + γ maxᵦ Q*(s′, b). That
    needs one best action in each state, and there is a warning if two are tied.

    Parameters
    ----------
    moves : array_like
        The chance of each next state, as (states, actions, states).
    rewards : array_like
        r, as (states, actions). Or as (states, actions, states), if it depends on the next state.
    discount : float
        γ, from 0 up to but not including 1.
    policy : array_like, optional
        The chance of each action in each state, as (states, actions). By default all are equal.
        The trajectory must keep visiting every pair.
    x0 : array_like, optional
        Q at the start, as (states, actions) or row by row. By default 0.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    Examples
    --------
    Action 0 mostly stays in a state, and action 1 mostly leaves it. Only state 1 pays.

    >>> import limits
    >>> from limitcore import rules
    >>> moves = [[[0.8, 0.2], [0.2, 0.8]], [[0.2, 0.8], [0.8, 0.2]]]
    >>> rule = rules.q_learning(moves, [[0, 0], [1, 1]], 0.5)
    >>> limits.rule_limit(rule).optimum.reshape(2, 2).round(1)
    array([[0.5, 0.8],
           [1.8, 1.5]])
    """
    chances = _checked_moves(moves)
    states, actions, _ = chances.shape
    payments = _checked_rewards(rewards, states, actions)
    gamma = decay_rate("discount", discount)
    behaviour = _checked_policy(policy, chances)
    _warn_of_a_tie(_optimal_values(chances, payments, gamma), gamma)

    pairs = np.arange(states * actions)
    action_below = thresholds_of(behaviour)
    state_below = thresholds_of(chances.reshape(len(pairs), states))
    reward = Lookup(payments.ravel())

    def q_learning(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        here = memory["state"]
        pair = here * actions + drawn_from(action_below[here], rng)
        there = drawn_from(state_below[pair], rng)
        replicas = np.arange(len(x))
        values = x.reshape(len(x), states, actions).max(axis=2)
        error = reward[pair * states + there] + gamma * values[replicas, there] - x[replicas, pair]
        return np.where(pair[:, None] == pairs, error[:, None], 0.0), {"state": there}

    names = [f"Q[{state},{action}]" for state in range(states) for action in range(actions)]
    return UpdateRule(q_learning, _start(x0, states, actions), {"state": 0}, names=names)


def _checked_moves(moves: ArrayLike) -> Array:
    chances = inputs.array("moves", moves)
    if chances.ndim != 3 or len(chances) != chances.shape[2] or not chances.size:
        raise InputError(
            f"moves must have the shape (states, actions, states), but has {chances.shape}. "
            "moves[s][a] is the law of the state that follows the action a in the state s."
        )
    return rows_of_chances("moves", chances)


def _checked_rewards(rewards: ArrayLike, states: int, actions: int) -> Array:
    """Give the reward of each state, action and next state."""
    given = inputs.array("rewards", rewards)
    if given.shape not in ((states, actions), (states, actions, states)):
        raise InputError(
            f"rewards must have the shape {(states, actions)}, for the states and the actions, or "
            f"{(states, actions, states)} with the next states. It has {given.shape}."
        )
    return np.broadcast_to(given.reshape(states, actions, -1), (states, actions, states))


def _checked_policy(policy: ArrayLike | None, chances: Array) -> Array:
    states, actions, _ = chances.shape
    behaviour = np.full((states, actions), 1 / actions)
    if policy is not None:
        behaviour = inputs.array("policy", policy)
    if behaviour.shape != (states, actions):
        raise InputError(
            f"policy must have the shape {(states, actions)}, for the states and the actions, but "
            f"has {behaviour.shape}."
        )
    behaviour = rows_of_chances("policy", behaviour)
    if not behaviour.all():
        state, action = np.argwhere(behaviour == 0)[0]
        raise InputError(
            f"policy never takes the action {action} in the state {state}, so its value would "
            "never be learnt. Give every action some chance."
        )
    _, classes = connected_components(chances.any(axis=1), connection="strong")
    if (apart := np.flatnonzero(classes != classes[0])).size:
        raise InputError(
            f"The trajectory cannot go both ways between the states 0 and {apart[0]}, so some "
            "values would never be learnt. In moves, let a final state lead to a new start."
        )
    return behaviour


def _start(x0: ArrayLike | None, states: int, actions: int) -> Array:
    if x0 is None:
        return np.zeros(states * actions)
    start = inputs.array("x0", x0)
    if start.shape == (states, actions):
        return start.ravel()
    return inputs.vector("x0", x0, states * actions)


def _optimal_values(chances: Array, payments: Array, gamma: float) -> Array:
    """Find Q* by policy iteration."""
    states = np.arange(len(chances))
    rewards = (chances * payments).sum(axis=2)
    chosen = rewards.argmax(axis=1)
    while True:
        system = np.eye(len(states)) - gamma * chances[states, chosen]
        q = rewards + gamma * chances @ np.linalg.solve(system, rewards[states, chosen])
        improves = q.max(axis=1) - q[states, chosen] > _TIE * np.abs(q).max()
        if not improves.any():
            return np.asarray(q)
        chosen = np.where(improves, q.argmax(axis=1), chosen)


def _warn_of_a_tie(q: Array, gamma: float) -> None:
    is_best = q >= q.max(axis=1, keepdims=True) - _TIE * np.abs(q).max()
    tied = np.flatnonzero(is_best.sum(axis=1) > 1)
    if tied.size and gamma > 0:
        first, second = np.flatnonzero(is_best[tied[0]])[:2]
        warnings.warn(
            f"In the state {tied[0]}, the actions {first} and {second} are both best. So the mean "
            "direction has a kink at Q*, and the rescaled error has no normal limit. The rule can "
            "be run, but for that limit, change a reward to break the tie.",
            LimitWarning,
            stacklevel=3,
        )
