"""Tune RWM, MALA and HMC on a logistic posterior, with and without the posterior's own shape.

uv run python examples/tune_posterior.py
"""

from matplotlib import pyplot

import figures
import limitlab as ll

FEATURES = ["logpopul", "TVnews", "selfLR", "ClinLR", "DoleLR", "PID", "age", "educ", "income"]

voters = ll.read_data("anes96")
model = ll.Logistic.from_table(voters, label="vote", features=FEATURES, ridge=0.001)

plain = ll.tune(model, rng=0)
print(plain, end="\n\n")

# The first run has estimated the posterior's covariance, which now shapes the proposals.
shaped = {
    "RWM": ll.tune(model, cov=plain.target_cov, rng=0),
    "MALA": ll.tune(model, sampler="mala", cov=plain.target_cov, rng=0),
    "HMC": ll.tune(model, sampler="hmc", cov=plain.target_cov, length=2, rng=0),
}
for tuned in shaped.values():
    print(tuned, end="\n\n")

_, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
figures.efficiency(plain, left)
figures.efficiency(shaped, right)
pyplot.savefig("anes96-tuning.png", dpi=150)
