"""Every threshold behind a verdict, each with its reason. The tolerances are the user's own."""

# When there is enough to judge

FEWEST_DRAWS = 50
"""Below this many independent draws, a bootstrap interval does not cover as it should."""
FEWEST_FROM_CHAINS = 10
"""Below this effective size, that size is itself a guess, and so is even KS's interval."""
LEAST_CORRELATION = 0.13
"""An OU process keeps this correlation over two relaxation times. Over a lag that leaves less, any
faster process has the same increments, so they cannot confirm the dynamics."""
HEAVIEST_WEIGHTS = 0.5
"""Weights whose tail has a larger Pareto shape have no variance, and then no interval holds."""
ROUGH_SHARE = 0.5
"""Of the tolerance. A limit with a larger error of its own leaves too little room to agree in."""
SMALLEST_UNIT = 0.05
"""Of a check of one number. An acceptance rate near 0 would otherwise be held to no error."""

# When a gap is present

ERROR_RATE = 0.01
"""The chance of a false `disagrees` that a whole study may have. Its checks share it."""
MINOR_SHARE = 0.02
"""The weight in that share of a check of an atom or of a further lag. They are many and catch gross
faults, so they should take little power from the main checks."""
NEGLIGIBLE_SHARE = 0.1
"""Of the tolerance. By default that is the gap which a constant typed to three digits can leave."""

# When a gap refutes a claim

FEWEST_RUNGS = 3
"""Two rungs cannot tell a distance that has stalled from one that has yet to start falling."""
LEAST_SPAN = {"steps": 100, "horizon": 100, "step size": 100, "dimension": 16}
"""The factor between the first and last size that a ladder needs before it can disagree. Limits in
a dimension are approached fast, like N^(−½) for RWM, and the work grows like N²."""
EXPECTED_RATE = 0.1
"""The power of the size at which distances are expected to fall when nothing is known. It is low,
because too high a guess would reject a right limit that is approached slowly."""
SHARE_OF_RATE = 0.5
"""Expected rates are heuristics, so a gap has stalled only if it falls at under this share."""
SETTLING_RATE = 0.4
"""A run has settled if its changes die away faster than this power of the size: to under 0.4 of
themselves in a decade. All later changes then add up to less than the last."""
SETTLING_Z = 1.0
"""Standard errors that the last change gets on top, so that noise seldom passes for settling."""
MOVES_AHEAD = 20.0
"""A change that dies away more slowly may yet be repeated this many times."""
LARGEST_GROWTH = 10.0
"""A change that is larger than the one before is taken to grow once more, by up to this factor."""
VISIBLE_MOVE = 0.035
"""In the unit of W₁. Slow theorems move by about this in a decade, so a run whose errors would hide
such a move is not known to have settled. It takes 9,000 replicas to show one."""
HIDDEN_MOVE = 1.0
"""With fewer, only a gap above this refutes a claim. A slow move would not close that much."""
RECENT_SHARE, SETTLING_AFTER_A_RISE = 0.25, 0.75
"""A gap that has just gained this share of itself may be nearing the top of a hump. So its changes
must die away at this faster rate."""
SHARE_OF_A_POINT = 0.25
"""An ODE may end at a floor that is tiny beside its path. Three digits do not miss it by this."""
ROUNDING_GAP = 1e-6
"""Of a point's distance from the origin. Single precision alone can leave a tenth of this."""

# When a gap is closing

BASELINE_FACTOR = 2.0
"""The last rung is compared with one at least this factor away. Nearer ones differ by noise."""
FALL_Z = 2.33
"""Standard errors by which a distance must have fallen: a one-sided test at 1%."""
CLOSING_Z, CLOSING_SHARE = 2.0, 0.2
"""A gap within the tolerance is closing if it fell by so many standard errors and this share."""
LEVEL_SHARE = 2 / 3
"""Such a gap may still be levelling off. It must then keep this share of itself, since a sum of a
fast and a slow term seems to level off too."""
UNSATURATED_KS = 0.3
"""KS cannot exceed 1. Above this value it falls more slowly than the true gap."""

# When a run follows its forecast

