"""Take the replicas through the steps, in a kernel or in its NumPy twin.

Each replica halves a step, again and again, until it is at most a tenth of the local time scale.
That is one over the spectral radius of the drift's Jacobian. A Brownian bridge divides the noise,
so the Brownian path stays the same. A step is also halved if it would land where the drift is four
times steeper than allowed, if it would cross a pole of a formula, or if a jump within it leads to a
steep place. `run.setup.dt` is the longest step that any replica took. The steepness comes from:

- For formulas and traced callables, a bound from their derivatives, which includes the slope of the
  noise unless that is a root.
- For other callables, and formulas of over 1,500 operations, the power method, on differences. It
  takes one to six more calls in a step.
- For a mean field, the same. If the means themselves change fast, or a callable takes them, all
  replicas halve their steps together, in NumPy.

A step could leap over a jump of the drift in x, or over a smooth but narrow barrier or peak of a
rate, and find both of its ends mild. So a formula that can have one is bounded over the whole way,
by interval arithmetic, unless the drift also has a pole or a root. Of a callable that is not
traced, only a jump between a step's ends is seen, so `dt` must resolve any narrow feature.

Steps also shorten where a coefficient changes fast in time: at a pulse, a jump or a pole. Formulas
are scanned for those at 16,381 times. A callable that takes one time in a call is scanned at 8,191,
and one that needs all the replicas at 509. A narrower pulse can be missed, so put a save on it. No
coefficient is evaluated nearer to a step's end than 10⁻¹² of the time. So a Brownian bridge, with
the drift −x/(1 − t), ends with a standard deviation of 10⁻⁶.
"""
