"""What one figure function drew on an Axes, apart from what was there before."""

from collections.abc import Callable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes


class Layer(Artist):
    """An unseen child of the Axes, so that clearing the Axes forgets it too."""

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.set(visible=False, in_layout=False)
        self.drawer: Callable[..., Axes] | None = None
        self.subjects: list[tuple[str, Any]] = []
        """What `drawer` drew, with the labels that the user gave, so that it can be drawn again."""
        self._ax = ax
        self._earlier = {self, *self._present()}
        self._autoscale = {
            "autoscalex_on": ax.get_autoscalex_on(),
            "autoscaley_on": ax.get_autoscaley_on(),
        }
        self._closed: list[Artist] | None = None
        ax.add_artist(self)

    def _present(self) -> list[Artist]:
        return [*self._ax.get_children(), *self._ax.figure.axes]

    @property
    def artists(self) -> list[Artist]:
        """List what has been drawn since the layer began, until it was closed."""
        if self._closed is not None:
            return self._closed
        return [each for each in self._present() if each not in self._earlier]

    def close(self) -> None:
        self._closed = self.artists

    def erase(self) -> None:
        """Remove what was drawn, and free the view and the ticks for the next drawing."""
        ax = self._ax
        for artist in {self, *self.artists}.intersection(self._present()):
            artist.remove()
        ax.relim()
        ax.set(xscale=ax.get_xscale(), yscale=ax.get_yscale(), **self._autoscale)


def of(ax: Axes) -> list[Layer]:
    """List the layers of an Axes, from the first that was drawn."""
    return [each for each in ax.artists if isinstance(each, Layer)]
