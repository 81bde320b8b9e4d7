"""Targets on a function space: dπ ∝ exp(−Ψ) dN(0, C)."""

from limitcore.metropolis.hilbert.base import FunctionSpace
from limitcore.metropolis.hilbert.bridge import Bridge
from limitcore.metropolis.hilbert.sequence import HilbertTarget
from limitcore.metropolis.observables import Observables

__all__ = ["Bridge", "FunctionSpace", "HilbertTarget", "Observables"]
