"""The compiled engine. It is internal: nothing here is part of the public interface."""

LANES = 32
"""Replicas per block. Four AVX-512 registers keep the arithmetic units busy."""
