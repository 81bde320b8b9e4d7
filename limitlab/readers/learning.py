"""Data sets in LIBSVM's format and in LEAF's JSON, as columns."""

import json
import re
import sys
from array import array
from collections.abc import Sequence

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers.base import within_limit
from limitlab.readers.tables import cells

MOST_FEATURES = 1024
_LIBSVM_ROW = re.compile(
    rb"^[ \t]*[+-]?[\d.eE+,-]{1,40}([ \t]+qid:\d+)?[ \t]+\d+:[-+.\d]+(\s|[eE]|$)", re.M
)

Columns = dict[str, np.ndarray | Sequence[float] | Sequence[str]]


def as_columns(text: bytes) -> Columns | None:
    """`label`, features by their numbers, and `client` if there is one. None for another format."""
    if re.match(rb"\s*\{", text) and b'"user_data"' in text:
        return _leaf(text)
    return _libsvm(text.decode()) if _LIBSVM_ROW.search(text[:4096]) else None


def _libsvm(text: str) -> Columns:
    labels, values, columns, lengths = array("d"), array("d"), array("H"), array("H")
    clients: list[str] = []
    for n, line in enumerate(re.finditer("^.*", text, re.MULTILINE), 1):
        if not (words := line[0].partition("#")[0].split()):
            continue
        pairs = [word.partition(":")[::2] for word in words[1:]]
        if pairs and pairs[0][0] == "qid":
            clients.append(sys.intern(pairs.pop(0)[1]))
        try:
            indices = [int(index) for index, _ in pairs]
            values.extend(float(value) for _, value in pairs)
            labels.append(float(cells.spelled(words[0])))
        except ValueError:
            indices = [-1]
        if min(indices, default=0) < 0 or len(set(indices)) < len(indices):
            raise InputError(
                f"line {n} must be one label, then index:value pairs with distinct indices, but "
                f"is {inputs.shown(line[0])}. Correct it."
            )
        _within_features(max(indices, default=0))
        columns.extend(indices)
        lengths.append(len(indices))
    if not columns or len(clients) not in (0, len(labels)):
        raise InputError("it needs index:value pairs, and a qid on every line or on none.")
    first, last = min(1, min(columns)), max(columns)
    within_limit("The table", (len(labels), last + 1))
    features, rows = np.zeros((last + 1, len(labels))), np.arange(len(labels), dtype=np.int32)
    features[np.asarray(columns), rows.repeat(lengths)] = inputs.array("The table", values)
    found: Columns = {"label": inputs.array("label", labels).tolist()}
    found |= {"client": clients} if clients else {}
    return found | {str(j): features[j] for j in range(first, last + 1)}


def _leaf(text: bytes) -> Columns:
    try:
        users = json.loads(text, object_hook=_with_an_array)["user_data"]
        pairs = {name: (own["x"], list(own["y"])) for name, own in users.items()}
        uneven = [name for name, (x, y) in pairs.items() if len(x) != len(y)]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"it is not whole LEAF JSON, whose user_data gives each user an x and a y: {error!r}."
        ) from None
    if uneven:
        raise InputError(f"user {uneven[0]!r} has another number of rows in x than in y.")
    labels = [label for _, y in pairs.values() for label in y]
    if not labels or not all(isinstance(label, str | int | float) for label in labels):
        raise InputError("y must hold one number or name for each row, and at least one.")
    blocks = [inputs.array("x", x).reshape(len(y), -1) for x, y in pairs.values() if y]
    if len({block.shape[1] for block in blocks}) > 1:
        raise InputError("its users differ in their numbers of features. Give each the same.")
    _within_features((x := np.concatenate(blocks)).shape[1])
    clients = [name for name, (_, y) in pairs.items() for _ in y]
    return {"label": labels, "client": clients} | {str(j): x[:, j] for j in range(x.shape[1])}


def _with_an_array(user: dict[str, object]) -> dict[str, object]:
    """An array takes a quarter of the memory of lists, so each user's is made at once."""
    if isinstance(user.get("x"), list):
        user["x"] = inputs.array("x", user["x"])
    return user


def _within_features(count: int) -> None:
    if count > MOST_FEATURES:
        raise InputError(
            f"it has {count:,} features or more, and the limit is {MOST_FEATURES:,}. Select some."
        )
