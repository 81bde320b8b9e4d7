"""Regressions with a ridge, on one table or across clients."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise
from typing import ClassVar, Required, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax

from limitcore import inputs
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.lookup import Lookup
from limitcore.posterior import Posterior
from limitcore.projected.feasible import Feasible
from limitcore.projected.problem import Problem, gaussian_noise
from limitcore.projected.table import Table, categories, design_matrix
from limitcore.schedule import PowerLaws

LARGEST_BATCH = 4096
_NUMBERS_AT_ONCE = 2**19
_SEPARABLE = (
    "The data are separable: a hyperplane splits some labels from the others, so the weights grow "
    "without bound. Add a ridge, or raise it."
)


class RegressionOptions(TypedDict, total=False):
    ridge: Required[float]
    batch: int
    weights: str
    noise_cov: ArrayLike | None
    constraints: ArrayLike | None
    rhs: ArrayLike | None


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Regression(Problem):
    """What the regressions share. `LeastSquares` describes the model and the arguments."""

    features: Array
    """Sorted by client."""
    targets: Array
    offsets: NDArray[np.int64]
    """Client k owns the rows from offsets[k] up to offsets[k + 1]."""
    outputs: int
    """A model holds one weight for each feature, for each output in turn."""
    ridge: float
    batch: int
    loss: ClassVar[str]
    """The name of the loss's derivative among the kernels' functions."""
    compiles = True

    def __init__(
        self,
        features: ArrayLike,
        labels: ArrayLike,
        clients: ArrayLike | None = None,
        *,
        ridge: float,
        batch: int = 1,
        weights: str = "equal",
        noise_cov: ArrayLike | None = None,
        constraints: ArrayLike | None = None,
        rhs: ArrayLike | None = None,
    ) -> None:
        table = inputs.array("features", features)
        if table.ndim != 2 or table.size == 0:
            raise InputError(f"features must have shape (rows, features), but has {table.shape}.")
        if weights not in ("equal", "rows"):
            raise InputError(f'weights must be "equal" or "rows", but is {inputs.shown(weights)}.')
        if noise_cov is not None and batch != 1:
            raise InputError("noise_cov replaces minibatches by full gradients. Leave batch out.")
        targets, outputs = self._encode(labels, len(table))
        names = np.zeros(len(table)) if clients is None else clients
        owners = categories("clients", names, len(table))[1]
        order, counts = np.argsort(owners, kind="stable"), np.bincount(owners)
        size = outputs * table.shape[1]
        self.__dict__.update(
            feasible=Feasible.of(size, constraints, rhs, counts ** int(weights == "rows")),
            features=inputs.frozen(table[order]),
            targets=inputs.frozen(targets[order]),
            offsets=np.concatenate([[0], np.cumsum(counts)]),
            outputs=outputs,
            ridge=inputs.nonnegative("ridge", ridge),
            batch=inputs.count("batch", batch, most=LARGEST_BATCH),
            noise_cov=None if noise_cov is None else gaussian_noise(noise_cov, size),
            summary=_summary(counts, labels if outputs > 1 else None) + self._coding(labels),
            gradient_cost=len(table) * (size + 10 * outputs) / 4,
            step_cost=batch if noise_cov is None else max(counts.mean() / 2, 1.0),
        )

    @classmethod
    def from_table(
        cls,
        table: Table,
        *,
        label: str,
        features: Sequence[str],
        client: str | None = None,
        standardize: bool = True,
        intercept: bool = True,
        **options: Unpack[RegressionOptions],
    ) -> Self:
        """Build the problem from the named columns of a table.

        Parameters
        ----------
        table
            A pandas DataFrame, or a dict of columns.
        label
            The name of the column to predict.
        features
            The names of the columns to predict it from. A column of text becomes one column of 0
            and 1 for each of its values but the first, in alphabetical order.
        client
            The name of the column that says whose each row is. By default there is one client.
        standardize
            Whether to give each feature mean 0 and variance 1, over all rows.
        intercept
            Whether to add a column of ones as the first feature.
        **options
            The class's keyword arguments. `ridge` is required.

        Returns
        -------
        LeastSquares, Logistic or Softmax
            A problem of the class on which this was called.

        Examples
        --------
        >>> from limitcore import Logistic
        >>> table = {"ill": [0, 1, 1, 0], "age": [31, 64, 45, 52], "site": ["a", "a", "b", "b"]}
        >>> Logistic.from_table(table, label="ill", features=["age"], client="site", ridge=0.1)
        Logistic(4 rows, 2 clients, 2 features, ridge=0.1)
        """
        columns, names, coding = design_matrix(table, label, features, client, standardize)
        design = np.pad(columns, [(0, 0), (int(intercept), 0)], constant_values=1.0)
        problem = cls(design, table[label], None if client is None else table[client], **options)
        listed = _listed([*(["the intercept"] if intercept else []), *names])
        problem.__dict__["summary"] += (
            f" The weights are those of {listed}{', standardised' if standardize else ''}"
            f"{', for each class in turn' if problem.outputs > 1 else ''}.{coding}"
        )
        return problem

    @abstractmethod
    def _encode(self, labels: ArrayLike, rows: int) -> tuple[Array, int]:
        """One number for each row, and the number of outputs."""

    def _coding(self, labels: ArrayLike) -> str:
        """A sentence on how the labels became numbers, if that is not plain."""
        return ""

    @abstractmethod
    def errors(self, scores: Array, targets: Array) -> Array:
        """The loss's derivative in the scores. The last axis is the outputs'."""

    @abstractmethod
    def _curvature(self, scores: Array, changes: Array) -> Array:
        """The loss's Hessian in the scores, times a change of the scores."""

    @property
    def kernel_rows(self) -> Array:
        """The features as the kernels' loss takes them."""
        return self.features

    def posterior(self) -> Posterior:
        """Give the density exp(−n f) for n rows, whose mode is the regression's optimum.

        Its likelihood is that of the summed loss, and its prior is N(0, I/(n · ridge)).
        """
        rows = len(self.features)
        if self.feasible.rank < self.feasible.size:
            raise InputError(
                "A regression with constraints has no density on its weights, and every proposal "
                "would be rejected. Remove the constraints, or write the log density in the free "
                "coordinates."
            )
        if not np.allclose(self.feasible.shares * rows, np.diff(self.offsets), rtol=1e-9):
            raise InputError(
                "The clients have equal weights but unequal numbers of rows, so their average loss "
                'is not a log likelihood. Leave the clients out, or give weights = "rows".'
            )
        if self.outputs > 1 and not self.ridge:
            raise InputError(
                "With ridge = 0 a softmax posterior has no finite integral, since adding one "
                "vector to every class's weights changes nothing. Give a ridge above 0."
            )
        return Posterior(
            loss=self.loss,
            rows=self.kernel_rows,
            targets=self.targets,
            outputs=self.outputs,
            precision=rows * self.ridge,
        )

    def sampled_gradient(self, streams: Streams) -> Callable[[Array], Array]:
        if self.noise_cov is not None:
            return super().sampled_gradient(streams)
        clients, batch = self.feasible.clients, self.batch

        def sample(x: Array) -> Array:
            u = streams.uniforms(clients * batch).reshape(len(x), clients, -1)
            picks = self.offsets[:-1, None] + (u * np.diff(self.offsets)[:, None]).astype(int)
            a, w = self.features[picks], self._blocks(x)
            errors = self.errors(a @ w.swapaxes(2, 3), self.targets[picks])
            return (self.ridge * w + errors.swapaxes(2, 3) @ a / batch).reshape(x.shape)

        return sample

    def stochastic_gradient(
        self, x: Array, rng: np.random.Generator, client: ArrayLike | None = None
    ) -> Array:
        if self.noise_cov is not None:
            return super().stochastic_gradient(x, rng, client)
        shape, shares = x.shape[:-1], self.feasible.shares
        if client is None or len(shares) == 1:
            client = rng.choice(len(shares), shape, p=shares) if len(shares) > 1 else 0
        first, count = (Lookup(a[:, None])[client] for a in (self.offsets, np.diff(self.offsets)))
        picks = first + (rng.random((*shape, self.batch)) * count).astype(int)
        a, w = Lookup(self.features)[picks], x.reshape(*shape, self.outputs, -1)
        errors = self.errors(a @ w.swapaxes(-1, -2), Lookup(self.targets)[picks])
        return (self.ridge * w + errors.swapaxes(-1, -2) @ a / self.batch).reshape(x.shape)

    def _model_gradient(self, x: Array, client: ArrayLike | None) -> Array:
        shares, models = self.feasible.shares, np.asarray(x).reshape(-1, x.shape[-1])
        own = self.gradient(np.tile(models, len(shares))).reshape(len(models), len(shares), -1)
        if client is None or len(shares) == 1:
            return (shares @ own).reshape(x.shape)
        picks = np.broadcast_to(client, x.shape[:-1]).ravel()
        return own[np.arange(len(models)), picks].reshape(x.shape)

    def step_advice(self, u: Array, schedule: PowerLaws) -> str:
        size = np.sqrt(np.mean(self.features**2, axis=0).max())
        scaling = f" Better, standardise the features: one has values near {size:.2g}."
        return super().step_advice(u, schedule) + (scaling if size > 10 else "")

    def gradient(self, x: Array) -> Array:
        """Each client's gradient ∇fₖ over all its rows, at its own copy of the weights.

        Parameters
        ----------
        x
            An array: one point of shape (dim,), or one point in each row.

        Returns
        -------
        ndarray
            The gradients, in the shape of `x`.

        Examples
        --------
        >>> import numpy as np
        >>> from limitcore import LeastSquares
        >>> problem = LeastSquares([[1], [1]], [2, 5], clients=["a", "b"], ridge=0)
        >>> problem.gradient(np.zeros(2))
        array([-2., -5.])
        """
        blocks = self._blocks(x)
        result = self.ridge * blocks
        for k, rows, targets in self._clients():
            some = max(_NUMBERS_AT_ONCE // (len(rows) * self.outputs), 1)
            for i in range(0, len(blocks), some):
                errors = self.errors(_scores(rows, blocks[i : i + some, k]), targets)
                result[i : i + some, k] += _mean_outer(errors, rows)
        return result.reshape(x.shape)

    def hessian_times(self, u: Array, changes: Array) -> Array:
        blocks = self._blocks(changes)
        result = self.ridge * blocks
        for k, rows, _ in self._clients():
            bent = self._curvature(self._scores_of(rows, u), _scores(rows, blocks[:, k]))
            result[:, k] += _mean_outer(bent, rows)
        return result.reshape(changes.shape)

    def hessian_at(self, u: Array) -> Array:
        rows, counts = self.features, np.diff(self.offsets)
        weights, scores = np.repeat(self.feasible.shares / counts, counts), self._scores_of(rows, u)
        blocks = np.empty((self.outputs, rows.shape[1]) * 2)
        columns = [
            weights[:, None] * self._curvature(scores, unit) for unit in np.eye(self.outputs)
        ]
        for c, d in combinations_with_replacement(range(self.outputs), 2):
            blocks[c, :, d] = blocks[d, :, c] = (rows.T * columns[c][:, d]) @ rows
        hessian = blocks.reshape(len(u), len(u))
        return (hessian + hessian.T) / 2 + self.ridge * np.eye(len(u))

    def noise_cov_at(self, u: Array) -> Array:
        if self.noise_cov is not None:
            return super().noise_cov_at(u)
        total = np.zeros((len(u), len(u)))
        for k, deviations in self._deviations(u):
            total += self.feasible.shares[k] ** 2 * (deviations.T @ deviations)
        return total

    def noise_terms(self, u: Array) -> Iterator[tuple[Array, float]]:
        for k, deviations in self._deviations(u) if self.noise_cov is None else ():
            count = self.batch / float(self.offsets[k + 1] - self.offsets[k])
            yield deviations * (self.feasible.shares[k] / np.sqrt(count)), count

    def noise_times(self, u: Array, changes: Array) -> Array:
        if self.noise_cov is not None:
            return super().noise_times(u, changes)
        blocks = changes.reshape(len(changes), -1, len(u))
        result = np.zeros_like(blocks)
        for k, deviations in self._deviations(u):
            result[:, k] += blocks[:, k] @ deviations.T @ deviations
        return result.reshape(changes.shape)

    def _deviations(self, u: Array) -> Iterator[tuple[int, Array]]:
        """Pieces D of each client's rows, whose DᵀD add up to its noise covariance."""
        some = max(_NUMBERS_AT_ONCE // len(u), 1)
        for k, rows, targets in self._clients():
            errors = self.errors(self._scores_of(rows, u), targets)
            # An exact fit leaves rounding errors, which are not noise.
            errors *= np.abs(errors).max() > 1e-12 * np.abs(targets).max()
            mean = _mean_outer(errors, rows)
            for i in range(0, len(rows), some):
                slopes = errors[i : i + some, :, None] * rows[i : i + some, None] - mean
                yield k, slopes.reshape(-1, len(u)) / np.sqrt(len(rows) * self.batch)

    def _clients(self) -> Iterator[tuple[int, Array, Array]]:
        for k, (first, last) in enumerate(pairwise(self.offsets)):
            yield k, self.features[first:last], self.targets[first:last]

    def _blocks(self, x: Array) -> Array:
        return x.reshape(-1, self.feasible.clients, self.outputs, self.features.shape[1])

    def _scores_of(self, rows: Array, u: Array) -> Array:
        return rows @ u.reshape(self.outputs, -1).T

    def __repr__(self) -> str:
        rows, features = self.features.shape
        classes = f" × {self.outputs} classes" if self.outputs > 1 else ""
        return (
            f"{type(self).__name__}({rows:,} rows, {self.feasible.clients:,} clients, {features} "
            f"features{classes}, ridge={self.ridge:g})"
        )


def _summary(counts: NDArray[np.intp], classes: ArrayLike | None) -> str:
    words = f"The data have {counts.sum():,} rows"
    if len(counts) > 1:
        words += f" and {len(counts):,} clients, of {counts.min():,} to {counts.max():,} rows"
    if classes is not None:
        pairs = zip(*np.unique(np.asarray(classes), return_counts=True), strict=True)
        words += f". The classes are {_listed([f'{inputs.shown(c)} ({n:,})' for c, n in pairs])}"
    return words + "."


def _are_binary(values: NDArray[np.generic]) -> bool:
    return set(values.tolist()) <= {0, 1} or set(values.tolist()) <= {-1, 1}


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:11], f"and {len(names) - 11} more"])


