"""Text as LaTeX that needs no package wherever that is possible, and says so where it is not."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache

_NEEDS_NOTHING = re.compile(
    "[\x20-\u0148\u014a-\u017fΆ-ΏΑ-ώϑϕϖϱϵ‐‒-‖‘-‚“-„†-•…‰′-‴‹›⁰-ₜ€℃ℏℓ№™ℵ←-↙↦⇐-⇕"
    "∀∂∃∆∇∈∉∋∏∑−∓∕∗∘∙√∝∞∠∣∥∧-∫∮∼≃≅≈≍≐≔≠≡≤≥≪≫≺≻≼≽⊂⊃⊆⊇⊕-⊙⊢-⊥⋀-⋆⋮⋯⋱⌈-⌋△▽○⟨⟩⟵-⟺]"
)
"""The characters whose commands LaTeX has by itself. A test compiles every one."""
_IN_T1 = '"«»ÐÞðþĄąĐđĘęĮįŊŋŲų‚„‹›'
"""LaTeX's default font encoding lacks these. The encoding T1 has them, and is always loaded."""
_BLACKBOARD = "ℂ𝔼ℍℕℙℚℝ𝕊𝕋ℤ"
_IN_AMSSYMB = "ϰ∄∅∖∴∵≜≮≯≰≱≲≳⊈⊉⊊⊋⊺⇉⇝■□⩽⩾"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿᵀᵏᵗ"
_LOWERED = "₀₁₂₃₄₅₆₇₈₉₋₊ᵢⱼₖₙₜ"
_OWN_COMMANDS = {
    "|": r"\textbar",
    '"': r"\textquotedbl",
    "‖": r"\ensuremath{\|}",
    "√": r"\ensuremath{\surd}",
    "×": r"\ensuremath{\times}",
    "·": r"\ensuremath{\cdot}",
    "→": r"\ensuremath{\rightarrow}",
    "←": r"\ensuremath{\leftarrow}",
}
_ACCENTS = {
    "\u0300": (r"\`", r"\grave"),
    "\u0301": (r"\'", r"\acute"),
    "\u0302": (r"\^", r"\hat"),
    "\u0303": (r"\~", r"\tilde"),
    "\u0304": (r"\=", r"\bar"),
    "\u0306": (r"\u", r"\breve"),
    "\u0307": (r"\.", r"\dot"),
    "\u0308": (r"\"", r"\ddot"),
    "\u030c": (r"\v", r"\check"),
    "\u0323": (r"\d", None),
    "\u0326": (r"\textcommabelow", None),
}
"""For each combining accent, its command in text and in mathematics."""
_UNIT = re.compile(rf"[{_RAISED}]+|[{_LOWERED}]+|.[\u0300-\u036f]*", re.S)
"""What one command sets: a superscript, a subscript, or a character with its accents."""
_MATHEMATICS = re.compile(r"\\ensuremath\{(.*)\}")

_SCRIPTS = rf"(?:[{_RAISED}]+|[{_LOWERED}]+|\[\d+(?:, \d+)*\])"
_NUMBER = rf"[-−]?\d+(?:,\d{{3}})*(?:\.\d+)?(?:e[-+]\d\d+|[{_RAISED}]+)?"
_SYMBOL = (
    rf"(?:[α-ωΓΔΘΛΞΠΣΦΨΩℓhkmntu-zNSXYZ]{_SCRIPTS}?"
    rf"|[A-Za-z](?:{_SCRIPTS}|(?= = ))|^[A-Za-z]$)"
)
"""A letter that stands alone is a symbol if the theory uses it as one, if it has an index or a
value, or if it is the whole text. So the B of "hepatitis B" is not."""
_TERM = rf"(?:{_NUMBER}|{_SYMBOL})"
_FORMULA = re.compile(rf"(?<![^\s(\[]){_TERM}(?: [=+−×±<>≤≥] {_TERM})*(?=[,:;)\]]?(?:\s|$))")


def text(words: str) -> str:
    """Write words so that LaTeX prints them as they are. What it has no command for is kept."""
    commands = "".join(_command(unit) or unit for unit in _units(words))
    return re.sub(r"(?<=-)(?=-)|(?<=[!?])(?=`)", "{}", commands)  # These pairs are ligatures.


