"""Tell what `verify` was given. Beside the registry, only this module names the families."""

from collections.abc import Mapping
from typing import Any, cast

from discrete.protocol import Algorithm
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.populations.model import Population
from limitcore.rules.rule import UpdateRule
from limitlab.own.subject import FourMethods
from limitlab.populations.subject import PopulationSubject
from limitlab.rules.subject import Iteration
from limitlab.subject import Subject


def subject_of(algorithm: object, options: Mapping[str, Any]) -> Subject:
    """Make what `verify` runs of its first argument, and of the options that describe it."""
    known: tuple[str, ...] = ()
    if isinstance(algorithm, Subject):
        subject = algorithm
        remedy = f"Give it to {type(algorithm).__name__}, if that takes it."
    elif isinstance(algorithm, UpdateRule):
        known = ("burn_in", "functionals")
        remedy = "It is for four methods. Leave it out."
        subject = Iteration(algorithm, **{key: options[key] for key in known if key in options})
    elif isinstance(algorithm, Population):
        known = ("burn_in",)
        remedy = "Of these options, a population takes only burn_in."
        subject = PopulationSubject(algorithm, options.get("burn_in"))
    elif not hasattr(algorithm, "step"):
        raise InputError(
            "algorithm must be an UpdateRule, an Iteration, LPSA, a sampler such as RWM, a "
            f"Population, or an object with four methods, but is {inputs.shown(algorithm)}. Wrap a "
            "direction in UpdateRule. For runs or draws that you already have, use check or judge."
        )
    elif "over" not in options:
        raise InputError(
            'Say what the size of your algorithm is, with over="steps", "horizon", "dimension" or '
            '"step size".'
        )
    else:
        return FourMethods(algorithm=cast(Algorithm, algorithm), **options)
    if unknown := [key for key in options if key not in known]:
        raise InputError(f"verify takes no {unknown[0]} for this algorithm. {remedy}")
    return subject
