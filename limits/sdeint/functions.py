"""Functions of one path, in sdeint's style, as coefficients of many."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limits.sde.equations.callables import Time

OfOnePath = Callable[..., ArrayLike]
"""A function of (y, t), where y is one path's state: a number or a vector, real or complex."""
Noise = OfOnePath | Sequence[OfOnePath]
"""G, or its columns."""

_FEWEST_TO_BATCH = 4


class Mismatch(BaseException):
    """A call for many paths gave another value than for one. No handler of errors may hide it."""


class System:
    """f and G on many paths at once. The schemes see a complex number as a pair of reals."""

    def __init__(self, f: OfOnePath, g: Noise, y0: ArrayLike, t0: float) -> None:
        columns = [g] if callable(g) else g if isinstance(g, list | tuple) else []
        if not columns or not all(map(callable, [f, *columns])):
            raise InputError("f and G must be functions of (y, t). G may be a list of its columns.")
        self._complex = np.iscomplexobj(y0)
        pairs = np.atleast_1d(y0).astype(complex).view(float) if self._complex else y0
        self.start = inputs.vector("y0", pairs)
        y, named = self.restored(self.start), [("f", f), *(("G", each) for each in columns)]
        self._f, *self._g = (_Batched(*pair, y, np.ndim(y0) == 0, t0) for pair in named)
        self._f.require((len(y),), "")
        self.noises, self.by_columns = len(columns), not callable(g)
        if callable(g):
            self.noises = (self._g[0].shape[1:2] or (1,))[0]
            self._g[0].require((len(y), self.noises), " Write diagonal noise with numpy.diag.")
        else:
            for column in self._g:
                column.require((len(y),), " Each function in the list is one column.")

    @contextmanager
    def one_by_one(self) -> Iterator[None]:
        for each in (self._f, *self._g):
            each.paused = True
        yield
        for each in (self._f, *self._g):
            each.paused = False

    def restored(self, x: Array) -> Array:
        return np.ascontiguousarray(x).view(complex) if self._complex else x

    def called(self, which: int, t: Time, x: Array) -> Array:
        """f, and then G or each of its columns."""
        function = self._g[which - 1] if which else self._f
        return self._real(function(self.restored(x), float(t)))

    def columns(self, t: float, points: Array) -> Array:
        """For one path: column j of G, where the path is at row j of the points."""
        y = self.restored(points)
        if self.by_columns:
            found = [g.one(each, t).ravel() for g, each in zip(self._g, y, strict=True)]
        else:
            found = self._g[0].diagonal(y, t)
        return self._real(np.array(found).T[None])

    @property
    def of_floats(self) -> list[Callable[[float, list[float]], list[float]]]:
        """The same functions for one path, from a flat list of reals to another."""

        def of_pairs(function: _Batched, t: float, x: list[float]) -> list[float]:
            return self._real(function(np.array([x]).view(complex), t)).ravel().tolist()

        functions = self._f, *self._g
        return [partial(of_pairs, each) if self._complex else each.flat for each in functions]

    def drift(self, t: float, x: Array) -> Array:
        return self.called(0, t, x)

    def diffusion(self, t: float, x: Array) -> Array:
        first, *others = [column(self.restored(x), t) for column in self._g]
        return self._real(first if first.ndim == 3 else np.stack([first, *others], axis=2))

    def _real(self, values: Array) -> Array:
        if not self._complex:
            return values
        pairs = np.stack([values.real, values.imag], axis=2)
        return pairs.reshape(len(values), -1, *values.shape[2:])


