"""Keep what the rule saw of each study, and put the rule to it again."""

import json
import lzma
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from compare.measures import Verdict, worst
from compare.verdicts import rule, thresholds
from compare.verdicts.evidence import Evidence, in_one_study

FOLDER = Path(__file__).with_name("measurements")
_DIGITS = 5


@dataclass(frozen=True)
class Study:
    group: str
    """The row of the benchmark's table."""
    name: str
    is_right: bool
    checks: tuple[Evidence, ...]
    rates: tuple[Evidence, ...] = ()

    @classmethod
    def of(cls, result, group, name, *, is_right):
        rates = tuple(rate._evidence for rate in result.rates)
        return cls(group, str(name), is_right, tuple(map(_bare, result._evidence)), rates)

    @property
    def verdict(self):
        if any(rule.decide(rate).verdict == Verdict.DISAGREES for rate in self.rates):
            return Verdict.DISAGREES
        return worst(rule.decide(seen).verdict for seen in in_one_study(self.checks))


_STUDIES = TypeAdapter(list[Study])


def _bare(seen):
    """Leave out what the study's other checks decide, and what only the advice reads."""
    outlook = seen.outlook and replace(seen.outlook, sizes=(), gaps=())
    return replace(seen, outlook=outlook, error_rate=thresholds.ERROR_RATE, further_move=0.0)


def write(name, studies):
    contents = _STUDIES.dump_python(studies, exclude_defaults=True, warnings=False)
    rounded = json.loads(json.dumps(contents, default=float), parse_float=_rounded)
    text = json.dumps(rounded, separators=(",", ":"))
    (FOLDER / f"{name}.json.xz").write_bytes(lzma.compress(text.encode(), preset=9))


def _rounded(text):
    """A whole number may be a size, and keeps all its digits."""
    number = float(text)
    return number if number.is_integer() else float(f"{number:.{_DIGITS}g}")


def read(name):
    return _STUDIES.validate_python(json.loads(lzma.decompress(path_of(name).read_bytes())))


def path_of(name):
    return FOLDER / f"{name}.json.xz"


def names():
    return sorted(path.name.removesuffix(".json.xz") for path in FOLDER.glob("*.json.xz"))
