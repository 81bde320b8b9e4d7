"""What a path does between the ends of a step: it meets walls, and has extremes.

A path can meet a wall between the ends of a step. Given those ends it is close to a Brownian
bridge, so the solver draws the bridge's extreme, as Lépingle (1995) and Gobet (2000) do. The weak
order is then 1, where looking at the ends alone gives ½. With constant coefficients and one wall in
one dimension the result is exact, and needs no `dt`.

- Steps are kept so short that two walls of a coordinate are five standard deviations apart.
- Where the noise vanishes at a wall, as in the Wright–Fisher model, a bridge would meet it too
  often. The step there is a square-root transition, or else only its ends count.
- The extremes of coordinates with correlated noises depend on one another. Each keeps its exact
  law, and they are coupled through the areas under their bridges. So two coordinates with one noise
  and one start stay equal.
"""
