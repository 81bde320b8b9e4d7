"""Words that are drawn as they are, whatever fonts and text engine the user has chosen."""

from matplotlib import rcParams
from matplotlib.text import Text

from compare import latex

_COMPLETE_FONT = "DejaVu Sans"
"""It comes with Matplotlib, and has the symbols that many fonts lack, such as ₁, ℓ and ✓."""


def families() -> list[str]:
    """List the user's fonts, and then ours. With LaTeX, theirs may be known only to LaTeX."""
    if rcParams["text.usetex"]:
        return [_COMPLETE_FONT]
    return [*rcParams["font.family"], _COMPLETE_FONT]


def suits_latex(words: str) -> bool:
    """Tell whether LaTeX can set these words without a package that the user may not load."""
    return not latex.needs(words)


def escaped(words: str, *, usetex: bool) -> str:
    """Write the words in the markup that Matplotlib reads."""
    if usetex:
        return "\n".join(map(latex.text, words.split("\n")))
    return words.replace("$", r"\$")


def write(label: Text, words: str) -> None:
    """Make the label show these words. What LaTeX cannot set, Matplotlib sets by itself."""
    if label.get_usetex() and suits_latex(words):
        label.set_text(escaped(words, usetex=True))
        return
    label.set(text=words, usetex=False, fontfamily=families())
    # Otherwise it stays on, for a formula that the user puts in this label later.
    if "$" in words:
        label.set_parse_math(False)
