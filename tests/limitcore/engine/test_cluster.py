import warnings

import pytest

from limitcore import InputError, LimitWarning
from limitcore.engine import cluster
from tests import processes
from tests.limitcore.engine.test_executor import SIMULATIONS


@pytest.mark.slow
def test_no_workers_get_a_warning_and_a_lost_scheduler_an_error(tmp_path, monkeypatch):
    def stop_the_scheduler(said, *_, **__):
        if "no workers" in str(said):
            scheduler.kill()

    monkeypatch.setattr(cluster, "_WATCH_SECONDS", 0.05)
    simulate = next(iter(SIMULATIONS.values()))
    with (
        processes.cluster(tmp_path, workers=0) as (client, [scheduler]),
        warnings.catch_warnings(action="always", category=LimitWarning),
    ):
        warnings.showwarning = stop_the_scheduler
        with pytest.raises(InputError, match="closed or lost"):
            simulate(replicas=64, client=client)
    with pytest.raises(InputError, match="closed or lost"):
        simulate(replicas=64, client=client)
