"""The end of a study's line at the top of the report: from what size its claim holds."""

from compare.measures import Verdict
from compare.results import Result
from limitcore import text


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
        start = result.agrees_from or last.size
        low, high = result.agrees_from_interval or (None, None)
        if low and high:
            return f"from about {at(start)} on ({text.size(low)} to {text.size(high)})"
        return f"from {at(start)} on{', the first size tried' if start == first.size else ''}"
    if verdict == Verdict.DISAGREES:
        return f"no, as seen up to {at(last.size)}"
    if verdict == Verdict.INCONCLUSIVE:
        return f"undecided at {at(last.size)}"
    expected = f"; expected near {at(result.would_agree_at)}" if result.would_agree_at else ""
    return f"not yet at {at(last.size)}{expected}"
