"""pCN keeps its acceptance rate as the mesh is refined, while RWM's step must shrink.

uv run python examples/pcn_and_rwm.py    # prints a table, and writes pcn-and-rwm.png
"""

import numpy as np
from matplotlib.figure import Figure

import discrete
from limitcore import Bridge

STEP, STEPS, SIZES = 0.5, 200, [4, 16, 64, 256, 1024]
bridge = Bridge("(x**2 - 1)**2", beta=4, ends=[-1, 1])
shared = {"x0": "stationary", "replicas": 512, "rng": 0}
samplers = {
    f"pCN, step {STEP}": lambda n: discrete.pcn(
        bridge, step=STEP, dim=n, save_at=[STEPS], **shared
    ),
    f"RWM, step {STEP}": lambda n: discrete.rwm(
        bridge, proposal_sd=STEP, dim=n, save_at=[STEPS / n], **shared
    ),
    "RWM, step 2.38/√N": lambda n: discrete.rwm(
        bridge, proposal_sd=2.38 / n**0.5, dim=n, save_at=[STEPS / n], **shared
    ),
}
rates = {name: np.array([run(n).acceptance[0] for n in SIZES]) for name, run in samplers.items()}

figure = Figure((5.6, 3.8), dpi=150, layout="constrained")
ax = figure.add_subplot(xscale="log", xlabel="modes N", ylabel="acceptance rate", ylim=(-0.03, 1))
looks = (("o-", "#0072B2"), ("s--", "#D55E00"), ("^:", "#000000"))
print(f"{'N':20}", *(f"{n:6}" for n in SIZES))
for (name, values), (marks, colour) in zip(rates.items(), looks, strict=True):
    print(f"{name:20}", *(f"{value:6.3f}" for value in values))
    ax.plot(SIZES, values, marks, color=colour, label=name)
ax.set_xticks(SIZES, map(str, SIZES))
ax.minorticks_off()
figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize="small")
figure.savefig("pcn-and-rwm.png")