def _scores(rows: Array, models: Array) -> Array:
    """The scores a · w, as (models, rows, outputs), in one matrix product."""
    flat = models.reshape(-1, rows.shape[1]) @ rows.T
    return flat.reshape(len(models), -1, len(rows)).swapaxes(1, 2)


def _mean_outer(errors: Array, rows: Array) -> Array:
    """The mean over the rows of error ⊗ features."""
    turned = errors.swapaxes(-1, -2)
    return (turned.reshape(-1, len(rows)) @ rows / len(rows)).reshape(*turned.shape[:-1], -1)


class LeastSquares(Regression):
    """Linear regression, with the loss ½ (a · w − y)², on one table or across clients.

    Client k minimises fₖ(w), its mean loss plus ½ ridge ‖w‖², and f is the clients' weighted
    average. Each client holds its own copy of w, and a projection gives all of them the average.
    So LPSA on this problem is Local SGD. A state lists the clients' copies in the sorted order of
    their names.

    Parameters
    ----------
    features
        The rows a, of shape (rows, features). No intercept is added.
    labels
        The responses y, one for each row.
    clients
        The name of each row's client. By default one client holds all the rows.
    ridge
        The strength of the penalty, 0 or more.
    batch
        How many rows each client draws at each step, with replacement.
    weights
        The clients' weights in the average: "equal", or "rows" for weights in proportion to their
        rows, as in FedAvg.
    noise_cov
        If given, a step takes each client's full gradient in place of a minibatch, and adds
        Gaussian noise of this covariance. One number is a variance for every coordinate.
    constraints
        One row cᵢ for each linear constraint cᵢ · w = rhsᵢ on the shared model.
    rhs
        The right-hand sides of the constraints. By default they are 0.

    Attributes
    ----------
    features
        The rows, sorted by client.
    ridge
        The strength of the penalty.
    batch
        The size of a client's minibatch.
    noise_cov
        The covariance of the added noise, or None if the noise comes from minibatches.
    dim
        The length of a state: the number of clients times the number of weights.

    Methods
    -------
    from_table
        Build the problem from named columns.
    gradient
        Each client's mean gradient.

    Examples
    --------
    >>> from limitcore import LeastSquares
    >>> LeastSquares([[1, 0], [1, 1], [1, 2]], [0.1, 0.9, 2.2], clients=[0, 0, 1], ridge=0.1)
    LeastSquares(3 rows, 2 clients, 2 features, ridge=0.1)
    """

    loss, linear_gradient = "least_squares", True

    @property
    def minibatch_curvature(self) -> float:
        norms = np.sum(self.features**2, axis=1) * (self.noise_cov is None)
        fourth, second = (np.add.reduceat(x, self.offsets[:-1]) for x in (norms**2, norms))
        return float(np.max(fourth / np.maximum(second, 1e-300))) / self.batch

    def _encode(self, labels: ArrayLike, rows: int) -> tuple[Array, int]:
        return inputs.vector("labels", labels, rows), 1

    def errors(self, scores: Array, targets: Array) -> Array:
        return scores - targets[..., None]

    def _curvature(self, scores: Array, changes: Array) -> Array:
        return changes + 0 * scores


