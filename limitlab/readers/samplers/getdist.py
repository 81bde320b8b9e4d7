"""The chains of cosmology, in GetDist's layout: a weight, −log posterior, and the parameters.

cobaya names them in a header. CosmoMC, MontePython and others list the parameters in a file
ROOT.paramnames, beside the chains ROOT_1.txt, ROOT_2.txt, ….
"""

import re
from collections.abc import Sequence
from pathlib import Path

from limitcore.errors import InputError
from limitlab.readers import names
from limitlab.readers.base import Roles
from limitlab.readers.samplers.tabular import Wide
from limitlab.readers.tables.delimited import Delimited
from limitlab.readers.textfile import read_text

_FIRST_COLUMNS = ["weight", "minuslogpost"]
_MOST_MEGABYTES = 20


def as_chain(table: Delimited, wanted: Sequence[str]) -> Wide | None:
    """None if neither a header nor a list of parameters says that the table is such a chain."""
    if table.header[:2] != _FIRST_COLUMNS:
        is_named = table.layout.header and not table.layout.header.is_comment
        if is_named or not (path := _list_beside(table.account.path)):
            return None
        header = _header(path, table.layout.width)
        asks_by_place = wanted and names.are_places(wanted) and not names.lookup(wanted[0], header)
        if not asks_by_place:
            table.header = header
            table.account.note(f"the names are those in {path.name}.")
    table.refuse_a_cut_line()
    chain = Wide(table)
    chain.is_table = False
    chain.certain = Roles(weights=table.header[0], ignore=table.header[1:2])
    return chain


def _list_beside(chain: Path) -> Path | None:
    found = re.fullmatch(r"((.*?)(?:[_.]\d+)?)\.txt(\.\w+)?", chain.name)
    for root in found.group(1, 2) if found else ():
        if (path := chain.with_name(f"{root}.paramnames")).is_file():
            return path
    return None


def _header(path: Path, width: int) -> list[str]:
    """Each line has a name and a label. A star marks a derived parameter."""
    lines = read_text(path, most_megabytes=_MOST_MEGABYTES).splitlines()
    listed = [line.split()[0].rstrip("*") for line in lines if line.strip()]
    if len(listed) + 2 != width:
        raise InputError(
            f"it has {width} columns, and {path.name} lists {len(listed)} parameters, where it "
            "should list all but the first two columns. Correct that file, or move it away."
        )
    return [f"{name}__" if name in listed else name for name in _FIRST_COLUMNS] + listed
