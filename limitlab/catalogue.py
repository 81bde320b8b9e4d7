"""The built-in studies. This module stays light, so that `list` and `--help` answer at once."""

import tomllib
from pathlib import Path

FOLDER = Path(__file__).with_name("studies")
TOUR = (
    "federated-frequent",
    "federated-rare",
    "rwm-gaussian",
    "rwm-double-well",
    "quadratic-diffusion",
    "quadratic-critical",
    "quadratic-jump",
    "quadratic-stalled",
)


def builtin() -> dict[str, Path]:
    """The tour first, in its order."""
    paths = {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
    return {name: paths[name] for name in TOUR} | paths


def title(path: Path) -> str:
    return str(tomllib.loads(path.read_text(encoding="utf-8"))["title"])
