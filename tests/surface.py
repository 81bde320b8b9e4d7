"""What users' programs and scripts can rely on, as plain data, and how a change can break it.

Run as a script, it prints the surface of whichever copy of the packages is on the path.
"""

import inspect
import json

import typer

from limitlab.cli import app
from tests import public


def surface():
    """Give each public name and each command, with its parameters if it can be called."""
    names = {name: _python_parameters(thing) for name, thing in public.names()}
    root = typer.main.get_command(app)
    commands = {"limitlab": root} | {f"limitlab {k}": each for k, each in root.commands.items()}
    return names | {f"$ {name}": _command_parameters(each) for name, each in commands.items()}


def _python_parameters(thing):
    """A class whose docstring has no parameters is not for users to build."""
    built = not isinstance(thing, type) or "parameters" in public.sections(thing)
    if not (public.is_ours(thing) and built):
        return None
    parameters = []
    for place, each in enumerate(inspect.signature(thing).parameters.values()):
        spellings = {
            each.POSITIONAL_ONLY: [f"argument {place}"],
            each.POSITIONAL_OR_KEYWORD: [each.name, f"argument {place}"],
            each.VAR_POSITIONAL: [f"arguments from {place} on"],
            each.KEYWORD_ONLY: [each.name],
            each.VAR_KEYWORD: ["any keyword"],
        }[each.kind]
        gathers = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        has_default = each.default is not each.empty
        parameters.append(
            {
                "spellings": spellings,
                "required": not (has_default or gathers),
                "default": repr(each.default) if has_default else None,
                "repeats": gathers,
                "flag": False,
            }
        )
    return parameters


def _command_parameters(command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    parameters = []
    for each in command.params:
        if each in arguments:
            spellings = [f"argument {arguments.index(each)}"]
        else:
            spellings = [*each.opts, *each.secondary_opts]
        parameters.append(
            {
                "spellings": spellings,
                "required": each.required,
                "default": None if each.required else str(each.default),
                "repeats": each.multiple or each.nargs == -1,
                "flag": getattr(each, "is_flag", False),
            }
        )
    return parameters


def breaks(old, new):
    """Give, by name, each way in which a use of the old surface fails or changes on the new one."""
    found = {}
    for name, parameters in old.items():
        if name not in new:
            found[name] = ["It is gone."]
        elif parameters is None:
            continue
        elif new[name] is None:
            found[name] = ["It can no longer be called."]
        elif changes := list(_changes(parameters, new[name])):
            found[name] = changes
    return found


def _changes(old, new):
    kept = []
    for before in old:
        name = before["spellings"][0]
        heirs = (each for each in new if set(before["spellings"]) <= set(each["spellings"]))
        if (after := next(heirs, None)) is None:
            yield f"{name} is gone, renamed or moved."
            continue
        kept.append(after)
        if not before["required"] and after["default"] != before["default"]:
            yield f"{name} no longer has the default {before['default']}."
        if after["flag"] != before["flag"] or (before["repeats"] and not after["repeats"]):
            yield f"{name} takes another number of values."
    for each in new:
        if each["required"] and each not in kept:
            yield f"{each['spellings'][0]} is new, and has no default."


if __name__ == "__main__":
    print(json.dumps(surface()))
