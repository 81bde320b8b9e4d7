"""General jump diffusions: how they are stated, and the schemes that step them.

- `equations/`: The terms as the user states them, and what can be read from them.
- `clock/`: The grid that all replicas share, graded where a coefficient changes in time.
- `schemes/`: One step of each scheme, and the choice among them.
- `bridges/`: Walls and extremes, between the ends of a step.
- `stepping/`: Steepness, the tree of halves, jumps, the kernel and its twin.
- `exact/`: Transitions that need no steps, and Gillespie's method.
- `accuracy/`: Twins and their gaps, and the checks of stability and of bounds.

The noise of a half step is a function of the replica and of its node in the tree. So twins follow
one Brownian path at every depth, and no replica depends on its neighbours.
"""
