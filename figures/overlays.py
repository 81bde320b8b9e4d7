"""Several results on one Axes, each with its own colour and marker, under one legend.

A second call on an Axes erases what the first drew, and draws both results together. So they share
their bins, ticks and limit just as when they are given in one dict.

- Each result has its own colour and marker, which survive colour blindness and grey print. There is
  one legend, which also keeps the lines that you have labelled yourself.
- A limit or a tolerance that the results share is drawn once. Otherwise each has its result's
  colour.
- A result stands for its leading check. If those are of different quantities, the legend names
  them.
- A label is plain text, so a `$`, `_` or `%` is printed. A label that is used again replaces its
  result.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from figures import layers, style
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_COLOURS = (style.RUN, style.SECOND, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
"""Okabe and Ito's, but for the yellow, which is faint on paper, and the limit's black."""
_MARKERS = "os^DvPX*"
"""One more than the colours, so that the pairs do not repeat when the colours do."""
_MARKER_SPACING = 0.14
"""Along a curve, as a share of the panel's diagonal."""

_Subject = TypeVar("_Subject")
Curve = tuple[Array, Array]


@dataclass(frozen=True)
class Entry(Generic[_Subject]):
    """One of the results on an Axes."""

    subject: _Subject
    label: str
    """It is empty only for a result that is alone and has no name."""
    index: int

    @property
    def colour(self) -> str:
        return _COLOURS[self.index % len(_COLOURS)]

    @property
    def marker(self) -> str:
        return _MARKERS[self.index % len(_MARKERS)]

    def named(self, *details: str) -> str:
        """Write its entry in the legend."""
        return ", ".join(dict.fromkeys(filter(None, (self.label or "run", *details))))


def draw(
    drawer: Callable[[Axes | None, list[Entry[_Subject]]], Axes],
    given: object,
    ax: Axes | None,
    label: str | None,
    *,
    pick: Callable[[Any], _Subject],
    name: Callable[[_Subject], str],
) -> Axes:
    """Draw a result, or a dict of them, with those that the same drawer has put on the Axes.

    `pick` checks a result and takes what is drawn of it. `name` stands in for a missing label.
    """
    added = [(each, pick(result)) for each, result in _labelled(given, label)]
    subjects: list[tuple[str, _Subject]] = []
    for layer in layers.of(ax) if ax is not None else []:
        if layer.drawer is drawer:
            subjects += layer.subjects
            layer.erase()
    for each, subject in added:
        taken = [earlier for earlier, _ in subjects]
        if each and each in taken:  # As when a notebook's cell is run again.
            subjects[taken.index(each)] = (each, subject)
        else:
            subjects.append((each, subject))
    ax = drawer(ax, _entries(subjects, name))
    layer = layers.of(ax)[-1]
    layer.drawer = drawer
    layer.subjects = subjects
    return ax


def _labelled(given: object, label: str | None) -> list[tuple[str, object]]:
    if label is not None:
        inputs.instance("label", label, str, "text")
    if isinstance(given, list | tuple) or (isinstance(given, Mapping) and not given):
        raise InputError('Give several results as a dict by name, such as {"SGD": a, "Adam": b}.')
    if not isinstance(given, Mapping):
        return [(label or "", given)]
    if label is not None:
        raise InputError("The keys of the dict are the labels of its results. Leave label out.")
    return [(str(key), result) for key, result in given.items()]


def _entries(
    subjects: Sequence[tuple[str, _Subject]], name: Callable[[_Subject], str]
) -> list[Entry[_Subject]]:
    names = [label or name(subject) for label, subject in subjects]
    entries = []
    for index, (label, subject) in enumerate(subjects):
        if len(subjects) > 1 and not label:
            is_unique = names.count(names[index]) == 1
            label = names[index] if is_unique else f"result {index + 1}"
        entries.append(Entry(subject, label, index))
    return entries


def common(words: Iterable[str]) -> str:
    """Give the words if they are the same for every result, and otherwise nothing."""
    first, *others = dict.fromkeys(words)
    return "" if others else first


def either(words: Iterable[str]) -> str:
    """Name an axis that the results may each call something else."""
    return " or ".join(dict.fromkeys(words))


def curve(
    ax: Axes,
    entry: Entry[Any],
    x: ArrayLike,
    y: ArrayLike,
    *,
    label: str | None = None,
    dashes: str = "-",
) -> Line2D:
    """Draw one result's curve. A few markers on it tell it from the others in grey print."""
    offset = _MARKER_SPACING * (0.38 * entry.index % 1)  # Curves that coincide show each marker.
    (line,) = ax.plot(x, y, color=entry.colour, linestyle=dashes, linewidth=1.2, label=label)
    line.set(marker=entry.marker, markersize=3.5, markevery=(offset, _MARKER_SPACING))
    return line


def references(
    ax: Axes,
    entries: Sequence[Entry[Any]],
    curves: Sequence[Curve | None],
    *,
    label: str,
    dashes: str,
    width: float = 1.0,
) -> None:
    """Draw each result's limit or forecast in its colour, or once if they all have the same."""
    present = [each for each in curves if each is not None]
    if not present:
        return
    if len(present) == len(curves) and all(coincide(each, present[0]) for each in present):
        ax.plot(*present[0], color=style.ink(), linestyle=dashes, linewidth=width, label=label)
        return
    for entry, each in zip(entries, curves, strict=True):
        if each is not None:
            ax.plot(*each, color=entry.colour, linestyle=dashes, linewidth=width)
    key(ax, label, dashes)


def coincide(one: Curve, other: Curve) -> bool:
    """Tell whether two curves are the same but for rounding."""
    if np.shape(one) != np.shape(other):
        return False
    return np.allclose(one, other, rtol=1e-6, atol=0, equal_nan=True)


def key(ax: Axes, label: str, dashes: str) -> None:
    """Say in the legend what a style of line stands for, whatever its colour."""
    ax.plot([], [], color=style.ink(), linestyle=dashes, linewidth=1, label=label)
