"""Run studies one after another, and write their folder."""

import os
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from compare.results import Result
from limitcore import inputs
from limitcore.engine import checkpoints
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, thread_count
from limitcore.errors import LimitWarning
from limitcore.run import Run
from limitlab import folder
from limitlab.report.drawer import Drawer
from limitlab.schema.base import blaming
from limitlab.store import output
from limitlab.store.results_json import StoredStudy
from limitlab.studies import resumption
from limitlab.studies.study import Study, load_all, locate

_WORTH_A_PROCESS = 4.0
"""Seconds. A shorter run would end before a second process had imported what it needs."""
_SIMULATION_SHARE = 0.99
"""Of a study's progress bar. In a study long enough to need one, the rest takes next to no time."""


def run(
    study: str | os.PathLike[str],
    out: str | os.PathLike[str] = "limitlab-out",
    *,
    seed: int | None = None,
    replicas: int | None = None,
    threads: int | None = None,
    client: Client | None = None,
    checkpoint_every: float = checkpoints.SECONDS,
    allow_code: bool = False,
) -> dict[str, Result]:
    """Run a study file or a built-in study, as `limitlab run` does, and write its report.

    Parameters
    ----------
    study : str or path
        A study file, or the name of a built-in study.
    out : str or path
        The folder for the report, the figures and the data.
    seed, replicas : int, optional
        They replace the study's own.
    threads : int, optional
        By default, one for each core.
    client : dask.distributed.Client, optional
        To simulate on a cluster's workers.
    checkpoint_every : float
        The seconds between checkpoints, from which a stopped run goes on. With 0 none is kept.
    allow_code : bool
        Let the study run an update rule from a file of code that it names.

    Returns
    -------
    dict of Result
        As `load` gives them: one for the study, or one for each point of its sweep.

    Examples
    --------
    >>> import limitlab
    >>> limitlab.run("rwm-gaussian", "out")["rwm-gaussian"].verdict
    'agrees'
    """
    inputs.instance("study", study, str | os.PathLike, "a study's path, or a built-in study's name")
    overrides = {"seed": seed, "replicas": replicas}
    studies = load_all([locate(os.fspath(study))], overrides, allow_code=allow_code)
    for each in studies:
        for message in each.warnings:
            warnings.warn(f"{each.name}: {message}", LimitWarning, stacklevel=2)
    Runner(Path(out), threads, client, checkpoint_every).run(studies)
    return folder.load(out)


@dataclass(frozen=True)
class Runner:
    out: Path
    threads: int | None = None
    client: Client | None = None
    checkpoint_every: float = checkpoints.SECONDS
    strict: bool = False
    progress: Callable[[int, float], None] = lambda index, share: None
    """It gets a study's index and its share."""
    tell: Callable[[str], None] = lambda note: None
    draws_beside: bool = False
    """Whether a second process may draw. It would not know a program's Matplotlib settings."""

    def run(self, studies: Sequence[Study]) -> list[StoredStudy]:
        """Returns the studies' records in results.json."""
        keeping = inputs.nonnegative("checkpoint_every", self.checkpoint_every) > 0
        records, stems = [], output.file_stems([study.name for study in studies])
        named = list(zip(stems, map(resumption.identity, studies), strict=True))

        for study in studies:
            if study.cost:
                self.tell(f"{study.name}: {study.cost}")

        def settle() -> None:
            if keeping:
                kept.settle(named)

        # The matrices are small. BLAS threads would only compete with ours and vary the rounding.
        with (
            output.staged(self.out, stems, settle) as stage,
            threadpool_limits(1),
            ExitStack() as stack,
        ):
            began, drawer = time.monotonic(), Drawer(stack)
            shared = self.draws_beside and thread_count(self.threads) > 1
            kept = resumption.CheckpointIndex(self.out)
            for index, (study, (stem, identity)) in enumerate(zip(studies, named, strict=True)):
                if keeping:
                    if kept.has_changed(stem, identity):
                        self.tell(
                            f"{study.name} has changed since its checkpoints, in its settings, its "
                            "data, its code or limitlab's version. It starts afresh."
                        )
                    kept.enter(stem, identity)
                with blaming(study.name):
                    runs = self._simulate(index, study, kept.folder(identity))
                    if shared and time.monotonic() - began > _WORTH_A_PROCESS:
                        drawer.start(folder.__name__)  # It imports while the checks run.
                    result = study.check(runs)
                    about = {k: getattr(study, k) for k in ("seed", "settings", "source", "sweep")}
                    records.append(folder.store(stage, result, stem, study.title, **about))
                del runs, result  # They would take memory throughout the next simulation.
                self.progress(index, 1.0)
                drawer.offer(folder.pieces(stage, records))
            folder.finish(stage, records, strict=self.strict, drawer=drawer)
        return records

    def _simulate(self, index: int, study: Study, kept: Path) -> list[Run]:
        def progress(share: float) -> None:
            self.progress(index, _SIMULATION_SHARE * share)

        progress(0.0)
        where = Execution(threads=self.threads, client=self.client, progress=progress)
        resumed = any(kept.glob("*/*"))  # Otherwise only one rung can have gone on from another.
        with checkpoints.kept_in(kept, self.checkpoint_every) as tally:
            runs = study.algorithm.run(
                study.model, study.ladder, study.replicas, study.seed, **where
            )
        if resumed and tally.reused:
            self.tell(f"{study.name}: {tally.reused / tally.work:.0%} came from checkpoints.")
        return runs
