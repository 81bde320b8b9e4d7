import numpy as np
import pytest

from limitcore import InputError, Run


def test_a_users_run_is_checked():
    assert Run(values=np.zeros((5, 2)), times=[0, 1]).values.shape == (5, 2, 1)
    with pytest.raises(InputError, match="replicas first"):
        Run(np.zeros((2, 5)), [0, 1])
    with pytest.raises(InputError, match="must increase"):
        Run(np.zeros((5, 2)), [1, 1])
