"""Stochastic gradient descent across clients: with a server, and with none."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.lookup import Lookup
from limitcore.rules.problems import Gradients, start_of, stochastic_matrix
from limitcore.rules.rule import Memory, UpdateRule

_MOST = 1024


def fedavg(
    problem: Gradients, local_steps: int = 4, sampled: int = 2, *, x0: ArrayLike | None = None
) -> UpdateRule:
    """Make FedAvg: some clients each take a few steps of SGD from x, and x takes their mean move.

    One step of the rule is a round. It draws m of the K clients, all equally likely and without
    replacement. The move of a client whose weight is w counts Kw/m times, which is 1/m if the
    weights are equal. So x* is the optimum of the weighted loss, and J is −H times the local steps.
    Dividing by the drawn clients' total weight instead would move x*.

    The clients' differences add to Σ in proportion to 1/m − 1/K. With all the clients and exact
    gradients, a round has no noise.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g. If it has no clients, `sampled` copies share it.
    local_steps : int
        The steps that each client takes in a round, of the size η.
    sampled : int
        How many clients take part in a round, m. It is at most the number of clients.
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
    count = inputs.count("sampled", sampled, most=_MOST)
    shares = problem.feasible.shares
    if 1 < len(shares) < count:
        raise InputError(
            f"sampled is {count}, but the problem has only {len(shares)} clients, and none is "
            f"drawn twice in a round. Take sampled = {len(shares)} or fewer."
        )
    weights = Lookup(len(shares) * shares / count)

    def fedavg(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        clients = _drawn_clients(len(shares), count, len(x), rng)
        total = np.zeros((len(x), count, len(start)))  # Of each client's gradients so far.
        for _ in range(steps):
            total = total + problem.stochastic_gradient(x[:, None] - eta * total, rng, clients)
        return -(weights[clients][..., None] * total).sum(axis=1), {}

    return UpdateRule(fedavg, start)


def _drawn_clients(clients: int, count: int, replicas: int, rng: Generator) -> NDArray[np.int64]:
    """Draw `count` different clients for each replica. A problem's only client is repeated.

    This is Floyd's algorithm. Unlike a shuffle, its work does not grow with the number of clients.
    """
    if clients in (1, count):
        return np.arange(count) % clients
    drawn = rng.integers(clients - count + 1, size=(replicas, 1))
    for highest in range(clients - count + 1, clients):
        candidate = rng.integers(highest + 1, size=(replicas, 1))
        is_taken = (drawn == candidate).any(axis=1, keepdims=True)
        drawn = np.concatenate([drawn, np.where(is_taken, highest, candidate)], axis=1)
    return drawn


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
