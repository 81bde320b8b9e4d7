"""Tell whether a function that runs in NumPy is still the one that it was."""

import hashlib
from contextlib import suppress

import numpy as np

from limitcore.errors import InputError
from limitcore.rules.contract import Layout, trial
from limitcore.rules.rule import Direction
from limitcore.tracing.captured import captured


def fingerprint(direction: Direction, layout: Layout, replicas: int) -> str:
    """Hash what it does near x0 and at many distances from it, and the constants that it names."""
    digest = hashlib.sha256()
    named = captured(direction, through_objects=False)
    offsets = np.random.default_rng(0).normal(size=(replicas, layout.dim))
    for spread in (0.01, np.geomspace(0.01, 1000, replicas)[:, None] * (1 + np.abs(layout.x0))):
        with suppress(InputError):  # It need not be defined everywhere.
            digest.update(trial(direction, layout, 0, layout.x0 + spread * offsets).total.tobytes())
    if named == captured(direction, through_objects=False):  # Otherwise some are scratch space.
        digest.update(named.encode())
    return digest.hexdigest()
