"""The kernel for processes that move only by jumps, and the limits within which it works."""

from collections.abc import Callable

from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS

LEAST_RATE = -1e-10
"""Anything above it may be a rate of 0 with a rounding error."""
MOST_IN_ALL = 1e9
"""The most jumps that a replica may be expected to make in a whole run."""
PATIENCE = 2**18
"""Jumps in one step, after which a replica is asked whether it will ever finish."""
_SIGNATURE = (
    f"int64({BITS}, {BLOCKS}, {BLOCKS}, float64[::1], float64[::1], float64, float64, int64)"
)


def jump_kernel(key: str, definitions: Callable[[], str]) -> Callable[..., int]:
    """Compile `jumps_kernel.jump_by_jump` with these definitions, which the key determines."""
    template = "limitcore.engine.jumps_kernel"
    return kernel(template, "jump_by_jump", _SIGNATURE, key=key, definitions=definitions)
