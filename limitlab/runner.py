"""Run studies one after another, and write their data, figures, results and report."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import compare
from limitcore import Bridge
from limitcore.engine.executor import Progress
from limitlab import output, report, storage
from limitlab.study import Study, blaming

_SIMULATION_SHARE = 0.99
"""Of a study's progress bar. In a study long enough to need one, the rest takes next to no time."""


def run_studies(
    studies: Sequence[Study],
    out: Path,
    *,
    threads: int | None,
    progress: Callable[[int, float], None],
) -> list[dict[str, Any]]:
    """Returns the studies' records in results.json. `progress` gets a study's index and share."""
    records, sections = [], []
    stems = output.file_stems([study.name for study in studies])
    # The matrices are small. BLAS threads would only compete with ours and vary the rounding.
    with output.staged(out) as stage, threadpool_limits(1):
        for index, (study, stem) in enumerate(zip(studies, stems, strict=True)):
            with blaming(study.name):
                record, pictures = _run(study, stage, stem, threads, partial(progress, index))
            records.append(record)
            sections.append(record | {"source": study.source, "pictures": pictures})
        storage.write_results(stage / "results.json", records)
        report.write_report(stage / "report.html", sections)
    return records


def _run(
    study: Study, stage: Path, stem: str, threads: int | None, progress: Progress
) -> tuple[dict[str, Any], list[report.Picture]]:
    progress(0.0)
    runs = study.run(threads, lambda share: progress(_SIMULATION_SHARE * share))
    settings: dict[str, Any] = {"tolerance": study.tolerance, "expected_rate": study.expected_rate}
    result = compare.check(runs, study.limit, rng=study.seed, **settings, **study.claim_options)
    paths = [compare.sample_paths(runs, study.limit, **study.claim_options)]
    if isinstance(bridge := getattr(study.limit, "target", None), Bridge):
        for axis in np.eye(bridge.components):
            paths.append(compare.sample_paths(runs, study.limit, of="path", direction=axis))
    pictures = report.draw(result, paths, stage / "plots" / stem)
    record = storage.study_record(study, result, stem)
    storage.write_runs(stage / record["data"], study, runs)
    progress(1.0)
    return record, pictures
