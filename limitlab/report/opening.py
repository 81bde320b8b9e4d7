"""A study's line at the top of the report: its claim, and from what size that holds."""

import re
from typing import NamedTuple

from compare.measures import Verdict
from compare.results import Result
from limitcore import text
from limitlab.report.typesetting import words_of

_LONGEST = 90
"""Letters. A longer claim loses its details, which the study's own section has."""
_DETAILS = re.compile(r", (?:with|for|which|\S+ =) ")


class Statement(NamedTuple):
    words: str
    of_data: bool
    """It quotes the names of the user's columns and classes, which are no formulas."""


def statements(limit: str) -> list[Statement]:
    """The lines of a limit's description. A user's formula may run over several."""
    lines: list[str] = []
    for line in limit.splitlines():
        if lines and not _of_data(lines[-1]) and lines[-1].count("(") > lines[-1].count(")"):
            lines[-1] += f" {line.strip()}"
        else:
            lines.append(line)
    return [Statement(line, _of_data(line)) for line in lines]


def _of_data(line: str) -> bool:
    return line.startswith("The data have ")


def claim(limit: str) -> str:
    """The sentences that say what tends to what, or else the first."""
    lines = [each.words for each in statements(limit) if not each.of_data]
    sentences = [re.split(r"\. (?=[A-Z])", line)[0].removesuffix(".") for line in lines]
    chosen = [each for each in sentences if " tends to " in each] or sentences[:1]
    words = re.sub(r"^the ", "The ", "; ".join(map(_shortened, chosen)))
    stated = [line.partition(" = ")[0] for line in lines if line.endswith(", as you stated.")]
    return f"{words}, with your {' and '.join(stated)}." if stated else f"{words}."


def _shortened(sentence: str) -> str:
    sentence = sentence.removeprefix("Your claim: ")
    sentence = re.sub(r"(constant \w) = \[.*?\]", r"\1", sentence)
    if len(sentence) <= _LONGEST and "[[" not in sentence:
        return sentence
    lead, verb, rest = sentence.rpartition(" tends to ")
    masked = " ".join(re.sub(r"\s", "_", word) for word in words_of(rest))  # Of the same length.
    if details := _DETAILS.search(masked):
        rest = " ".join(words_of(rest))[: details.start()]
    rest = re.sub(r"\[\[.*?\]\]", "[…]", rest)
    for _ in range(len(rest)):  # The innermost brackets go first, until it is short.
        if len(rest) <= 1.5 * _LONGEST:
            break
        rest, found = re.subn(r"\((?!…\))(?:[^()]|\(…\))*\)|\[[^][]{2,}\]", "(…)", rest)
        if not found:
            break
    return lead + verb + rest


def reach(result: Result) -> str:
    """From what size the claim holds, as the words after "It holds"."""
    check, verdict = result.deciding, result.verdict
    first, last = check.rungs[0], check.rungs[-1]

    def at(size: float) -> str:
        return f"{check.parameter} = {text.size(size)}".replace(" ", "\u00a0")

    if not check.parameter:
        answer = {Verdict.AGREES: "for", Verdict.DISAGREES: "not for"}.get(verdict, "undecided by")
        return f"{answer} these {last.replicas:,} draws"
    if verdict == Verdict.AGREES:
        start = check.agrees_from or last.size
        return f"from {at(start)} on{', the first size tried' if start == first.size else ''}"
    if verdict == Verdict.DISAGREES:
        return f"no, as seen up to {at(last.size)}"
    if verdict == Verdict.INCONCLUSIVE:
        return f"undecided at {at(last.size)}"
    expected = f"; expected near {at(result.would_agree_at)}" if result.would_agree_at else ""
    return f"not yet at {at(last.size)}{expected}"
