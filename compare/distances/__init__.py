"""Distances between a sample and a law, with their intervals.

How the intervals are made:

- KS has the interval ± √(ln 40 / 2R), by the Dvoretzky–Kiefer–Wolfowitz inequality, where R is the
  number of independent replicas. For two samples, R = R₁R₂/(R₁ + R₂).
- W₁ has the interval ± the 95% point of the distance between a bootstrap resample and the sample.
  This rests on the triangle inequality. The usual percentile bootstrap is not used, because it does
  not cover distances near 0. W₂ gets the same kind of interval on request.
- A bootstrap cannot see past a sample's extremes. So against a law, the radius is also computed
  from draws of the law itself, and the larger of the two is used.
- For Markov chains, R comes from E, the smallest effective sample size of the draws and of their
  indicators at five quantiles. It is lowered to E²/(E + 20), because a chain that has not mixed at
  all can show an E near 20. No estimate can see a mode that the chains never visit.
- A mean that a few replicas carry has its interval widened as Student's is, with their number as
  the degrees of freedom.
- For weighted draws, R is Kish's effective size, or less where the heavy weights lie in a tail.
- A simulated limit is a second sample, so its sampling error counts. The interval is also widened
  by the solver's error, which is taken to be the distance between its answer and a coarser one. The
  same goes for a Fokker–Planck law.
- An equation that you claim is simulated with at least eight times the run's replicas. Its step is
  so short that halving it moves the laws by less than a fifteenth of the tolerance. The result's
  notes give that step. If it cannot be afforded, the measurement is not valid.
"""
