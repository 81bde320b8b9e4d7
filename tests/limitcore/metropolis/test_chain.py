import numpy as np
import pytest

from limitcore import ProductTarget
from limitcore.engine.streams import Source, Streams
from limitcore.metropolis.proposals import RWM


@pytest.mark.parametrize("compiled", [True, False])
def test_the_squared_jumps_are_those_between_successive_states(compiled):
    start = ProductTarget("x**4/4 - x**2/2").chains(RWM, 1.0, 5, compiled=compiled)
    chain = start(Streams(Source(0, "jumps"), 0, 40))
    states = [chain.state().copy()]
    for _ in range(6):
        chain.advance(np.array([0.7]))
        states.append(chain.state().copy())
    jumps = np.square(np.diff(states, axis=0)).sum(axis=(0, 2))
    assert jumps.any()
    assert chain.squared_jumps() == pytest.approx(jumps)
