"""Run studies one after another, and write their folder."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import compare
from limitcore import inputs
from limitcore.engine import checkpoints
from limitcore.errors import LimitWarning
from limitcore.run import Run
from limitlab import folder
from limitlab.folder import Record
from limitlab.store import output
from limitlab.studies import resumption
from limitlab.studies.study import Study, blaming, load_all, locate

_SIMULATION_SHARE = 0.99
"""Of a study's progress bar. In a study long enough to need one, the rest takes next to no time."""


def run(
    study: str | os.PathLike[str],
    out: str | os.PathLike[str] = "limitlab-out",
    *,
    seed: int | None = None,
    replicas: int | None = None,
    threads: int | None = None,
    client: Any = None,
    checkpoint_every: float = checkpoints.SECONDS,
) -> dict[str, compare.Result]:
    """`limitlab run` for one study file or built-in study. It returns what `load` does."""
    inputs.instance("study", study, str | os.PathLike, "a study's path, or a built-in study's name")
    overrides = {key: x for key, x in (("seed", seed), ("replicas", replicas)) if x is not None}
    studies = load_all([locate(os.fspath(study))], overrides)
    for each in studies:
        for message in each.warnings:
            warnings.warn(f"{each.name}: {message}", LimitWarning, stacklevel=2)
    Runner(Path(out), threads, client, checkpoint_every).run(studies)
    return folder.load(out)


@dataclass(frozen=True)
class Runner:
    out: Path
    threads: int | None = None
    client: Any = None
    checkpoint_every: float = checkpoints.SECONDS
    strict: bool = False
    progress: Callable[[int, float], None] = lambda index, share: None
    """It gets a study's index and its share."""
    tell: Callable[[str], None] = lambda note: None

    def run(self, studies: Sequence[Study]) -> list[Record]:
        """Returns the studies' records in results.json."""
        keeping = inputs.nonnegative("checkpoint_every", self.checkpoint_every) > 0
        records, stems = [], output.file_stems([study.name for study in studies])
        named = list(zip(stems, map(resumption.identity, studies), strict=True))

        def settle() -> None:
            if keeping:
                ledger.settle(named)

        # The matrices are small. BLAS threads would only compete with ours and vary the rounding.
        with output.staged(self.out, stems, settle) as stage, threadpool_limits(1):
            ledger = resumption.Ledger(self.out)
            for index, (study, (stem, identity)) in enumerate(zip(studies, named, strict=True)):
                if keeping:
                    if ledger.has_changed(stem, identity):
                        self.tell(
                            f"{study.name} has changed since its checkpoints, in its settings, its "
                            "data or limitlab's version. It starts afresh."
                        )
                    ledger.enter(stem, identity)
                with blaming(study.name):
                    runs = self._simulate(
                        study, ledger.folder(identity), partial(self.progress, index)
                    )
                    records.append(_judged(study, runs, stage, stem))
                self.progress(index, 1.0)
            folder.finish(stage, records, strict=self.strict)
        return records

    def _simulate(self, study: Study, kept: Path, progress: Callable[[float], None]) -> list[Run]:
        progress(0.0)
        options = {"threads": self.threads, "client": self.client}
        with checkpoints.kept_in(kept, self.checkpoint_every) as tally:
            runs = study.run(lambda share: progress(_SIMULATION_SHARE * share), **options)
        if tally.reused:
            self.tell(f"{study.name}: {tally.reused / tally.work:.0%} came from checkpoints.")
        return runs


def _judged(study: Study, runs: list[Run], stage: Path, stem: str) -> Record:
    options: dict[str, Any] = {"tolerance": study.tolerance, "expected_rate": study.expected_rate}
    result = compare.check(runs, study.limit, rng=study.seed, **options, **study.claim_options)
    about = {"seed": study.seed, "settings": study.settings, "source": study.source}
    return folder.store(stage, result, stem, study.title, **about, sweep=study.sweep)
