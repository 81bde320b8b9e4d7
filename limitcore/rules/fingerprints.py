"""Tell whether a function that runs in NumPy is still the one that it was."""

import hashlib
from contextlib import suppress

import numpy as np

from limitcore.errors import InputError
from limitcore.rules.contract import Layout, mapped, scattered, trial
from limitcore.rules.rule import UpdateRule
from limitcore.tracing.captured import captured


def fingerprint(rule: UpdateRule, layout: Layout, replicas: int) -> str:
    """Hash what it does near x0 and at many distances from it, and the constants that it names."""
    digest = hashlib.sha256()
    direction, functions = rule.direction, (rule.direction, rule.prox)
    named = captured(functions, through_objects=False)
    offsets = np.random.default_rng(0).normal(size=(replicas, layout.dim))
    for x in (layout.x0 + 0.01 * offsets, scattered(layout, replicas)):
        with suppress(InputError):  # It need not be defined everywhere.
            digest.update(trial(direction, layout, 0, x).total.tobytes())
        if rule.prox:
            digest.update(mapped(rule.prox, x, layout.trial_eta).tobytes())
    if named == captured(functions, through_objects=False):  # Otherwise some are scratch space.
        digest.update(named.encode())
    return digest.hexdigest()