class Logistic(Regression):
    """Logistic regression, with the loss log(1 + exp(−y a · w)) for y = ±1.

    Client k minimises fₖ(w), its mean loss plus ½ ridge ‖w‖², and f is the clients' weighted
    average. Each client holds its own copy of w, and a projection gives all of them the average.
    So LPSA on this problem is Local SGD. A state lists the clients' copies in the sorted order of
    their names.

    Parameters
    ----------
    features
        The rows a, of shape (rows, features). No intercept is added.
    labels
        One for each row: 0 or 1, or else −1 or 1.
    clients
        The name of each row's client. By default one client holds all the rows.
    ridge
        The strength of the penalty, 0 or more.
    batch
        How many rows each client draws at each step, with replacement.
    weights
        The clients' weights in the average: "equal", or "rows" for weights in proportion to their
        rows, as in FedAvg.
    noise_cov
        If given, a step takes each client's full gradient in place of a minibatch, and adds
        Gaussian noise of this covariance. One number is a variance for every coordinate.
    constraints
        One row cᵢ for each linear constraint cᵢ · w = rhsᵢ on the shared model.
    rhs
        The right-hand sides of the constraints. By default they are 0.

    Attributes
    ----------
    features
        The rows, sorted by client.
    ridge
        The strength of the penalty.
    batch
        The size of a client's minibatch.
    noise_cov
        The covariance of the added noise, or None if the noise comes from minibatches.
    dim
        The length of a state: the number of clients times the number of weights.

    Methods
    -------
    from_table
        Build the problem from named columns.
    gradient
        Each client's mean gradient.

    Examples
    --------
    >>> from limitcore import Logistic
    >>> Logistic([[1, 0], [1, 1], [1, 2]], [0, 1, 1], clients=[0, 0, 1], ridge=0.1)
    Logistic(3 rows, 2 clients, 2 features, ridge=0.1)
    """

    loss, flat_cause = "logistic", _SEPARABLE

    @property
    def kernel_rows(self) -> Array:
        return self.features * self.targets[:, None]

    def _encode(self, labels: ArrayLike, rows: int) -> tuple[Array, int]:
        values, which = categories("labels", labels, rows)
        if _are_binary(values):
            return np.where(values[which] == 1, 1.0, -1.0), 1
        if len(values) != 2:
            raise InputError(
                "labels must be 0 or 1, or any two classes, but the values are "
                f"{inputs.shown(values)}. Recode them, or use softmax regression for more classes."
            )
        return 2.0 * which - 1, 1

    def _coding(self, labels: ArrayLike) -> str:
        if _are_binary(values := np.unique(np.asarray(labels))):
            return ""
        low, high = (inputs.shown(value).removesuffix(".0") for value in values)
        return f" The label {high} is coded as 1, and {low} as 0."

    def errors(self, scores: Array, targets: Array) -> Array:
        return -targets[..., None] * expit(-targets[..., None] * scores)

    def _curvature(self, scores: Array, changes: Array) -> Array:
        return expit(scores) * expit(-scores) * changes


