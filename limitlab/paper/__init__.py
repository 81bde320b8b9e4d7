"""The experiments of Liang, Han, Li and Zhang (NeurIPS 2022), with the theory drawn over them.

These are the findings at seed 0. The *sawtooth* is the path of v, which grows between projections
and drops to 0 at each.

- IID is furthest off. One client's curvature is 29, so with η₀ = 200 the steps are unstable up to n
  = 2,926, past the end of Figures 1, 2 and 6. The heat maps lie 22 to 29 standard deviations off
  centre, and the teeth have 2% to 8% of their limiting height. After 50,000 steps u has 1% to 8% of
  its bias, which the forecast predicts to within 0.01.
- Synthetic follows its forecast. Its MSE rates run from 0.04 to 1.71, against limits of 0.24 to 1.
  The bias and the sawtooth are plain to see at β = 0.6, though the teeth still bend.
- Lincons shows the limit's MSE rates at α = 1 for β up to 0.6, and the sawtooth at β = 0.6.
"""

from limitlab.paper.case import Options
from limitlab.paper.catalogue import FIGURES
from limitlab.paper.runner import make_paper

__all__ = ["FIGURES", "Options", "make_paper"]