MATCH_Z = 4.0
"""Standard errors within which a moment matches. Chance exceeds that once in 16,000 times."""
FAULT_Z = 6.0
"""Standard errors beyond which missing an exact forecast is a fault. Chance does that twice in 10⁹
times, which leaves room for many checks and for skewed errors."""
EXACT_SHARE = 0.2
"""Of the tolerance: a smaller miss of an exact forecast is harmless, however significant. A
linearised forecast has an error of its own, and is allowed the whole tolerance."""
FEWEST_FOR_A_FAULT = 1000
"""With fewer replicas, a mean square's error is too far from normal for `FAULT_Z` to hold."""
LIGHT_TAILED_ERROR = 0.05
"""A mean square with a larger relative standard error is carried by a few replicas."""
MEAN_ROUNDING, VARIANCE_ROUNDING = 1e-4, 1e-5
"""An exact forecast's own numerical errors, as shares of the whole vector's size and its square."""
PREDICTION_MARGIN = 1.5
"""A predicted gap accounts for this many times itself. Its terms are approximations, and a run has
other small errors besides."""
RATE_TOLERANCE = 0.05
"""Of a measured power of n. The regimes' rates differ by 0.1 or more at the usual settings."""

# When a claim differs from a derived limit

ENTRY_SHARE = 0.02
"""Of an entry's scale. A smaller difference is no more than rounding to two digits."""
TYPED_SHARE = 0.005
"""Of a constant: the most by which typing it to three digits changes it."""
DIFFERS_Z = 4.0
"""Standard errors by which an entry of a measured or simulated limit must be off."""

# When it is too early to judge

DRIFT_Z = 4.5
"""Standard errors of change that show a run is not stationary yet. Chance does that once in
150,000 times, for each coordinate."""
DRIFT_MARGIN = 3.0
"""What is left of a drift is estimated from one correlation, and may be this many times as much."""
RARE_COUNT = 0.25
"""A count whose mean is below this is 0 in most replicas, and has no diffusion limit to show."""
COMPUTED_SHARE = 0.5
"""Of the tolerance: a delay counts as over below this, which leaves room for an interval."""
ROUNDING_SHARE = 0.01
"""Rounding x may change an error, or its variance, by this share. More could pass for a fault."""

# Claims about a mean

LEAST_SPAN_OF_A_MEAN = LEAST_SPAN | {"step size": 10}
"""A mean's error goes in whole powers of a step size, and a law's in its root. So a factor of 10
shows as much here, and the work of seeing a bias grows like the step size's inverse cube."""
GEOMETRIC_FALL = 1000
"""A term that falls by this factor along a ladder has been followed far enough, whatever the
span."""
EXPECTED_RATE_OF_A_MEAN = 2 * EXPECTED_RATE
"""Where nothing is known. A smooth mean's error is of the order of the square of a law's."""
HUMP_SHARE = 0.4
"""A ratio's gap that gained this share of itself in the stride before last has not settled yet."""
LOST_IN_NOISE = 0.5
"""Of the term. An interval with a larger radius hardly tells it from no term at all."""
RESOLVED_Z = 4.0
"""Standard errors by which a mean must differ from its limit, for the logarithm to be near
normal."""
POWER_KEPT = 0.7, 0.95
"""A ratio's power is steady if its second slope is surely above the first of these shares of the
slope before, and is not seen to be below the second. On the way over a hump the slopes die away."""
STEEPEST = 1.25
"""A slope that grows by more than this factor is not that of a power."""
NEAR_MISS = 10
"""Tolerances. A gap that comes to 0 from further off than this is hardly there by coincidence."""

# Functionals

LOWER_ORDER = 0.2
"""Under a limit whose noise vanishes, an extreme with less than this share of the spread of what it
watches is one that is taken at the very start. There the algorithm's first steps decide it."""

# Atoms

LIGHTEST_ATOM = 0.02
"""A lighter atom could be missing altogether and still be within the default tolerance."""
ATOM_UNIT = 0.4
"""The unit of an atom's mass. It turns the tolerance of W₁ into that of KS, which is a mass too."""
ATOM_RATE, ATOM_MARGIN = 0.25, 1.2
"""Draws count as on an atom within a width: this margin times how far they missed it at an earlier
size, shrunk by this power of the size. A miss that stays the same falls outside it after a factor
of 2.1. Right limits are missed by a lattice's step or by noise, which shrink at twice the rate."""
ATOM_WIDTHS = 0.001, 0.1
"""In standard deviations: the width at one size alone, and the most that still means an atom."""
ATOM_CLOSING = 0.8
"""A miss below this share of the one before is closing, however slowly, and so cannot disagree."""

# Grids

LIGHTEST_CELL = 0.008
"""Where no cell of a grid holds this much of the law, rounding adds under 0.004 to KS."""
HEAVIEST_CELL = 0.11
"""A grid with a heavier cell does not tell the law's deciles apart, so it cannot confirm the law.
For a normal law that is a spacing of about a quarter of the standard deviation."""
HEAVIEST_SPREAD_CELL = 0.5
"""Beyond this, a normal vector that is rounded and then spread over its cell is not normal."""

# What to say

SLOW_RATE = 0.1
"""At a lower fitted rate one digit takes 10¹⁰ times the size, which no ladder can show."""