class Softmax(Regression):
    """Multinomial regression, with the loss −log softmax(W a)[y]. w lists W's rows in turn.

    Client k minimises fₖ(w), its mean loss plus ½ ridge ‖w‖², and f is the clients' weighted
    average. Each client holds its own copy of w, and a projection gives all of them the average.
    So LPSA on this problem is Local SGD. A state lists the clients' copies in the sorted order of
    their names.

    Parameters
    ----------
    features
        The rows a, of shape (rows, features). No intercept is added.
    labels
        The class y of each row. W has a row for each distinct label, in sorted order.
    clients
        The name of each row's client. By default one client holds all the rows.
    ridge
        The strength of the penalty, 0 or more.
    batch
        How many rows each client draws at each step, with replacement.
    weights
        The clients' weights in the average: "equal", or "rows" for weights in proportion to their
        rows, as in FedAvg.
    noise_cov
        If given, a step takes each client's full gradient in place of a minibatch, and adds
        Gaussian noise of this covariance. One number is a variance for every coordinate.
    constraints
        One row cᵢ for each linear constraint cᵢ · w = rhsᵢ on the shared model.
    rhs
        The right-hand sides of the constraints. By default they are 0.

    Attributes
    ----------
    features
        The rows, sorted by client.
    ridge
        The strength of the penalty.
    batch
        The size of a client's minibatch.
    noise_cov
        The covariance of the added noise, or None if the noise comes from minibatches.
    dim
        The length of a state: the number of clients times the number of weights.

    Methods
    -------
    from_table
        Build the problem from named columns.
    gradient
        Each client's mean gradient.

    Examples
    --------
    >>> from limitcore import Softmax
    >>> Softmax([[1, 0], [1, 1], [1, 2]], ["cat", "dog", "hen"], ridge=0.1).dim
    6
    """

    loss, flat_cause = "softmax", _SEPARABLE

    def _encode(self, labels: ArrayLike, rows: int) -> tuple[Array, int]:
        classes, which = categories("labels", labels, rows)
        if len(classes) < 2:
            raise InputError(
                f"Every label is {inputs.shown(classes[0])}. Give two classes or more."
            )
        if classes.dtype.kind == "f" and (classes % 1).any():
            raise InputError(
                f"labels must name classes, but hold fractions: {inputs.shown(classes)}. For a "
                "quantity use least squares."
            )
        return which.astype(float), len(classes)

    def errors(self, scores: Array, targets: Array) -> Array:
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))  # SciPy's cannot be traced.
        hit = targets[..., None] == np.arange(self.outputs)
        return odds / odds.sum(axis=-1, keepdims=True) - hit

    def _curvature(self, scores: Array, changes: Array) -> Array:
        chances = softmax(scores, axis=-1)
        return chances * (changes - (chances * changes).sum(axis=-1, keepdims=True))