def with_symbols(words: str) -> str:
    """Write the name of a quantity, or a number, with its symbols set as mathematics."""
    pieces = []
    end = 0
    for formula in _FORMULA.finditer(words):
        if re.fullmatch(r"[\d,.]+", formula[0]):
            continue
        powers = re.sub(r"e\+?(-?)0*(\d+)", r" × 10^{\1\2}", formula[0])
        grouped = re.sub(r",(?=\d)", "{,}", powers)
        pieces.append(text(words[end : formula.start()]))
        pieces.append(f"${mathematics(grouped)}$")
        end = formula.end()
    return "".join(pieces) + text(words[end:])


def mathematics(formula: str) -> str:
    """Take a formula that is LaTeX already, and put commands for its Unicode symbols."""
    pieces = []
    for unit in _units(formula):
        command = _command(unit)
        if unit.isascii() or command is None:
            pieces.append(unit)
        elif unit[0] in _RAISED:
            pieces.append(f"^{{{_script(unit)}}}")
        elif unit[0] in _LOWERED:
            pieces.append(f"_{{{_script(unit)}}}")
        elif symbol := _MATHEMATICS.fullmatch(command):
            pieces.append(f"{symbol[1]}\0")
        else:
            pieces.append(rf"\mbox{{{command}}}")
    # A space must end a command's name only where a letter follows.
    return re.sub(r"\x00(?=[A-Za-z])", " ", "".join(pieces)).replace("\0", "")


def needs(words: str) -> list[str]:
    """Give the lines that must come before these words in a document. Most words need none."""
    units = list(dict.fromkeys(_units(words)))
    lines = []
    if r"\mathbb" in words or any(unit[0] in _BLACKBOARD for unit in units):
        lines.append(r"\providecommand{\mathbb}{\mathbf}% Load amssymb to get blackboard bold.")
    if r"\text{" in words:
        lines.append(r"\providecommand{\text}{\mbox}% Load amsmath to get it in every size.")
    if any(unit[0] in _IN_AMSSYMB for unit in units):
        lines.append(r"% This table needs \usepackage{amssymb}.")
    if missing := [unit for unit in units if _command(unit) is None]:
        lines.append(f"% This table needs XeLaTeX or LuaLaTeX, and a font with {' '.join(missing)}")
    return lines


def _units(words: str) -> list[str]:
    return _UNIT.findall(unicodedata.normalize("NFC", words))


def _script(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).replace("−", "-")


def _command(unit: str) -> str | None:
    """Find how pdfLaTeX sets this unit, if it can."""
    if unit[0] in _RAISED:
        return rf"\textsuperscript{{{_script(unit).replace('-', '$-$')}}}"
    if unit[0] in _LOWERED:
        return rf"\textsubscript{{{_script(unit).replace('-', '$-$')}}}"
    if unit in _commands():
        return _commands()[unit]
    if unit.isascii():
        return unit
    return _accented(*unicodedata.normalize("NFD", unit))


def _accented(letter: str, *accents: str) -> str | None:
    """Put an accent on a letter. LaTeX cannot stack several by itself."""
    if len(accents) != 1 or accents[0] not in _ACCENTS or not letter.isalpha():
        return None
    in_text, in_mathematics = _ACCENTS[accents[0]]
    if letter.isascii():
        return f"{in_text}{{{letter}}}"
    symbol = _MATHEMATICS.fullmatch(_commands().get(letter, ""))
    if symbol and in_mathematics:
        return rf"\ensuremath{{{in_mathematics}{{{symbol[1]}}}}}"
    return None


@cache
def _commands() -> Mapping[str, str]:
    """Take pylatexenc's commands, but not the many that need packages which it does not name."""
    from pylatexenc import latexencode

    known = {chr(code): each for code, each in latexencode.get_builtin_uni2latex_dict().items()}
    commands = {}
    for character, command in (known | _OWN_COMMANDS).items():
        if character in _IN_T1:
            commands[character] = rf"{{\fontencoding{{T1}}\selectfont{command}}}"
        elif _NEEDS_NOTHING.match(character) or character in _BLACKBOARD + _IN_AMSSYMB:
            ends_in_a_name = re.search(r"\\[A-Za-z]+$", command)
            commands[character] = f"{{{command}}}" if ends_in_a_name else command
    return commands
