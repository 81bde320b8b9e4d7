"""RWM, MALA and HMC on any log density, as `compare.tune` runs them.

- `density`: A formula, a callable or a regression, as NumPy functions and as a kernel's source.
- `rounding`: How far rounding moves a density's values.
- `sweeps`: Chains that go through a list of proposals again and again, in a kernel or in NumPy.
"""
