"""The command's connection to a Dask scheduler."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from limitcore.engine import cluster, waiting
from limitcore.errors import InputError

_PATIENCE = 10
"""Seconds."""


@contextmanager
def connected(address: str | None, tell: Callable[[str], None]) -> Iterator[cluster.Client | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask, which is limitlab's extra `cluster`. In a clone, run: "
            "uv sync --extra cluster"
        ) from None
    try:
        if not address.strip():  # Dask would start a cluster of its own.
            raise ValueError("the address is empty")
        client = waiting.result_of(
            partial(Client, address, timeout=_PATIENCE, set_as_default=False)
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: {error}. Give the address that `dask "
            "scheduler` printed, such as tcp://host:8786."
        ) from None
    with client:
        with cluster.explaining(client):
            if not waiting.result_of(client.nthreads):
                tell("The scheduler has no workers yet. The run starts with the first.")
                while not waiting.result_of(client.nthreads):
                    time.sleep(waiting.SPELL)
        yield client
