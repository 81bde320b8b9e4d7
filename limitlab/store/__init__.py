"""The output folder and its stored formats.

`limitlab/addition.py` decides what becomes of a folder's earlier studies, and
`store/publication.py` moves a draft in, all of it or none. `report/rendering.py` makes the report,
and reuses the figures that are intact. A finished checkpoint gives up the columns that the data
file holds (`studies/compaction.py`). They are matched by their contents, so no family takes part.
"""
