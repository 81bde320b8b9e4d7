"""A SciPy law as a target. The common ones become formulas, which are exact and compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from limitcore import adapters
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.metropolis.support import Support

POTENTIALS = {
    "beta": "(1 - {a})*log({z}) + (1 - {b})*log(1 - {z})",
    "cauchy": "log(1 + {z}**2)",
    "chi": "{z}**2/2 + (1 - {df})*log({z})",
    "chi2": "{z}/2 + (1 - {df}/2)*log({z})",
    "expon": "{z}",
    "gamma": "{z} + (1 - {a})*log({z})",
    "gumbel_l": "exp({z}) - {z}",
    "gumbel_r": "exp(-{z}) + {z}",
    "invgamma": "1/{z} + (1 + {a})*log({z})",
    "logistic": "2*log(cosh({z}/2))",
    "lognorm": "log({z}) + log({z})**2/(2*{s}**2)",
    "norm": "{z}**2/2",
    "t": "(1 + {df})/2*log(1 + {z}**2/{df})",
    "weibull_min": "{z}**{c} + (1 - {c})*log({z})",
}
"""V by SciPy's name, in SciPy's shape parameters and z = (x − loc)/scale."""


def is_scipy_law(given: object) -> bool:
    return adapters.is_old_style(given) or adapters.is_new_style(given)


def potential_of(law: Any) -> tuple[str | Callable[[Array], Array], Support]:
    """Minus the law's log density, up to a constant, and where it is defined."""
    from scipy import stats

    if hasattr(getattr(law, "dist", law), "pmf") and not _has_density(law):
        raise InputError(
            "A target needs a density, but this law is discrete. Give a continuous one."
        )
    try:
        frozen = law() if callable(law) else law
        if isinstance(frozen, getattr(stats, "Normal", ())):
            frozen = adapters.of_new_style(frozen)
        ends = np.array(frozen.support(), float)
    except TypeError:
        raise adapters.invalid_parameters() from None
    if ends.shape != (2,) or np.isnan(ends).any():
        raise adapters.invalid_parameters()
    return _formula(frozen) or (lambda x: -frozen.logpdf(x)), Support.of(ends)


def _has_density(law: Any) -> bool:
    """SciPy's newer laws all have both a pmf and a pdf."""
    kinds = {kind.__name__ for kind in type(law).__mro__}
    return adapters.is_new_style(law) and "DiscreteDistribution" not in kinds


def _formula(law: Any) -> str | None:
    from scipy import stats

    family = getattr(law, "dist", None)
    name = getattr(family, "name", "")
    if family is None or name not in POTENTIALS or type(family) is not type(getattr(stats, name)):
        return None
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, law.args, strict=False)) | law.kwds
    if not np.isfinite(list(given.values())).all():
        return None
    numbers = {key: f"({float(value)!r})" for key, value in given.items()}
    plain = (given["loc"], given["scale"]) == (0, 1)
    z = "x" if plain else "((x - {loc})/{scale})".format(**numbers)
    return POTENTIALS[name].format(z=z, **numbers)
