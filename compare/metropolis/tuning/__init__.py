"""Tune a sampler on any log density.

- `warm_up`: Bring chains from the start to the target, with proposals that adapt to its shape.
- `mixing`: Test whether they have mixed.
- `peak`: Try grids of steps from their states, and find the most efficient.
- `rule`: Say whether the limit's acceptance rate is the best, and measure the limit's conditions.
- `result`, `tune`: What the user gets, and the public function.
"""
