"""Stochastic gradient descent with momentum, and with adaptive steps."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.inputs import Array
from limitcore.rules.problems import Gradients, decay_rate, start_of
from limitcore.rules.rule import Memory, UpdateRule


def heavy_ball(
    problem: Gradients, momentum: float = 0.9, *, x0: ArrayLike | None = None
) -> UpdateRule:
    """Make SGD with Polyak's heavy-ball momentum: v ← βv + g(x), and x ← x − ηv.

    Its limit is that of plain SGD with the step η/(1 − β). So J = −H/(1 − β), and Σ is the
    gradient's covariance over (1 − β)².

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g.
    momentum : float
        β, from 0 up to but not including 1.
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
    >>> limit = limits.rule_limit(rules.heavy_ball(Quadratic([[1.0]], noise_cov=1.0), 0.5))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-2.]]), array([[4.]]))
    """
    start, beta = start_of(problem, x0), decay_rate("momentum", momentum)

    def heavy_ball(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        velocity = beta * memory["velocity"] + problem.stochastic_gradient(x, rng)
        return -velocity, {"velocity": velocity}

    return UpdateRule(heavy_ball, start, {"velocity": 0 * start})


def nesterov(
    problem: Gradients, momentum: float = 0.9, *, x0: ArrayLike | None = None
) -> UpdateRule:
    """Make SGD with Nesterov's momentum: v ← βv + g, and x ← x − η(g + βv), with g taken at x.

    x is the parameter of PyTorch's `SGD(lr=η, momentum=β, nesterov=True)`, and of Optax's
    `sgd(learning_rate=η, momentum=β, nesterov=True)`. v is their `momentum_buffer` and `trace`. It
    holds no factor of η, so that is true of falling steps too.

    Sutskever's form follows y = x + ηβv in place of x, and takes its gradient at y − ηβv. The two
    differ by a term of the order η, so both have the heavy ball's limit.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g.
    momentum : float
        β, from 0 up to but not including 1.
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
    >>> limit = limits.rule_limit(rules.nesterov(Quadratic([[1.0]], noise_cov=1.0), 0.5))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-2.]]), array([[4.]]))
    """
    start, beta = start_of(problem, x0), decay_rate("momentum", momentum)

    def nesterov(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        gradient = problem.stochastic_gradient(x, rng)
        velocity = beta * memory["velocity"] + gradient
        return -(gradient + beta * velocity), {"velocity": velocity}

    return UpdateRule(nesterov, start, {"velocity": 0 * start})


def rmsprop(
    problem: Gradients, decay: float = 0.99, epsilon: float = 1e-8, *, x0: ArrayLike | None = None
) -> UpdateRule:
    """Make RMSProp: v ← βv + (1 − β)g², and x ← x − ηg/(√v + ε).

    Here β stays fixed as η tends to 0. Since v includes the latest gradient, skewed noise moves x*
    off the minimum.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g.
    decay : float
        β, from 0 up to but not including 1.
    epsilon : float
        It is added to √v.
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
    >>> limit = limits.rule_limit(rules.rmsprop(Quadratic([[1.0]], noise_cov=1.0)))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-1.]]), array([[1.]]))
    """
    start, beta = start_of(problem, x0), decay_rate("decay", decay)
    floor = inputs.nonnegative("epsilon", epsilon)

    def rmsprop(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        gradient = problem.stochastic_gradient(x, rng)
        square = beta * memory["square"] + (1 - beta) * gradient**2
        return -gradient / (np.sqrt(square) + floor), {"square": square}

    return UpdateRule(rmsprop, start, {"square": 0 * start})


def adam(
    problem: Gradients,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    *,
    x0: ArrayLike | None = None,
) -> UpdateRule:
    """Make Kingma and Ba's Adam: x ← x − ηm/(√v + ε), for running means m of g and v of g².

    Both means are corrected for their start at 0. Their decay rates stay fixed as η tends to 0, so
    the limit holds once η is small beside 1 − β₁, and it takes longer to measure as β₂ nears 1.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g.
    beta1 : float
        The decay rate of m.
    beta2 : float
        The decay rate of v.
    epsilon : float
        It is added to √v.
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
    >>> limit = limits.rule_limit(rules.adam(Quadratic([[1.0]], noise_cov=1.0), 0.8, 0.9))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-1.]]), array([[1.]]))
    """
    start, floor = start_of(problem, x0), inputs.nonnegative("epsilon", epsilon)
    b1, b2 = decay_rate("beta1", beta1), decay_rate("beta2", beta2)

    def adam(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        gradient = problem.stochastic_gradient(x, rng)
        m = b1 * memory["m"] + (1 - b1) * gradient
        v = b2 * memory["v"] + (1 - b2) * gradient**2
        weights = memory["weights"] * [b1, b2] + [1 - b1, 1 - b2]  # Each is 1 − βⁿ.
        step = m / (weights[:, :1] * (np.sqrt(v / weights[:, 1:]) + floor))
        return -step, {"m": m, "v": v, "weights": weights}

    return UpdateRule(adam, start, {"m": 0 * start, "v": 0 * start, "weights": [0.0, 0.0]})


def sign_sgd(problem: Gradients, *, x0: ArrayLike | None = None) -> UpdateRule:
    """Make sign SGD: x ← x − η sign(g).

    It settles where each coordinate of the gradient has the median 0.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g.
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
    >>> limit = limits.rule_limit(rules.sign_sgd(Quadratic([[1.0]], noise_cov=1.0)))
    >>> limit.jacobian.round(1), limit.noise_cov.round(1)
    (array([[-0.8]]), array([[1.]]))
    """

    def sign_sgd(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        return -np.sign(problem.stochastic_gradient(x, rng)), {}

    return UpdateRule(sign_sgd, start_of(problem, x0))
