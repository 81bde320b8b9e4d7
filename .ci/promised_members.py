"""A Griffe extension for the manual: a class shows only the members that its docstring lists."""

import griffe


class PromisedMembers(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        for member in cls.members.values():
            member.public = False
        # Attributes need no entry of their own: the docstring's table describes them.
        for name in _listed_methods(cls):
            if name not in cls.members and name in cls.inherited_members:
                cls.set_member(name, griffe.Alias(name, cls.inherited_members[name].final_target))
            if name in cls.members:
                cls.members[name].public = True


def _listed_methods(cls: griffe.Class) -> list[str]:
    sections = cls.docstring.parse("numpy", warnings=False) if cls.docstring else []
    entries = [entry for part in sections if part.kind == "functions" for entry in part.value]
    return [name.strip() for entry in entries for name in entry.name.split(",")]