class _Batched:
    """Most functions of one path also work on y of shape (d, replicas), which is far faster.

    That is tried on states near and far from the start. Each later call is checked for two
    replicas: an extreme one, and a different one each time.
    """

    def __init__(self, name: str, function: OfOnePath, y: Array, scalar: bool, t: float) -> None:
        inputs.takes(name, function, "y, t")
        self._name, self._function, self._start, self._calls = name, function, (y, t), 0
        self._batches: bool | None = None
        self.paused = self._scalar = False
        # With a number for y0, sdeint passes arrays unless the function returns a number.
        with suppress(TypeError, IndexError, ValueError):
            self._scalar = scalar and np.ndim(function(y[0], t)) == 0
        first = self.one(y, t)
        self.shape = first.shape
        if np.iscomplexobj(first) and not np.iscomplexobj(y):
            raise InputError(f"{name} returns complex numbers. Make y0 complex too.")

    def require(self, shape: tuple[int, ...], hint: str) -> None:
        if self.shape != shape and not self._scalar:
            raise InputError(
                f"{self._name} returned shape {self.shape}, and must return {shape} for this "
                f"y0.{hint}"
            )
        self.shape = shape

    def one(self, y: Array, t: float) -> Array:
        try:
            return np.array(self._function(y[0] if self._scalar else y.copy(), t))
        except (TypeError, IndexError, ValueError) as error:
            raise self._failure(y, t, error) from error

    def diagonal(self, points: Array, t: float) -> list[Array]:
        """Column j at row j of the points, which the function may change."""
        if self._scalar:
            return [self.one(points[0], t).ravel()]
        try:
            return [np.asarray(self._function(y, t))[:, j].copy() for j, y in enumerate(points)]
        except (TypeError, IndexError, ValueError) as error:
            raise self._failure(points[0], t, error) from error

    def flat(self, t: float, y: list[float]) -> list[float]:
        try:
            if self._scalar:
                return [float(self._function(np.float64(y[0]), t))]  # type: ignore[arg-type]
            return np.asarray(self._function(np.array(y), t)).ravel().tolist()
        except (TypeError, IndexError, ValueError) as error:
            raise self._failure(np.array(y), t, error) from error

    def _failure(self, y: Array, t: float, error: Exception) -> InputError:
        return InputError(
            f"{self._name}(y, t) failed at y = {inputs.shown(y)} and t = {t:.6g}: {error}. "
            "If a step can leave its domain, clip the argument, as with numpy.maximum."
        )

    def _together(self, y: Array, t: float, rows: list[int]) -> Array | None:
        """For all paths in one call, or None if that fails or differs in these rows."""
        with suppress(Exception):
            together = self.one(y.T.copy(), t)
            if together.size == np.prod(self.shape):
                values = np.broadcast_to(together.reshape(self.shape), (len(y), *self.shape))
            elif self._scalar or together.shape == (*self.shape, len(y)):
                values = np.moveaxis(together.reshape(*self.shape, len(y)), -1, 0)
            else:
                return None
            alone = np.reshape([self.one(y[row], t) for row in rows], (-1, *self.shape))
            if np.allclose(values[rows], alone, rtol=1e-12, atol=1e-15, equal_nan=True):
                return values
        return None

    def _seems_to_batch(self) -> bool:
        (y, t), count = self._start, 97 + (len(self._start[0]) == 97)
        scales = np.geomspace(0.01, 10, count)[:, None] * (1 + np.abs(y))
        trial = y + scales * np.random.default_rng(0).normal(size=scales.shape)
        return self._together(trial, t, list(range(count))) is not None

    def __call__(self, y: Array, t: float) -> Array:
        if len(y) == 1:
            return self.one(y[0], t).reshape(1, *self.shape)
        if len(y) >= _FEWEST_TO_BATCH and not self.paused:
            if self._batches is None:
                self._batches = self._seems_to_batch()
            if self._batches:
                self._calls += 1
                extreme = ((-1) ** self._calls * y.real[:, self._calls // 2 % y.shape[1]]).argmax()
                values = self._together(y, t, [self._calls * 7919 % len(y), extreme])
                if values is None:
                    self._batches = False
                    raise Mismatch
                return values
        return np.reshape([self.one(each, t) for each in y], (len(y), *self.shape))
