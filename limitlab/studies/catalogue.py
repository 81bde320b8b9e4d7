"""The built-in studies. This module stays light, so that `list` and `--help` answer at once."""

import tomllib
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
TOUR = (
    "federated-frequent",
    "federated-rare",
    "rwm-gaussian",
    "rwm-double-well",
    "rule-td",
    "quadratic-diffusion",
    "quadratic-critical",
    "quadratic-jump",
    "quadratic-stalled",
)


def builtin() -> dict[str, Path]:
    """The tour first, in its order."""
    found = _PACKAGE.glob("*/studies/*.toml")
    paths = {path.stem: path for path in sorted(found, key=lambda path: path.name)}
    return {name: paths[name] for name in TOUR} | paths


def title(path: Path) -> str:
    return str(tomllib.loads(path.read_text(encoding="utf-8"))["title"])
