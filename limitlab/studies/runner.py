"""Run studies one after another, and write their folder."""

import os
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from compare import results
from compare.search.budget import Budget
from compare.search.climb import Search
from compare.search.experiment import Experiment, Order
from limitcore import inputs
from limitcore.engine import checkpoints
from limitcore.engine.cluster import Client
from limitcore.engine.executor import Execution, thread_count
from limitcore.errors import LimitWarning
from limitcore.run import Run
from limitlab.addition import Addition, adding
from limitlab.report import rendering
from limitlab.results import Result, with_methods
from limitlab.schema.base import blaming
from limitlab.store import output, provenance, records
from limitlab.store.names import Label
from limitlab.store.results_json import StoredStudy
from limitlab.studies import compaction, resumption
from limitlab.studies.study import Study, load_all, locate

_WORTH_A_PROCESS = 4.0
"""Seconds. A shorter run would end before a second process had imported what it needs."""
_WORTH_A_CHECKPOINT = 1e9
"""Work of about a second. A scout or a probe with less is simulated again, and not stored."""
_SIMULATION_SHARE = 0.99
"""Of a study's progress bar. In a study long enough to need one, the rest takes next to no time."""


def run(
    study: str | os.PathLike[str],
    out: str | os.PathLike[str] = "limitlab-out",
    *,
    seed: int | None = None,
    replicas: int | None = None,
    budget: float | None = None,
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
        The folder for the report, the figures and the data. The studies that it holds are kept.
    seed, replicas : int, optional
        They replace the study's own.
    budget : float, optional
        For a study with no sizes: the seconds that its search may take, in place of its own.
    threads : int, optional
        By default, one for each core.
    client : dask.distributed.Client, optional
        To simulate on a cluster's workers.
    checkpoint_every : float
        The seconds between checkpoints, from which a stopped run goes on. With 0 none is kept.
    allow_code : bool
        Let the study run an update rule or four methods from a file that it names.

    Returns
    -------
    dict of Result
        As `load` gives them: one for this study, or one for each point of its sweep.

    Examples
    --------
    >>> import limitlab
    >>> limitlab.run("rwm-gaussian", "out")["rwm-gaussian"].verdict
    'agrees'
    """
    inputs.instance("study", study, str | os.PathLike, "a study's path, or a built-in study's name")
    overrides = {"seed": seed, "replicas": replicas, "budget": budget}
    studies = load_all([locate(os.fspath(study))], overrides, allow_code=allow_code)
    for each in studies:
        for message in each.warnings:
            warnings.warn(f"{each.name}: {message}", LimitWarning, stacklevel=2)
    stored = Runner(Path(out), threads, client, checkpoint_every).run(studies)
    return {each.name: with_methods(records.restored(Path(out), each)) for each in stored}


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
        """Add the studies to the folder, and give their records in results.json."""
        inputs.nonnegative("checkpoint_every", self.checkpoint_every)
        labels = [Label(study.name, study.sweep.name if study.sweep else None) for study in studies]
        identities = list(map(resumption.identity, studies))
        for study in studies:
            if study.cost:
                self.tell(f"{study.name}: {study.cost}")

        # The matrices are small. BLAS threads would only compete with ours and vary the rounding.
        with output.locked(self.out), threadpool_limits(1):
            kept = resumption.CheckpointIndex(self.out)
            began = time.monotonic()
            with adding(self.out, labels, strict=self.strict) as addition:
                named = list(zip(addition.names, identities, strict=True))
                for index, (study, (name, identity)) in enumerate(zip(studies, named, strict=True)):
                    if self.checkpoint_every:
                        self._take_up(study, name, identity, kept)
                    with blaming(study.name):
                        self._add(index, study, kept.folder(identity), addition, began)
                    self.progress(index, 1.0)
            if self.checkpoint_every:
                with suppress(OSError):  # The results are whole, and the rest only tidies.
                    kept.settle(named)
                    for name, identity in named:
                        compaction.compact(kept.folder(identity), self.out, name)
        return addition.studies

    def _take_up(
        self, study: Study, name: str, identity: str, kept: resumption.CheckpointIndex
    ) -> None:
        """Make the study's earlier work ready for the simulation."""
        if kept.has_changed(name, identity):
            self.tell(
                f"{study.name} has changed since its checkpoints, in its settings, its data, its "
                "code or limitlab's version. It starts afresh."
            )
        kept.enter(name, identity)
        compaction.expand(kept.folder(identity), self.out)

    def _add(self, index: int, study: Study, kept: Path, addition: Addition, began: float) -> None:
        def start_the_drawer() -> None:
            is_long = time.monotonic() - began > _WORTH_A_PROCESS
            if is_long and self.draws_beside and thread_count(self.threads) > 1:
                addition.drawer.start(rendering.__name__)

        self.progress(index, 0.0)
        # Without earlier work, only one rung can have gone on from another.
        resumed = any(kept.glob("*/*.npz"))
        tally = checkpoints.Checkpoints(kept, self.checkpoint_every)
        if study.experiment:
            result = self._searched(index, study, study.experiment, tally)
            start_the_drawer()
        else:
            runs = self._simulated(index, study, tally)
            start_the_drawer()  # It imports while the checks run.
            result = study.check(runs)
        if resumed and tally.reused:
            self.tell(f"{study.name}: {tally.reused / tally.work:.0%} came from checkpoints.")
        addition.add(
            result,
            title=study.title,
            seed=study.seed,
            settings=study.settings,
            source=study.source,
            sweep=study.sweep,
            inputs=provenance.checksum_of_inputs(study.data),
        )

    def _simulated(self, index: int, study: Study, tally: checkpoints.Checkpoints) -> list[Run]:
        def progress(share: float) -> None:
            self.progress(index, _SIMULATION_SHARE * share)

        where = Execution(threads=self.threads, client=self.client, progress=progress)
        with checkpoints.active(tally):
            return study.simulated(where)

    def _searched(
        self, index: int, study: Study, experiment: Experiment, tally: checkpoints.Checkpoints
    ) -> results.Result:
        """Its bar shows the share of the budget that is spent. Only its rungs have checkpoints."""
        budget = Budget(study.budget)

        def run(order: Order, seed: int, where: Execution) -> Sequence[Run]:
            is_brief = order.replicas * experiment.work(order.size) < _WORTH_A_CHECKPOINT
            if is_brief and order.replicas < study.replicas:
                return experiment.run(order, seed, where)
            with checkpoints.active(tally):
                return experiment.run(order, seed, where)

        def show(stage: str) -> None:
            self.progress(index, min(budget.spent / budget.seconds, _SIMULATION_SHARE))

        search = Search(
            experiment=replace(experiment, run=run),
            inquiry=study.inquiry(self.threads),
            replicas=study.replicas,
            budget=budget,
            seed=study.seed,
            where=Execution(threads=self.threads, client=self.client),
            show=show,
        )
        return search.result()
