"""The three softmax problems of the LPSA paper, generated from a seed.

Client k has features a ~ N(νₖ, D) with D = diag(j^(−1.2)), and labels argmax(Wₖ a + bₖ). The
intercept is the first feature. The default ridges are twice the paper's λ, for a penalty λ‖w‖².
"""

import numpy as np
from numpy.typing import NDArray

from limitcore import inputs
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.projected.feasible import check_size
from limitcore.projected.regression import Softmax

_MOST_NUMBERS = 2**27
_BATCH = 4


def iid(
    *,
    clients: int = 100,
    features: int = 60,
    classes: int = 10,
    rows: int = 100,
    ridge: float = 0.01,
    batch: int = _BATCH,
    weights: str = "equal",
    rng: Seed = 0,
) -> Softmax:
    """The LPSA paper's IID data: a federated softmax problem with one true model for all clients.

    The entries of W and b are N(0, 1). Client k has features a ~ N(νₖ, D), with νₖ ~ N(0, I) and
    D = diag(j^(−1.2)), and labels argmax(W a + b).

    Parameters
    ----------
    clients
        The number of clients.
    features
        The number of features, not counting the intercept.
    classes
        The number of classes. One that no row falls in is left out.
    rows
        The mean number of rows of a client. Each client's own number is a Poisson draw.
    ridge
        The penalty is ½ ridge ‖w‖². The paper's λ‖w‖² is a ridge of 2λ.
    batch
        How many rows each client draws at each step.
    weights
        The clients' weights in the average: "equal", or "rows" for weights in proportion to their
        rows.
    rng
        The seed of the data, or a NumPy generator.

    Returns
    -------
    Softmax
        The problem. Its first feature is the intercept.

    References
    ----------
    Liang, Han, Li and Zhang, *Asymptotic Behaviors of Projected Stochastic Approximation: A Jump
    Diffusion Perspective*, NeurIPS 2022.

    Examples
    --------
    >>> from limitcore import datasets
    >>> datasets.iid(clients=4, features=3, classes=3, rows=50)
    Softmax(... rows, 4 clients, 4 features × 3 classes, ridge=0.01)
    """
    data = _Data(clients, features, classes, rows, rng)
    return Softmax(*data.draw(*data.shared()), ridge=ridge, batch=batch, weights=weights)


def synthetic(
    a: float = 1.0,
    b: float = 1.0,
    *,
    clients: int = 20,
    features: int = 10,
    classes: int = 5,
    rows: int = 50,
    ridge: float = 1.0,
    batch: int = _BATCH,
    weights: str = "equal",
    rng: Seed = 0,
) -> Softmax:
    """The LPSA paper's Synthetic(a, b) data: a federated softmax problem whose clients differ.

    Client k has its own Wₖ and bₖ, whose entries are N(μₖ, 1) with μₖ ~ N(0, a). Its features are
    z ~ N(νₖ, D), with D = diag(j^(−1.2)), νₖ ~ N(Bₖ, I) and Bₖ ~ N(0, bI). Its labels are
    argmax(Wₖ z + bₖ).

    Parameters
    ----------
    a
        The variance of μₖ, the centre of a client's model.
    b
        The variance of Bₖ, the centre of a client's features.
    clients
        The number of clients.
    features
        The number of features, not counting the intercept.
    classes
        The number of classes. One that no row falls in is left out.
    rows
        The mean number of rows of a client. Each client's own number is a Poisson draw.
    ridge
        The penalty is ½ ridge ‖w‖². The paper's λ‖w‖² is a ridge of 2λ.
    batch
        How many rows each client draws at each step.
    weights
        The clients' weights in the average: "equal", or "rows" for weights in proportion to their
        rows.
    rng
        The seed of the data, or a NumPy generator.

    Returns
    -------
    Softmax
        The problem. Its first feature is the intercept.

    References
    ----------
    Liang, Han, Li and Zhang, *Asymptotic Behaviors of Projected Stochastic Approximation: A Jump
    Diffusion Perspective*, NeurIPS 2022.

    Examples
    --------
    >>> from limitcore import datasets
    >>> datasets.synthetic(1, 1)
    Softmax(... rows, 20 clients, 11 features × 5 classes, ridge=1)
    """
    data = _Data(clients, features, classes, rows, rng)
    normal, (count, *_) = data.rng.normal, data.shape
    models = normal(normal(0, inputs.nonnegative("a", a) ** 0.5, (count, 1, 1)), 1, data.shape)
    centres = normal(normal(0, inputs.nonnegative("b", b) ** 0.5, data.centres), 1)
    return Softmax(*data.draw(models, centres), ridge=ridge, batch=batch, weights=weights)


