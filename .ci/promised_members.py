"""A Griffe extension for the manual: a class shows only the members that its docstring lists."""

import copy

import griffe


class PromisedMembers(griffe.Extension):
    """Leaves each class with its listed methods, inherited ones included.

    Attributes need no entries of their own, because the docstring's table describes them.
    """

    def __init__(self) -> None:
        self._originals: dict[str, dict[str, griffe.Object | griffe.Alias]] = {}
        """Each class's members before any were removed, for its subclasses to inherit."""

    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        # Warnings wait for the rendering, when an inherited __init__ is back in place.
        sections = cls.docstring.parse("numpy", warnings=False) if cls.docstring else []
        entries = [entry for part in sections if part.kind == "functions" for entry in part.value]
        names = [name.strip() for entry in entries for name in entry.name.split(",")]
        if any(part.kind == "parameters" for part in sections):
            names.append("__init__")  # Only a class that users build shows its signature.
        lineage = [
            self._originals.setdefault(each.path, dict(each.members)) for each in (cls, *cls.mro())
        ]
        for name, member in list(cls.members.items()):
            if isinstance(member, griffe.Attribute):
                member.docstring = None  # This hides it, but the table can still find its type.
            else:
                del cls.members[name]
        for name in names:
            if versions := [members[name] for members in lineage if name in members]:
                method = copy.copy(versions[0])
                # An override with no docstring takes that of its base class.
                method.docstring = next((v.docstring for v in versions if v.docstring), None)
                cls.set_member(name, method)
