"""Add studies to a folder, and decide what becomes of those that it holds.

What happens to each kind of addition:

- A study with a new name: It goes beside the others. A name that differs only in letter case or
  punctuation counts as new, and its files get a number: `sgd-2`.
- A study again, with the same settings, seed, data and code: It replaces the earlier result. From
  Python, the numbers must be the same too.
- A study again, with anything else changed: It takes the name. The earlier result moves to
  `set-aside/NAME-1`, then `NAME-2` and so on, and a note says so.
- A sweep again: Its earlier points are set aside together, but for those that were run again
  unchanged.
- A result with no title, by `limitlab.save(result)`: It is named `result`. The one before it stays
  in the report, as `result-1`, then `result-2` and so on.

What happens if the folder has one of these:

- A file in its way that it did not write: It stops, and leaves the file.
- A file that you have edited: It keeps your version beside the new one, as `verdicts.edited-1.tex`
  or the like, with a warning. Another study's figure or table stays as it is.
- No `.limitlab`, as in a partial copy: It cannot tell what was edited. Each file that would change
  is first kept in `set-aside/files-1`.
- A damaged `results.json`: It moves the file and its data to `set-aside/damaged-1`, and goes on.
- A `results.json` of a newer format: It stops, and changes nothing.
- Another limitlab at work in the folder: A command stops. `limitlab.save` waits for up to two
  minutes.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from compare.results import Result
from limitcore.errors import InputError
from limitlab.report import rendering
from limitlab.report.drawer import Drawer
from limitlab.report.rendering import Section
from limitlab.store import names, output, records, set_aside
from limitlab.store.ownership import OF_EVERY_RUN, Register
from limitlab.store.publication import Instructions
from limitlab.store.results_json import StoredResults, StoredStudy, data_file

UNTITLED = "result"
_NUMBERED = re.compile(rf"{UNTITLED} \d+")
"""The title that an untitled result gets when the next one is saved."""


@contextmanager
def adding(
    out: Path, labels: Sequence[names.Label], *, strict: bool, untitled: bool = False
) -> Iterator["Addition"]:
    """Open a locked folder for these studies. They go in if the block ends without an error.

    An `untitled` result says nothing of which study it is, so it displaces no other.
    """
    instructions = Instructions()
    with output.draft(out, instructions) as stage, ExitStack() as stack:
        addition = Addition(out, stage, labels, instructions, Drawer(stack), strict=strict)
        yield addition
        addition.finish(untitled=untitled)
    for notice in addition.notices:
        set_aside.NOTICES.warning(notice)


class Addition:
    """It writes only to the stage, and leaves instructions for the files that are in `out`."""

    def __init__(
        self,
        out: Path,
        stage: Path,
        labels: Sequence[names.Label],
        instructions: Instructions,
        drawer: Drawer,
        *,
        strict: bool,
    ) -> None:
        self._out = out
        self._stage = stage
        self._labels = labels
        self._instructions = instructions
        self._strict = strict
        self._register = Register(out)
        self.drawer = drawer
        self.notices: list[str] = []
        self.studies: list[StoredStudy] = []
        """The new ones, in the order of their labels."""

        self._register.refuse_others(OF_EVERY_RUN)
        self._earlier = self._read_earlier()
        self.names = names.in_a_folder(labels, self._earlier)
        self._register.refuse_others(map(data_file, self.names))
        (stage / "data").mkdir()

    def add(self, result: Result, **about: object) -> None:
        """Store the result of the next label. `about` gives further fields of its record."""
        index = len(self.studies)
        about |= {"full_name": self._labels[index].full_name, "strict": self._strict}
        self.studies.append(records.store(self._stage, result, self.names[index], **about))
        self.drawer.offer(rendering.pieces(self._stage, self.studies))

    def finish(self, *, untitled: bool) -> None:
        """Complete the stage with the earlier studies, results.json and the report."""
        StoredResults(studies=self.studies).write(self._stage)
        # Drawn from the file, the report is the one that `limitlab report` makes.
        new = rendering.draw(self._stage, records.read(self._stage).studies, self.drawer)
        sections = self._in_order([*new, *self._settle_earlier(untitled=untitled)])
        contents = StoredResults(studies=[each.study for each in sections], strict=self._strict)
        contents.write(self._stage)
        rendering.write(self._stage, sections, contents.versions)

        # A killed run, or an earlier release, may have left data that results.json does not list.
        listed = {study.name for study in self._earlier}
        self._instructions.irreplaceable |= set(map(data_file, set(self.names) - listed))

    def _read_earlier(self) -> list[StoredStudy]:
        """A newer format is refused. A damaged file is set aside, with the data that it lists."""
        if not (self._out / "results.json").exists():
            return []
        try:
            return records.read(self._out).studies
        except records.DamagedError:
            place = set_aside.new_place(self._out, self._stage, "damaged")
        for name in ("results.json", *self._register.matching(r"data/[\w-]+\.nc")):
            self._move(name, place / name)
        self.notices.append(
            f"{self._out / 'results.json'} was damaged, so the report has only the new results. "
            f"The file and its data are kept in {self._published(place)}."
        )
        return []

    def _settle_earlier(self, *, untitled: bool) -> list[Section]:
        """Set aside the earlier studies that must make way, and give those that stay."""
        run_again = {study.group for study in self.studies}
        self._instructions.outdated |= self._register.of_sweeps(self._earlier)
        staying = []
        displaced: dict[str, list[Section]] = defaultdict(list)
        for study in self._earlier:
            if self._is_repeated(study, untitled=untitled):
                self._retire(study)
                continue
            try:
                section = self._section(study)
            except InputError as error:
                self._set_aside_unreadable(study, error)
                continue
            if study.name not in self.names and study.group not in run_again:
                self._instructions.spared |= self._register.made_from(study)
                staying.append(section)
            elif untitled and study.title == UNTITLED and study.source is None:
                staying.append(section._replace(study=self._numbered(study)))
            else:
                displaced[study.group].append(section)
        for group, sections in displaced.items():
            self._set_aside(group, sections)
        return staying

    def _is_repeated(self, earlier: StoredStudy, *, untitled: bool) -> bool:
        """Say whether a new study is this one again. An untitled one may have got a number."""
        if untitled and _NUMBERED.fullmatch(earlier.title):
            return self.studies[0].repeats(earlier)
        alike = [new for new in self.studies if new.repeats(earlier)]
        # Files from two folders may have one name, and then only a number tells their data apart.
        labels = [(new.full_name, new.sweep) for new in alike]
        has_the_label = (earlier.full_name, earlier.sweep) in labels
        return has_the_label or any(new.name == earlier.name for new in alike)

    def _section(self, study: StoredStudy) -> Section:
        with records.undamaged(self._out):
            return rendering.as_drawn_before(self._out, study, self._register)

    def _retire(self, study: StoredStudy) -> None:
        self._instructions.outdated |= self._register.made_from(study)
        self._instructions.outdated |= self._register.matching(re.escape(data_file(study.name)))

    def _numbered(self, study: StoredStudy) -> StoredStudy:
        """Keep the last untitled result in the report, under the first free number.

        A number that this addition frees does not count as free. So a script that saves the same
        results again leaves each under the number that it had.
        """
        taken = {each.name for each in self._earlier}
        taken |= {path.stem for path in self._out.glob("data/*")}
        numbers = (n for n in count(1) if f"{UNTITLED}-{n}" not in map(str.lower, taken))
        number = next(numbers)
        renamed = study.renamed(f"{UNTITLED}-{number}", title=f"{UNTITLED} {number}")
        self._retire(study)
        self._move(data_file(study.name), self._stage / renamed.data)
        self.notices.append(
            f"The last result with no title in {self._out} is now {renamed.name!r}, and the new "
            f"one is {self.names[0]!r}. To name a result, save {{title: result}}."
        )
        return renamed

    def _set_aside(self, group: str, sections: Sequence[Section]) -> None:
        """Make a whole folder of these studies, unless an earlier one holds the same."""
        studies = [section.study for section in sections]
        place, contents = self._stored_apart(group, studies)
        if twin := set_aside.earlier_twin(self._out, place):
            shutil.rmtree(place)
        else:
            rendering.write(place, sections, contents.versions)
        self.notices.append(
            f"The new {group} takes the name from a different result. The earlier one is kept in "
            f"{twin or self._published(place)}. Delete that folder if you do not need it."
        )

    def _set_aside_unreadable(self, study: StoredStudy, error: InputError) -> None:
        place, _ = self._stored_apart(study.name, [study])
        self.notices.append(
            f"The earlier {study.name} cannot be shown, so what is left of it is kept in "
            f"{self._published(place)}. The cause: {error}"
        )

    def _stored_apart(
        self, label: str, studies: Sequence[StoredStudy]
    ) -> tuple[Path, StoredResults]:
        place = set_aside.new_place(self._out, self._stage, names.file_stems([label])[0])
        for study in studies:
            self._retire(study)
            if (self._out / data_file(study.name)).is_file():
                self._move(data_file(study.name), place / data_file(study.name))
        first = studies[0]
        contents = StoredResults(studies=[*studies], strict=first.strict, versions=first.versions)
        contents.write(place)
        return place, contents

    def _move(self, name: str, target: Path) -> None:
        set_aside.duplicate(self._out / name, target)
        self._instructions.moved.add(name)

    def _published(self, place: Path) -> Path:
        return self._out / place.relative_to(self._stage)

    def _in_order(self, sections: Sequence[Section]) -> list[Section]:
        """A study that is run again keeps its place, and new names go last."""
        studies = (*self._earlier, *(section.study for section in sections))
        groups = list(dict.fromkeys(study.group for study in studies))
        return sorted(sections, key=lambda section: groups.index(section.study.group))
