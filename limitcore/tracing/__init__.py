"""Run a NumPy function on arrays of symbols, to learn what it computes and to compile that.

A kernel is checked in four ways.

- The function is traced on two replicas, and the two records must be alike and apart. So no replica
  depends on another, even through a clip that is idle at the start.
- Up to 256 replicas of the run go ahead. At up to 8 points on their way, the kernel and the
  function each take a step, with the kernel's draws. The last time they are repeated to the size of
  a real group. The function's `rng` is then NumPy's own, with only the values replaced, so the
  types and the errors are NumPy's.
- An equation's formulas are held against its callables at trial states, and at up to 4 saves.
- The tests run random programs on whole numbers, ties and extremes, and hold each method of `rng`
  against NumPy's in law.
"""