def lincons(
    *,
    constraints: int = 400,
    clients: int = 100,
    features: int = 60,
    classes: int = 10,
    rows: int = 100,
    ridge: float = 0.1,
    batch: int = _BATCH,
    rng: Seed = 0,
) -> Softmax:
    """The LPSA paper's linearly constrained problem: softmax regression under Aᵀw = 0.

    The rows are those of `iid` with the same seed, pooled in one table. A has N(0, 1) entries.

    Parameters
    ----------
    constraints
        The number of constraints. It must be less than the number of weights.
    clients
        The number of clients whose rows are pooled.
    features
        The number of features, not counting the intercept.
    classes
        The number of classes. One that no row falls in is left out.
    rows
        The mean number of rows of a client. Each client's own number is a Poisson draw.
    ridge
        The penalty is ½ ridge ‖w‖². The paper's λ‖w‖² is a ridge of 2λ.
    batch
        How many rows are drawn at each step.
    rng
        The seed of the data, or a NumPy generator.

    Returns
    -------
    Softmax
        The problem. Its first feature is the intercept.

    References
    ----------
    Liang, Han, Li and Zhang, *Asymptotic Behaviors of Projected Stochastic Approximation: A Jump
    Diffusion Perspective*, NeurIPS 2022.

    Examples
    --------
    >>> from limitcore import datasets
    >>> datasets.lincons(constraints=5, clients=4, features=3, classes=3, rows=50).dim
    12
    """
    data = _Data(clients, features, classes, rows, rng)
    table, labels, _ = data.draw(*data.shared())
    size = len(np.unique(labels)) * table.shape[1]
    matrix = data.rng.normal(size=(inputs.count("constraints", constraints, most=size - 1), size))
    return Softmax(table, labels, constraints=matrix, ridge=ridge, batch=batch)


class _Data:
    def __init__(self, clients: int, features: int, classes: int, rows: int, rng: Seed) -> None:
        clients, features = inputs.count("clients", clients), inputs.count("features", features)
        classes, self.rows = inputs.count("classes", classes), inputs.count("rows", rows)
        check_size(classes * (features + 1), clients)
        if clients * self.rows * (features + classes) > _MOST_NUMBERS:
            raise InputError(
                f"clients × rows × (features + classes) is over the limit of {_MOST_NUMBERS:,}. "
                "Use fewer."
            )
        self.shape, self.centres = (clients, classes, features + 1), (clients, features)
        self.rng = Source(inputs.seed(rng), "data set").generator()

    def shared(self) -> tuple[Array, Array]:
        model = self.rng.normal(size=self.shape[1:])
        return np.broadcast_to(model, self.shape), self.rng.normal(size=self.centres)

    def draw(self, models: Array, centres: Array) -> tuple[Array, Array, NDArray[np.intp]]:
        """The features, labels and clients of a data set with these models and feature means."""
        counts = np.maximum(self.rng.poisson(self.rows, len(models)), 1)
        owners = np.repeat(np.arange(len(models)), counts)
        deviations = np.arange(1, centres.shape[1] + 1) ** -0.6
        table = np.pad(
            self.rng.normal(centres[owners], deviations), [(0, 0), (1, 0)], constant_values=1.0
        )
        parts = np.split(table, np.cumsum(counts)[:-1])
        labels = np.concatenate([(a @ w.T).argmax(1) for a, w in zip(parts, models, strict=True)])
        return table, labels, owners
