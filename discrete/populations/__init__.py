"""Exact runs of a population (Gillespie, 1977). Rates that vary in time are thinned from a bound.

- `simulator`, `setup`: the public function, and one run's plan of saves.
- `starts`, `pace`, `grid`: the first counts, the expected jumps, and the steps that cut the work.
- `dense`: few transitions, on the engine's kernel for jumps, which computes every rate on lanes.
- `sparse`: many transitions, one replica at a time, with only the affected rates computed again.
- `batch`, `faults`: what those two share. They take the same random numbers in the same way.
"""
