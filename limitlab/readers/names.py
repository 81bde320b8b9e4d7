"""Find a variable among a file's names, however its index is written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from limitcore import inputs
from limitcore.errors import InputError

_DOTTED = re.compile(r"([.:]\d+|\.real|\.imag)+\.?$")
"""As Stan names the entries of an array, a tuple and a complex number."""


def plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def distinct(labels: Sequence[object]) -> list[str]:
    """Number the labels that occur more than once: A, A, B become A#1, A#2, B."""
    texts = [plain(str(label)) for label in labels]
    counts = Counter(texts)
    seen: Counter[str] = Counter()
    for i, text in enumerate(texts):
        if counts[text] > 1:
            seen[text] += 1
            texts[i] = f"{text}#{seen[text]}"
    return texts if len(counts) == len(texts) else distinct(texts)


def parts(name: str) -> tuple[str, tuple[str, ...]]:
    """theta.1.2, theta[1, 2] and theta[1][2] all give ("theta", ("1", "2"))."""
    base, bracket, rest = (name := plain(name)).partition("[")
    if bracket and rest.endswith("]"):
        return base.strip(), tuple(each.strip() for each in re.split(r",|\]\[", rest[:-1]))
    if len(name) < 200 and (found := _DOTTED.search(name)) and found.start():
        return name[: found.start()], tuple(re.findall(r"\w+", found[0]))
    return name, ()


def lookup(wanted: str, names: Sequence[str]) -> list[str]:
    """The one name that matches, or else that name's components in the order of their indices.

    Letter case and the form of an index count only where they tell two names apart.
    """
    for fold in (str, str.casefold):
        key, known = parts(fold(wanted)), [(parts(fold(name)), name) for name in names]
        exact = [name for name in names if name == wanted]
        if found := exact or [name for each, name in known if each == key]:
            if len(found) > 1:
                raise InputError(
                    f"{len(found)} columns could be {wanted!r}: {inputs.shown(found)}. Spell one "
                    "exactly, or rename all but one."
                )
            return found
        if not key[1] and (found := [name for (base, _), name in known if base == key[0]]):
            if len({parts(name)[0] for name in found}) > 1:
                raise InputError(f"{wanted!r} matches {inputs.shown(found)}. Spell one exactly.")
            if len(set(found)) < len(found):
                twice = Counter(found).most_common(1)[0][0]
                raise InputError(f"several columns are named {twice!r}. Rename all but one.")
            return sorted(found, key=_position)
    return []


def find(wanted: str, names: Sequence[str]) -> list[str]:
    if not names:
        raise InputError(f"there is no variable {wanted!r}, nor any other. Check the file.")
    if not (found := lookup(wanted, names)):
        close = lookup(parts(wanted)[0], names) if parts(wanted)[1] else []
        hint = f"It has {inputs.shown(close)}." if close else inputs.suggestion(wanted, names[:200])
        raise InputError(f"there is no variable {wanted!r}. {hint}")
    return found


def in_order_of(model: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names in the model's order if they are the same ones, and otherwise none."""
    for fold in (str, str.casefold):
        known = {parts(fold(name)): name for name in names}
        keys = [parts(fold(name)) for name in model]
        if len(known) == len(names) == len(keys) and set(keys) == set(known):
            return [known[key] for key in keys]
    return []


def are_places(names: Sequence[str]) -> bool:
    """Whether they were made up for columns that had none."""
    return all(re.fullmatch(r"x(\[[\d,]+\])?|(arr_)?\d+", name) for name in names)


def _position(name: str) -> tuple[int, ...]:
    index = parts(name)[1]
    return tuple(map(int, index)) if all(i.isdecimal() and len(i) < 18 for i in index) else ()
