"""Targets on a function space: dπ ∝ exp(−Ψ) dN(0, C)."""

from limitcore.hilbert.base import FunctionSpace, Watched
from limitcore.hilbert.bridge import Bridge
from limitcore.hilbert.sequence import HilbertTarget

__all__ = ["Bridge", "FunctionSpace", "HilbertTarget", "Watched"]
