"""The command's connection to a Dask scheduler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from limitcore.engine import cluster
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
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}: {error}. Give the address that `dask "
            "scheduler` printed, such as tcp://host:8786."
        ) from None
    with client:
        with cluster.explaining(client):
            if not client.nthreads():
                tell("The scheduler has no workers yet. The run starts with the first.")
                client.wait_for_workers(1)
        yield client
