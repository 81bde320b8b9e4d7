"""Run studies one after another, and write their folder."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import compare
from limitcore.engine.executor import Progress
from limitlab import folder, output
from limitlab.folder import Record
from limitlab.study import Study, blaming

_SIMULATION_SHARE = 0.99
"""Of a study's progress bar. In a study long enough to need one, the rest takes next to no time."""


def run_studies(
    studies: Sequence[Study],
    out: Path,
    *,
    threads: int | None,
    progress: Callable[[int, float], None],
    strict: bool = False,
) -> list[Record]:
    """Returns the studies' records in results.json. `progress` gets a study's index and share."""
    records, stems = [], output.file_stems([study.name for study in studies])
    # The matrices are small. BLAS threads would only compete with ours and vary the rounding.
    with output.staged(out) as stage, threadpool_limits(1):
        for index, (study, stem) in enumerate(zip(studies, stems, strict=True)):
            with blaming(study.name):
                records.append(_run(study, stage, stem, threads, partial(progress, index)))
        folder.finish(stage, records, strict=strict)
    return records


def _run(study: Study, stage: Path, stem: str, threads: int | None, progress: Progress) -> Record:
    progress(0.0)
    runs = study.run(threads, lambda share: progress(_SIMULATION_SHARE * share))
    options: dict[str, Any] = {"tolerance": study.tolerance, "expected_rate": study.expected_rate}
    result = compare.check(runs, study.limit, rng=study.seed, **(options | study.claim_options))
    about = {"seed": study.seed, "settings": study.settings, "source": study.source}
    record = folder.store(stage, result, stem, study.title, **about)
    progress(1.0)
    return record
