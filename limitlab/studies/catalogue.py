"""The built-in studies. This module stays light, so that `list` and `--help` answer at once."""

import re
import tomllib
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ON_THE_SEARCH = (
    "# Without sizes, limitlab chooses them and the replicas, until the verdict is firm."
)
TOUR = (
    "quadratic-diffusion",
    "quadratic-jump",
    "rwm-hilbert",
    "rule-td",
    "federated-frequent",
)


def builtin() -> dict[str, Path]:
    """The tour first, in its order."""
    found = _PACKAGE.glob("*/studies/*.toml")
    paths = {path.stem: path for path in sorted(found, key=lambda path: path.name)}
    return {name: paths[name] for name in TOUR} | paths


def title(path: Path) -> str:
    return str(tomllib.loads(path.read_text(encoding="utf-8"))["title"])


def short_form(path: Path) -> str:
    """Give a study's text with its sizes and replicas as comments, for a search to choose."""
    text = path.read_text(encoding="utf-8")
    if not re.search("^sizes =", text, re.MULTILINE):
        return text
    text = text.replace("\n[ladder]\n", f"\n[ladder]\n{_ON_THE_SEARCH}\n")
    return re.sub("^(?=(sizes|replicas) =)", "# ", text, flags=re.MULTILINE)
