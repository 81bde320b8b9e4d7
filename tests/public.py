"""The public API: each package's `__all__`, and the members that a class's docstring lists."""

import importlib
import inspect

import griffe

PACKAGES = (
    "limitcore",
    "limitcore.datasets",
    "limitcore.rules",
    "discrete",
    "limits",
    "compare",
    "figures",
    "limitlab",
)


def sections(thing):
    """A NumPy docstring's parts, by kind: "text", "parameters", "returns", "examples" and so on."""
    parsed = griffe.Docstring(inspect.getdoc(thing) or "").parse("numpy", warnings=False)
    return {section.kind.value: section.value for section in reversed(parsed)}


def listed(thing, kind):
    entries = sections(thing).get(kind, ())
    return [name.strip(" *") for entry in entries for name in entry.name.split(",")]


def is_ours(thing):
    return callable(thing) and getattr(thing, "__module__", "").startswith(PACKAGES)


def names():
    """Each public name, with what it stands for. A field stands for None."""
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            thing, path = getattr(package, name), f"{package.__name__}.{name}"
            yield path, thing
            if isinstance(thing, type):
                for member in sorted([*listed(thing, "attributes"), *listed(thing, "functions")]):
                    yield f"{path}.{member}", getattr(thing, member, None)
