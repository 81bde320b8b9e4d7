"""Targets and proposals, which a sampler and its limit share.

- Chains. One kernel takes every proposal that has a compiled form, and general Metropolis–Hastings
  is its NumPy twin (`limitcore/metropolis/chain.py`). They lie in `limitcore` because a Hilbert
  target draws from itself by pCN. A bridge's paths come from a sine transform on lanes
  (`engine/sine.py`).
- Proposals. A `Proposal` owns its scaling, its clock and its outcomes under a quadrature, from
  which `limits/metropolis/forecast.py` forecasts any N.
"""
