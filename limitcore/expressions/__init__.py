"""One graph of expressions, for formulas, traced functions and the solver's schemes.

- `expressions/graph`, `operations`: The nodes, and the table.
- `expressions/precision`: Mark as *strict* what a comparison depends on. The rest may be fused, and
  take quick forms.
- `expressions/evaluation`, `intervals`, `source`: Values in NumPy, bounds, and a kernel's lines. A
  strict function calls NumPy's own loop (`engine/numpy_loops.py`).
- `formulas/formula`, `calculus`, `algebra`: Parse, differentiate, and collect a derivative's like
  terms.
- `tracing/array`, `ufuncs`, `functions`, `noise`: The array of symbols, and `rng` on it.
- `tracing/trace`, `branches`, `replicas`: Guards, which stop a kernel where NumPy would do
  otherwise; each way through an `if`; the proof that replicas are apart.
- `tracing/step`, `stepping`: The kernel of a rule or of four methods, and its check.

- An SDE scheme is written once, in NumPy. Run on symbols, it yields its own kernel's source. So do
  walls and functionals (`limits/sde/bridges/`), and the same source, without lanes, steps one path
  of `itoint` in Python's floats. An equation's callables become formulas.
- Each functional has one *record* (`limitcore/recording/`): a few columns, which a step updates
  from a `Stretch`, the quantity over that step. The solver fills a stretch from its bridges, and an
  algorithm from its new value alone. A `Recorder` lays out the columns for both.
- A step's constants and tables are arguments of its kernel, so a sweep compiles once. What depends
  on η or n alone is computed by NumPy, once for all replicas.
- Measuring a rule lies in `limitcore`, since a run needs J for its burn-in. A rule that runs in
  NumPy gets NumPy's own generator, and so other numbers than its kernel's.
- What is computed from a model with a callable is kept only while that callable's values at a few
  points stay the same (`limitcore/memos.py`).
"""
