"""Take apart a state that is arrays in tuples, lists and dicts, and put it together again."""

from collections.abc import Iterator
from typing import Any

Form = tuple[type, tuple[Any, ...], tuple["Form", ...]] | None
"""A container's type, its keys if it has any, and its parts' forms. None stands for an array."""


def form_of(state: Any) -> Form:
    if (parts := _parts_of(state)) is None:
        return None
    keys = tuple(state) if type(state) is dict else ()
    return type(state), keys, tuple(map(form_of, parts))


def leaves_of(state: Any) -> list[Any]:
    if (parts := _parts_of(state)) is None:
        return [state]
    return [leaf for part in parts for leaf in leaves_of(part)]


def assembled(form: Form, leaves: Iterator[Any]) -> Any:
    if form is None:
        return next(leaves)
    kind, keys, forms = form
    parts = [assembled(each, leaves) for each in forms]
    if kind is dict:
        return dict(zip(keys, parts, strict=True))
    return kind(*parts) if hasattr(kind, "_fields") else kind(parts)


def _parts_of(state: Any) -> list[Any] | None:
    if type(state) is dict:
        return list(state.values())
    return list(state) if isinstance(state, tuple | list) else None
