"""The three softmax problems of the LPSA paper, generated from a seed."""

from limitcore.projected.datasets import iid, lincons, synthetic

__all__ = ["iid", "lincons", "synthetic"]
