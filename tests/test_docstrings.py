"""Every public callable has a NumPy docstring whose example runs, and types that say something."""

import doctest
import inspect
import re
import typing

import pytest
from matplotlib import pyplot

from tests import public

NAMES = dict(public.names())
CALLABLES = [name for name, thing in NAMES.items() if public.is_ours(thing)]


def parameters(thing):
    return [name for name in inspect.signature(thing).parameters if name != "self"]


@pytest.mark.parametrize("name", CALLABLES)
def test_the_docstring_has_the_numpy_form(name):
    thing = NAMES[name]
    found = public.sections(thing)
    assert {"text", "examples"} <= set(found)
    if not isinstance(thing, type):
        assert public.listed(thing, "parameters") == parameters(thing)
        assert ("returns" in found) == (inspect.signature(thing).return_annotation is not None)
        return
    # Only a class that users build lists its parameters.
    assert "parameters" not in found or public.listed(thing, "parameters") == parameters(thing)
    declared = {
        *dir(thing),
        *(key for base in thing.__mro__ for key in inspect.get_annotations(base)),
    }
    assert {*public.listed(thing, "attributes"), *public.listed(thing, "functions")} <= declared


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLABLES)
def test_the_example_runs_and_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(NAMES[name]), {}, name, None, 0)
    assert any(line.want for line in example.examples), "An example shows its output."
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(optionflags=flags).run(example).failed == 0
    pyplot.close("all")


def annotations(name):
    thing = NAMES[name]
    if isinstance(thing, type):
        built = "parameters" in public.sections(thing)
        return typing.get_type_hints(thing.__init__).values() if built else []
    function = getattr(thing, "fget", getattr(thing, "func", thing))
    if inspect.isroutine(function):
        return typing.get_type_hints(function).values()
    owner, _, member = name.rpartition(".")
    fields = typing.get_type_hints(NAMES[owner]) if isinstance(NAMES.get(owner), type) else {}
    return [fields[member]] if member in fields else []


def parts(hint):
    """The types in an annotation. NumPy's own aliases are not looked into."""
    if isinstance(hint, list) or not re.match(r"(<class ')?numpy\.", repr(hint)):
        yield hint
        for part in hint if isinstance(hint, list) else typing.get_args(hint):
            yield from parts(part)


@pytest.mark.parametrize("name", NAMES)
def test_no_public_signature_has_any(name):
    assert not [hint for hint in annotations(name) if typing.Any in parts(hint)]


@pytest.mark.parametrize("name", [name for name in CALLABLES if not isinstance(NAMES[name], type)])
def test_what_a_function_returns_is_exported(name):
    returned = parts(typing.get_type_hints(NAMES[name])["return"])
    ours = [kind for kind in returned if isinstance(kind, type) and public.is_ours(kind)]
    assert not [kind for kind in ours if not any(kind is each for each in NAMES.values())]
