"""Stochastic gradient descent across clients: with a server, and with none."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.problems import Gradients, start_of, stochastic_matrix
from limitcore.rules.rule import Memory, UpdateRule

_MOST = 1024


def fedavg(
    problem: Gradients, local_steps: int = 4, sampled: int = 2, *, x0: ArrayLike | None = None
) -> UpdateRule:
    """Make FedAvg: some clients each take a few steps of SGD from x, and x becomes their mean.

    One step of the rule is a round. Its clients are drawn by their weights, with replacement. So
    J is −H times the local steps, and Σ also has the clients' differences in it.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g. If it has no clients, all share it.
    local_steps : int
        The steps that each client takes in a round, of the size η.
    sampled : int
        How many clients take part in a round.
    x0 : array_like, optional
        The start. By default the origin.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, rules
    >>> limit = limits.rule_limit(rules.fedavg(Quadratic([[1.0]], noise_cov=1.0), 4, 2))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-4.]]), array([[2.]]))
    """
    start, steps = start_of(problem, x0), inputs.count("local_steps", local_steps, most=_MOST)
    shares, count = problem.feasible.shares, inputs.count("sampled", sampled, most=_MOST)

    def fedavg(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        clients = rng.choice(len(shares), (len(x), count), p=shares)
        total = np.zeros((len(x), count, len(start)))  # Of each client's gradients so far.
        for _ in range(steps):
            total = total + problem.stochastic_gradient(x[:, None] - eta * total, rng, clients)
        return -total.mean(axis=1), {}

    return UpdateRule(fedavg, start)


def gossip(problem: Gradients, mixing: ArrayLike, *, x0: ArrayLike | None = None) -> UpdateRule:
    """Make gossip SGD: each agent takes a step of SGD, and then averages with its neighbours.

    x is the agents' mean, and the memory holds their distances from it. Those are of the order η,
    so the limit does not depend on the mixing matrix. The size from which it holds does.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g. Each of its clients is an agent. If it has none, all
        agents share it.
    mixing : array_like
        W, where agent i takes the mean Σⱼ W[i, j] xⱼ. Its rows and its columns each sum to 1.
    x0 : array_like, optional
        The start. By default the origin.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, rules
    >>> ring = [[0.75, 0.25], [0.25, 0.75]]
    >>> limit = limits.rule_limit(rules.gossip(Quadratic([[1.0]], noise_cov=1.0), ring))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-1.]]), array([[0.5]]))
    """
    start, matrix = start_of(problem, x0), _checked_mixing(mixing, len(problem.feasible.shares))
    agents = np.arange(len(matrix))
    weights = (problem.feasible.shares * len(problem.feasible.shares))[:, None]

    def gossip(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        offsets = memory["offsets"]
        gradients = weights * problem.stochastic_gradient(x[:, None] + offsets, rng, agents)
        mean = gradients.mean(axis=1, keepdims=True)
        mixed = matrix @ (offsets - eta * (gradients - mean))
        return -mean[:, 0], {"offsets": mixed - mixed.mean(axis=1, keepdims=True)}

    return UpdateRule(gossip, start, {"offsets": np.zeros((len(matrix), len(start)))})


def _checked_mixing(mixing: ArrayLike, clients: int) -> Array:
    matrix = stochastic_matrix("mixing", mixing)
    stochastic_matrix("The transpose of mixing", matrix.T)
    if clients not in (1, len(matrix)):
        raise InputError(f"mixing has {len(matrix)} rows, but the problem has {clients} clients.")
    if np.abs(np.linalg.eigvals(matrix - 1 / len(matrix))).max() > 1 - 1e-9:
        raise InputError(
            "With this mixing the agents never agree. Connect them all, and let one of them keep "
            "some of its own value."
        )
    return matrix
