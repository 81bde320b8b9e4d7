"""Whether floating-point numbers near x* can hold the error that the limit describes."""

import numpy as np

from compare.verdicts import thresholds
from compare.verdicts.theory import Flaw
from limitcore import text
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.projected.regimes import LPSALimit


def below_precision(truth: LPSALimit, part: str, n: int, unit: float) -> Flaw | None:
    """For the checks of u or of v at step n. `unit` is W₁'s where u's limit is 0.

    Each step rounds x. Noise that is larger than that rounding turns it into a little more noise.
    With less noise x stops as soon as a step is smaller than the rounding.
    """
    feasible, eta = truth.problem.feasible, float(truth.schedule.step_size(n))
    slope = np.abs(truth.gradient).reshape(feasible.clients, -1).max(axis=0)
    size = np.abs(truth.optimum)
    spacing = np.abs(feasible.projector) @ np.spacing(size + eta * slope)
    spacing += eta * np.abs(truth.hessian) @ np.spacing(size)
    pull, scale = eta * truth.curvatures[0], eta**truth.u_power
    noise = eta * np.sqrt(np.trace(truth.noise_cov))
    share, dithered = thresholds.ROUNDING_SHARE, np.linalg.norm(spacing) < noise / 5
    if part == "v":
        error = eta * np.sqrt(feasible.square(truth.gradient))
        lost = not dithered and np.linalg.norm(np.spacing(size)) > share * error
    elif isinstance(truth.u_process, OrnsteinUhlenbeck) and truth.u.var().any():
        deviations, axes = truth.u.principal
        added = spacing**2 @ axes**2 / (8 * pull) / (scale * deviations) ** 2
        quiet = np.maximum(np.diag(feasible.projector) - np.sum(axes**2, axis=1), 0)
        stuck = np.sqrt(spacing**2 @ quiet) / pull / (scale * np.linalg.norm(deviations))
        error, lost = scale * deviations[added.argmax()], max(added.max(), stuck) > share
    else:
        error = scale * (np.sqrt(truth.u.var().sum()) or np.linalg.norm(truth.u.mean()) or unit)
        lost = not dithered and np.linalg.norm(spacing) / pull > share * error
    if not lost:
        return None
    return Flaw(
        f"No verdict can be reached, because the error of {part} is below the precision of x: it "
        f"should be about {error:.1g} at n = {text.size(n)}, and is built from smaller steps, "
        f"while numbers near x* are {np.spacing(size.max()):.1g} apart. Shift the problem so that "
        "x* is near 0, or raise the noise, or use smaller n."
    )
