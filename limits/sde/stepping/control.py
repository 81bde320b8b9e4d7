"""The settings by which a replica decides to halve a step."""

from typing import NamedTuple

import numpy as np


class Control(NamedTuple):
    """How a replica halves its steps."""

    share: float
    """Of the local time scale, which no step may exceed."""
    scale: float
    """A size of x beside which 10⁻⁷ of it is nothing."""
    together: bool = False
    """Whether all replicas halve a step if one does, as those of a mean field must."""
    most: float = np.inf
    """Attempts at a step, beyond the grid's own, that one replica may make in the whole run."""
    narrow_drift: bool = False
    narrow_rates: bool = False
    """Whether those have features in x that a step could leap over."""

    @property
    def limit(self) -> float:
        """For (h · rate)². The margin keeps rounding from deciding at round numbers."""
        return self.share**2 * (1 + 1e-6)
