"""One formula as MathML, which browsers set by themselves, with no script and no download."""

import re
import unicodedata
from collections import deque
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup

_TOKEN = re.compile(
    r"""\s*(?:
    (?P<number>(?:\d+(?:\.\d+)?|\.\d+)\.?(?!\.)(?:[eE][-+]?\d+)?|[½¼¾])
    |(?P<quoted>'[^']*'|"[^"]*")
    |(?P<name>[A-Za-z][A-Za-z0-9_]*|[^\W\d₀-₉ⱼ⁰¹²³⁴-⁹ᵀ])
    |(?P<lowered>[₀-₉₋ⱼ]+)
    |(?P<raised>[⁰¹²³⁴-⁹⁻ᵀ]+)
    |(?P<operator>\*\*|\.\.\.|\S))""",
    re.X,
)
_CLOSERS = {"(": ")", "[": "]"}
_SIGNS = {"-": "−", "*": "·", "...": "…"}
_SCRIPTS = {"lowered": "msub", "raised": "msup"}
_LONGEST_UNBROKEN = 14
"""Letters. Browsers break no line inside MathML, so a longer formula comes in several parts."""


class _Token(NamedTuple):
    kind: str
    text: str
    spaced: bool
    """Whether a space comes before it."""


class _Item(NamedTuple):
    """One operand or operator. A bracket also keeps what is inside it."""

    markup: Markup
    text: str
    operator: bool = False
    inside: "list[_Item] | None" = None


def of(formula: str, stop: str = "") -> Markup:
    """The punctuation after it goes inside, so that it cannot begin a line."""
    tokens = deque(
        _Token(str(match.lastgroup), match.group().strip(), match.group()[0].isspace())
        for match in _TOKEN.finditer(formula)
    )
    parts: list[list[_Item]] = [[]]
    for item in _opened(_row(tokens, "")):
        parts[-1].append(item)
        long = sum(len(each.text) for each in parts[-1]) > _LONGEST_UNBROKEN
        if item.text in (",", "=") or (long and item.text in ("+", "−", "·")):
            parts.append([])
    parts = list(filter(None, parts)) or [[]]
    parts[-1] += [_Item(_tag("mtext", stop), stop)] if stop else []
    return Markup("<wbr>").join(map(_math, parts))


def _math(items: list[_Item]) -> Markup:
    math = _tag("math", *items)
    return Markup('<span class="matrix">{}</span>').format(math) if "<mtable>" in math else math


def _tag(name: str, *children: _Item | str) -> Markup:
    inner = Markup().join(each.markup if isinstance(each, _Item) else each for each in children)
    return Markup("<{0}>{1}</{0}>").format(name, inner)


def _opened(items: list[_Item]) -> list[_Item]:
    """With long brackets laid flat, so that a line can break inside them."""
    flat = []
    for item in items:
        long = len(item.text) > _LONGEST_UNBROKEN
        flat += _opened(item.inside) if item.inside and long else [item]
    return flat


def _operator(sign: str, *, prefix: bool = False) -> _Item:
    sign = _SIGNS.get(sign, sign)
    tight = prefix or sign in "()[]/∇…"
    left, right = (0, 0) if tight else (0, 0.2) if sign == "," else (0.2, 0.2)
    markup = Markup('<mo lspace="{}em" rspace="{}em" stretchy="false">{}</mo>')
    return _Item(markup.format(left, right, sign), sign, operator=True)


def _row(tokens: deque[_Token], closer: str) -> list[_Item]:
    items: list[_Item] = []
    while tokens and tokens[0].text != closer:
        token, after_operand = tokens[0], bool(items) and not items[-1].operator
        if token.kind == "operator" and token.text not in (*_CLOSERS, "√"):
            items.append(_operator(tokens.popleft().text, prefix=not after_operand))
            continue
        if after_operand and token.spaced:
            items.append(_Item(Markup('<mspace width="0.2em"></mspace>'), " "))
        items.append(_operand(tokens))
    return items


