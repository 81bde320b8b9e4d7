"""Recognise the equations that are Ornstein–Uhlenbeck processes, and so have exact laws."""

import numpy as np

from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.process import Process
from limits.sde.equations.equation import SDE
from limits.sde.equations.structure import affine, degree


def exact_form(equation: Process | SDE) -> Process | None:
    if isinstance(equation, Process):
        return equation
    if equation.dim is None:
        return None
    terms = equation.terms(equation.dim)
    names = set(terms.parameters)
    if terms.channels or terms.stable or terms.bounded or degree(terms.drift, names) != 1:
        return None
    if degree(terms.diffusion, names) or (drift := affine(terms)) is None:
        return None
    with np.errstate(all="ignore"):
        (push, pull), b = drift, terms.diffusion(0.0, np.zeros((1, terms.dim)), terms.known())[0]
    if not np.isfinite(b).all():
        return None
    mean = np.linalg.lstsq(pull, push, rcond=1e-7)[0]
    if np.abs(pull @ mean - push).max() > 1e-12 * np.abs(push).max() or np.abs(mean).max() > 1e8:
        return None  # A push that no pull balances.
    return OrnsteinUhlenbeck(pull, np.diag(b**2) if b.ndim == 1 else b @ b.T, mean=mean)
