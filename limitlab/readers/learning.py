"""Data sets in LIBSVM's format and in LEAF's JSON, as columns."""

import json
import re
from collections.abc import Sequence

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import cells
from limitlab.readers.base import within_limit

MOST_FEATURES = 1024
_LIBSVM_ROW = re.compile(
    r"^[ \t]*[+-]?[\d.eE+,-]{1,40}([ \t]+qid:\d+)?[ \t]+\d+:[-+.\d]+(\s|[eE]|$)", re.M
)

Columns = dict[str, np.ndarray | Sequence[float] | Sequence[str]]


def as_columns(text: str) -> Columns | None:
    """`label`, features by their numbers, and `client` if there is one. None for another format."""
    if text.lstrip()[:1] == "{":
        return _leaf(text)
    return _libsvm(text) if _LIBSVM_ROW.search(text[:4096]) else None


def _libsvm(text: str) -> Columns:
    labels: dict[int, str] = {}
    clients, places, values = [], [], []
    for n, line in enumerate(text.split("\n"), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        labels[n], pairs = words[0], [word.partition(":")[::2] for word in words[1:]]
        if pairs and pairs[0][0] == "qid":
            clients.append(pairs.pop(0)[1])
        try:
            indices = [int(index) for index, _ in pairs]
            values += [float(value) for _, value in pairs]
        except ValueError:
            indices = [-1]
        if min(indices, default=0) < 0 or len(set(indices)) < len(indices) or "," in words[0]:
            raise InputError(
                f"line {n} must be one label, then index:value pairs with distinct indices, but "
                f"is {inputs.shown(line)}. Correct it."
            )
        _within_features(max(indices, default=0))
        places += [(len(labels) - 1, index) for index in indices]
    if not places or len(clients) not in (0, len(labels)):
        raise InputError("it needs index:value pairs, and a qid on every line or on none.")
    rows, indices = np.array(places).T
    first, last = min(1, min(indices)), max(indices)
    within_limit("The table", (len(labels), last + 1))
    features = np.zeros((last + 1, len(labels)))
    features[indices, rows] = inputs.array("The table", values)
    columns: Columns = {"label": cells.numbers("label", labels, " ")} | (
        {"client": clients} if clients else {}
    )
    return columns | {str(j): features[j] for j in range(first, last + 1)}


def _leaf(text: str) -> Columns:
    try:
        users = json.loads(text)["user_data"]
        pairs = {name: (list(own["x"]), list(own["y"])) for name, own in users.items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"it is not whole LEAF JSON, whose user_data gives each user an x and a y: {error!r}."
        ) from None
    if uneven := [name for name, (x, y) in pairs.items() if len(x) != len(y)]:
        raise InputError(f"user {uneven[0]!r} has another number of rows in x than in y.")
    labels = [label for _, y in pairs.values() for label in y]
    if not labels or not all(isinstance(label, str | int | float) for label in labels):
        raise InputError("y must hold one number or name for each row, and at least one.")
    x = inputs.array("x", [row for x, _ in pairs.values() for row in x]).reshape(len(labels), -1)
    _within_features(x.shape[1])
    clients = [name for name, (_, y) in pairs.items() for _ in y]
    return {"label": labels, "client": clients} | {str(j): x[:, j] for j in range(x.shape[1])}


def _within_features(count: int) -> None:
    if count > MOST_FEATURES:
        raise InputError(
            f"it has {count:,} features or more, and the limit is {MOST_FEATURES:,}. Select some."
        )
