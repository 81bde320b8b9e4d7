"""Other programs' files: draws to judge, and data for a problem. Nothing is unpickled.

Draws and data share `readers/tables/`. xopen unpacks a file, and Beautiful Soup's `UnicodeDammit`
decodes it. From the first lines, `dialect.py` guesses the separator, and `layout.py` finds the
header, for text and for sheets alike. A library then gives the cells, a block at a time: Arrow for
text and Parquet, and calamine for workbooks. `columns.py` is the one validator. `samplers/` has the
formats of draws, and `roles.py` settles which columns are chains, weights or sizes. Each file has
an `Account` of the rows that were used and left out, which becomes a note of the result.
"""