def _operand(tokens: deque[_Token]) -> _Item:
    """With its subscripts, and its power."""
    item = _primary(tokens)
    while tokens:
        token, rest = tokens[0], [each.text for each in islice(tokens, 1, 3)]
        if token.kind in _SCRIPTS:
            script = unicodedata.normalize("NFKC", tokens.popleft().text)  # ₀ is 0, and ᵀ is T.
            markup = _tag("mi" if script.isalpha() else "mn", script)
            item = _script(_SCRIPTS[token.kind], item, _Item(markup, script))
        elif token.text == "[" and not token.spaced and rest[1:] == ["]"] and rest[0].isdigit():
            item = _script("msub", item, _bare(_primary(tokens)))
        elif token.text == "′":  # Its glyph is raised already.
            mark = _operator(tokens.popleft().text, prefix=True)
            item = _script("mrow", item, mark)
        elif token.text == "*" and _is_a_star(tokens):
            tokens.popleft()
            item = _script("msup", item, _operator("∗", prefix=True))
        elif token.text in ("**", "^") and rest:
            tokens.popleft()
            sign = (
                [_operator(tokens.popleft().text, prefix=True)]
                if rest[1:] and rest[0] == "-"
                else []
            )
            item = _script("msup", item, _joined([*sign, _bare(_operand(tokens))]))
        else:
            break
    return item


def _is_a_star(tokens: deque[_Token]) -> bool:
    """As in x*, and not a product."""
    return not tokens[0].spaced and (len(tokens) == 1 or tokens[1].text in (")", "=", ","))


def _script(tag: str, base: _Item, script: _Item) -> _Item:
    return _Item(_tag(tag, base, script), base.text + script.text)


def _joined(items: list[_Item]) -> _Item:
    return _Item(_tag("mrow", *items), "".join(each.text for each in items), inside=items)


def _bare(item: _Item) -> _Item:
    """Without its brackets, for a place that groups by itself."""
    return _joined(item.inside[1:-1]) if item.inside and item.inside[0].text in _CLOSERS else item


def _primary(tokens: deque[_Token]) -> _Item:
    kind, text, _ = tokens.popleft()
    if text in _CLOSERS:
        inside = _row(tokens, _CLOSERS[text])
        if not tokens:
            return _joined([_operator(text), *inside, _Item(Markup(), "")])
        closer = _operator(tokens.popleft().text)
        return (text == "[" and _matrix(inside)) or _joined([_operator(text), *inside, closer])
    called = bool(tokens) and tokens[0].text == "("
    if (text == "√" and tokens) or (text == "sqrt" and called):
        whole = _primary(tokens)
        # A long bar could not be broken, and one over dots alone would sink to the baseline.
        if len(whole.text) > 2 * _LONGEST_UNBROKEN or whole.text == "(…)":
            return _joined([_name("sqrt"), whole])
        return _Item(_tag("msqrt", _bare(whole)), f"√{whole.text}")
    if kind == "number":
        return _number(text)
    if kind == "name":
        return _name(text)
    return _Item(_tag("mtext", text), text)


def _number(text: str) -> _Item:
    digits, _, exponent = text.lower().partition("e")
    if not exponent:
        return _Item(_tag("mn", text), text)
    power = _tag(
        "msup", _tag("mn", "10"), _tag("mn", re.sub(r"\+|\b0+\B", "", exponent).replace("-", "−"))
    )
    return _Item(_tag("mrow", _tag("mn", digits), _operator("×", prefix=True), power), text)


def _name(text: str) -> _Item:
    if found := re.fullmatch(r"d([A-Za-z])(?:_([A-Z]))?", text):
        symbol = _tag("mi", found[1])
        symbol = _tag("msub", symbol, _tag("mi", found[2])) if found[2] else symbol
        return _Item(_tag("mrow", Markup('<mi mathvariant="normal">d</mi>'), symbol), text)
    return _Item(_tag("mi", text), text)


def _cells(items: list[_Item]) -> list[list[_Item]]:
    cells: list[list[_Item]] = [[]]
    for item in items:
        if item.text == ",":
            cells.append([])
        else:
            cells[-1].append(item)
    return cells


def _matrix(items: list[_Item]) -> _Item | None:
    """If these are lists, and perhaps dots for the rows that were left out."""
    rows = []
    for cell in _cells(items):
        if len(cell) == 1 and cell[0].inside and cell[0].inside[0].text == "[":
            rows.append(_cells(cell[0].inside[1:-1]))
        elif rows and [each.text for each in cell] == ["…"]:
            rows.append([[_operator("⋮")]] * len(rows[0]))
        else:
            return None
    lines = (_tag("mtr", *(_tag("mtd", *cell) for cell in row)) for row in rows)
    return _Item(_tag("mtable", *lines), "".join(each.text for each in items))
