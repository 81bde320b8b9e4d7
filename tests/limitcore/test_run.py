import numpy as np
import pytest

from limitcore import InputError, Run


def test_a_users_run_is_checked():
    assert Run(values=np.zeros((5, 2)), times=[0, 1]).values.shape == (5, 2, 1)
    with pytest.raises(InputError, match="replicas first"):
        Run(np.zeros((2, 5)), [0, 1])
    with pytest.raises(InputError, match="must increase"):
        Run(np.zeros((5, 2)), [1, 1])


def test_a_run_takes_a_log_ratio_for_each_replica_and_save():
    run = Run([[0.0], [1.0]], [1], log_ratio=[[float("nan")], [0.5]], step_size=0.1)
    assert (run.acceptance.tolist(), run.step_size) == ([0.5], 0.1)
    for wrong in ([0.1, 0.2], [[True], [False]]):
        with pytest.raises(InputError, match=r"shape \(2, 1\)"):
            Run([[0.0], [1.0]], [1], log_ratio=wrong)
