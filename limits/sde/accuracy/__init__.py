"""Measure the error of the steps, refine them, and refuse paths that are wrong.

A run stops in these cases:

- A path needs a step 2¹²⁸ times shorter than `dt`, or becomes infinite or NaN: `DivergenceError`,
  with the time of the blow-up.
- A pole in time has over 0.1% of its integral within 10⁻¹² of it, and does not pin the state:
  `DivergenceError`, with that time.
- The halved steps would take over a few minutes: 4 × 10¹⁰ steps of one coordinate, or a tenth of
  that in NumPy: `DivergenceError`, with the step that is needed.
- A named solver's step times the drift's rate of decay reaches 2, or it magnifies an oscillation
  1,000 times. Or a drift that may explode grows by more than 1 in the last step: `DivergenceError`.
  It looks at the typical one of 16 replicas, at the start, the end and 8 times between, or 192 if
  the equation depends on t, and at the farthest replica. `itoint` looks at the ends. Noise that is
  too strong for the step is not noticed.
"""
