"""The tables of a study file. A new kind of problem, algorithm or claim is a class and an entry."""

from limitlab.schema.algorithms import ALGORITHMS, AlgorithmTable, LPSATable, MALATable
from limitlab.schema.base import FORMAT, LadderTable, Table, Top
from limitlab.schema.claims import CLAIMS
from limitlab.schema.problems import PROBLEMS

__all__ = [
    "ALGORITHMS",
    "CLAIMS",
    "FORMAT",
    "PROBLEMS",
    "AlgorithmTable",
    "LPSATable",
    "LadderTable",
    "MALATable",
    "Table",
    "Top",
]
