"""A coefficient that the user gave as a Python function."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.graph import Expression, variables_in
from limitcore.inputs import Array
from limitcore.tracing.captured import captured
from limitcore.tracing.replicas import Mixing
from limitcore.tracing.trace import Untraceable
from limits.sde.equations.symbolic import expressions_of

Time = float | Array
"""One time for all replicas, or between jumps a column with each replica's own."""
Known = Mapping[str, float | Array]
"""The values of an equation's parameters and means, by name."""

_FEW, _SOME = 7, 64
_SWAPPED = (("x", "t"), ("y", "t"))
_SHAPES = {
    "vector": "the shape of x, (replicas, dim)",
    "noise": "the shape of x, (replicas, dim), or (replicas, dim, noises)",
    "rate": "one number for each replica",
}
"""What a function in each role must return."""


class Function:
    """A callable with the interface of `Formulas`. Call `probe` before it is first used."""

    vanishes = False
    exprs: tuple[Expression, ...] = ()
    function = None

    def __init__(self, name: str, function: Callable[..., object], role: str, marks: int) -> None:
        self.name, self.given, self._role, self.marks = name, function, role, marks
        self.shape: tuple[int, ...] = ()
        self._arguments = "t, x, mark" if marks else "t, x"
        inputs.takes(name, function, self._arguments)
        if getattr(getattr(function, "__code__", None), "co_varnames", ())[:2] in _SWAPPED:
            raise InputError(f"{name} takes the time second. Here it is f({self._arguments}).")

    def probe(
        self, t: float, start: Array, trial: tuple[float, Array], times: Array | None
    ) -> None:
        """Find its shape at the start. Later tests of it use the trial time and states.

        `times` are spread over the run. None means that it acts on one path at a time, and is not
        to be traced.
        """
        self._trial = trial
        self._times = times
        result = self._returned(t, start, self._sample_marks(len(start)))
        if result.shape == (len(start),) == start.shape[1:] != (1,) and self._role != "rate":
            raise self._refusal(result, start)  # One number for each replica, or each coordinate?
        self.shape = self.shaped(result, start).shape[1:]
        if result.shape[:1] != start.shape[:1] and self._reads_one_replica():
            raise InputError(
                f"{self.name} returns one replica's value for all, as x[0] or numpy.diag would. "
                "x has a row for each replica, so coordinate i is x[:, i], and diagonal noise "
                "has the shape of x."
            )

    def _reads_one_replica(self) -> bool:
        """A value that all replicas share, such as their mean, cannot depend on their order."""
        t, x = self._trial
        marks = self._sample_marks(len(x))
        first, rolled = (self._returned(t, each, marks) for each in (x, np.roll(x, 1, axis=0)))
        return not np.allclose(first, rolled, rtol=1e-6, atol=1e-9, equal_nan=True)

    def __call__(self, t: Time, x: Array, known: Known, mark: Array | None = None) -> Array:
        if not isinstance(t, np.ndarray):
            return self._at(t, x, mark)
        if len(x) == 1 or self.collective:
            return self._at(float(np.mean(t)), x, mark)
        if self._time_shape is None:
            return self._one_by_one(t[:, 0], x, mark)
        return self._at(t.reshape(self._time_shape), x, mark)

    def within(self, ends: tuple[float, float], t: Array, x: Array) -> Array | None:
        """At many times in one step, from its two ends, if each time would need a call of its own.

        The error is of the order of the step's square. A jump's size must be exact.
        """
        if self.name.endswith("size") or self.collective or self._time_shape is not None:
            return None
        first, last = (self._at(end, x, None) for end in ends)
        share = (t - ends[0]) / (ends[1] - ends[0])
        return first + (last - first) * share.reshape(-1, *[1] * (first.ndim - 1))

    @cached_property
    def collective(self) -> bool:
        """Whether it needs all replicas at once, as it does to take their mean."""
        t, x = self._trial
        if self._mixes(t, x) or isinstance(self._reading, Mixing):
            return True
        return self.exprs_read is None and self._mixes_at_some_time(x[:_SOME])

    @property
    def exprs_read(self) -> tuple[Expression, ...] | None:
        """What it computes, if it can be traced."""
        return None if isinstance(self._reading, Untraceable) else self._reading

    @cached_property
    def _reading(self) -> tuple[Expression, ...] | Untraceable:
        if self._times is None:
            return Untraceable("a function of one path")
        try:
            return self._traced()
        except Untraceable as error:
            return error

    def _traced(self) -> tuple[Expression, ...]:
        t, x = self._trial
        few, held = x[:_FEW], set()
        for _ in range(2):
            with suppress(InputError):
                self._at(t, few, self._sample_marks(len(few)))
            held.add(captured(self.given))
        if len(held) > 1:
            raise Untraceable("a function with a state of its own")
        return expressions_of(self.given, x.shape[1], self.marks, self.shape)

    def _mixes_at_some_time(self, x: Array) -> bool:
        """A mean field may be switched on for only a part of the run."""
        with suppress(InputError):
            for t in [] if self._times is None else self._times.tolist():
                together, fewer = (
                    self._at(t, some, self._sample_marks(len(some)))[:_FEW]
                    for some in (x, x[:_FEW])
                )
                if not _same(together, fewer):
                    return True
        return False

    def _mixes(self, t: float, x: Array) -> bool:
        few, marks = x[:_FEW], self._sample_marks(len(x))
        try:
            together = self._rows(self._at(t, x, marks), len(x))[:_FEW]
            return not _same(together, self._one_by_one(np.full(len(few), t), few, marks))
        except Exception:
            return True

    @cached_property
    def reads_time(self) -> bool:
        """Whether it may. Only a trace can show that it does not."""
        return self.exprs_read is None or "t" in variables_in(*self.exprs_read)

    @property
    def takes_many_times(self) -> bool:
        return self._time_shape is not None

    @cached_property
    def _time_shape(self) -> tuple[int, ...] | None:
        """The shape in which it takes many times at once, if there is one."""
        t, x = self._trial
        count = _FEW + (x.shape[1] == _FEW)
        few, marks = np.resize(x[:count], (count, x.shape[1])), self._sample_marks(count)
        times = t + np.linspace(0, 1e-3, count)
        for shape in ((-1, 1), (-1,)):
            try:
                together = self._rows(self._at(times.reshape(shape), few, marks), count)
                if _same(together, self._one_by_one(times, few, marks)):
                    return shape
            except Exception:
                continue
        return None

    def _sample_marks(self, count: int) -> Array | None:
        return np.ones((count, self.marks)) if self.marks else None

    def _rows(self, values: Array, count: int) -> Array:
        return np.broadcast_to(values, (count, *values.shape[1:]))

    def _one_by_one(self, times: Array, x: Array, mark: Array | None) -> Array:
        return np.concatenate(
            [
                self._at(t, x[i : i + 1], None if mark is None else mark[i : i + 1])
                for i, t in enumerate(times.tolist())
            ]
        )

    def _at(self, t: Time, x: Array, mark: Array | None) -> Array:
        return self.shaped(self._returned(t, x, mark), x)

    def _returned(self, t: Time, x: Array, mark: Array | None) -> Array:
        # Copies let the function change its argument, and return the same array each time.
        try:
            result = np.asarray(self.given(t, x.copy(), *([] if mark is None else [mark])))
        except InputError:
            raise
        except (TypeError, IndexError, ValueError) as error:
            raise InputError(
                f"{self.name} failed: {error}. It is called as f({self._arguments}), with x of "
                f"shape {x.shape}: a row for each replica. Use NumPy's functions, not math's, and "
                "numpy.where for an if."
            ) from error
        if result.dtype.kind not in "biuf":
            raise InputError(f"{self.name} must return real numbers, but returned {result.dtype}.")
        if result.ndim > 1 and len(result) and not result.strides[0]:
            return np.broadcast_to(result[:1].astype(float), result.shape)
        return result.astype(float)

    def shaped(self, result: Array, x: Array) -> Array:
        """With a first axis of the replicas, or of length 1 if all share the value."""
        count, dim = x.shape
        if self._role == "rate":
            if result.shape in ((), (1,), (count,), (count, 1)):
                return result.reshape(-1)
        elif result.shape[:2] == x.shape and result.ndim <= 2 + (self._role == "noise"):
            return result if result.strides[0] else result[:1]
        elif result.shape == (dim,) or (dim == 1 and result.shape in ((), (count,))):
            return result.reshape(-1, dim)
        raise self._refusal(result, x)

    def _refusal(self, result: Array, x: Array) -> InputError:
        return InputError(
            f"{self.name} returned shape {result.shape} for x of shape {x.shape}. It must return "
            f"{_SHAPES[self._role]}."
        )


def _same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-11, atol=1e-14, equal_nan=True)
