"""The HTML report, and the tables for papers and CI servers.

- Drawing takes one core. So a second process draws each finished study while the next one runs, and
  shares the figures that are left at the end (`limitlab/report/drawer.py`). `paper --quick` makes
  two figures at once (`limitlab/workers.py`).

- Descriptions. A limit gives a `Description` (`limitcore/description.py`): a headline and lines,
  with its formulas marked apart from plain words. `Result.limit` is its text. The report writes the
  formulas as MathML, and escapes the rest.

A figure that is written to a file is built and saved inside `pages.own_settings()`, so that it does
not depend on the user's settings.
"""
