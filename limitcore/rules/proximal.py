"""Stochastic gradient descent with a constraint or a penalty."""

from numpy.random import Generator
from numpy.typing import ArrayLike

from limitcore.inputs import Array
from limitcore.rules.problems import Gradients, start_of
from limitcore.rules.rule import Memory, Prox, UpdateRule


def projected_sgd(problem: Gradients, prox: Prox, *, x0: ArrayLike | None = None) -> UpdateRule:
    """Make projected SGD: x ← the projection of x − ηg.

    Its limit lives in the tangent space of the constraints that are active at the minimum.

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g.
    prox : callable
        The projection ``prox(y, eta)``, such as `prox.box`, `ball`, `simplex` or `affine`.
    x0 : array_like, optional
        The start. By default the origin. The first step projects it.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, prox, rules
    >>> rule = rules.projected_sgd(Quadratic([[1, 0], [0, 1]], noise_cov=1.0), prox.box([1, -1]))
    >>> limits.rule_limit(rule).active
    ('x[0] is held at 1',)
    """
    return _sgd("projected_sgd", problem, prox, x0)


def proximal_sgd(problem: Gradients, prox: Prox, *, x0: ArrayLike | None = None) -> UpdateRule:
    """Make proximal SGD, which minimises the loss plus a penalty: x ← prox(x − ηg, η).

    Parameters
    ----------
    problem : Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient
        It gives the stochastic gradient g of the loss.
    prox : callable
        The proximal map ``prox(y, eta)`` of η times the penalty, such as `prox.soft_threshold`.
    x0 : array_like, optional
        The start. By default the origin.

    Returns
    -------
    UpdateRule
        For `discrete.iterate` and `limits.rule_limit`.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic, prox, rules
    >>> rule = rules.proximal_sgd(Quadratic([[1.0]], noise_cov=1.0), prox.soft_threshold(0.5))
    >>> limits.rule_limit(rule).active
    ('x[0] is held at 0',)
    """
    return _sgd("proximal_sgd", problem, prox, x0)


def _sgd(name: str, problem: Gradients, prox: Prox, x0: ArrayLike | None) -> UpdateRule:
    def direction(x: Array, memory: Memory, eta: float, rng: Generator) -> tuple[Array, Memory]:
        return -problem.stochastic_gradient(x, rng), {}

    direction.__name__ = name
    return UpdateRule(direction, start_of(problem, x0), prox=prox)
