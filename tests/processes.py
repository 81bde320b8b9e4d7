"""Real processes on loopback: the command, a Dask scheduler and its workers."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@contextmanager
def started(*arguments, **options):
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.01)
    return found


@contextmanager
def cluster(folder, workers=2):
    """A client, and the processes of the one-thread workers and then of the scheduler."""
    from distributed import Client

    def address():
        with suppress(OSError, ValueError):
            return json.loads(file.read_text())["address"]

    file = Path(folder, f"scheduler-{time.time_ns()}.json")
    quiet = {"stderr": subprocess.DEVNULL, "cwd": Path(__file__).parents[1]}
    quiet["env"] = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
    with ExitStack() as stack:
        scheduler = ("dask", "scheduler", "--port", 0, "--scheduler-file", file, *LOOPBACK)
        head = stack.enter_context(started(*scheduler, **quiet))
        worker = ("dask", "worker", until(address), "--nthreads", 1, "--no-nanny", *LOOPBACK)
        processes = [stack.enter_context(started(*worker, **quiet)) for _ in range(workers)]
        client = stack.enter_context(Client(address(), set_as_default=False, timeout=5))
        until(lambda: len(client.nthreads()) == workers)
        yield client, [*processes, head]


def newest_checkpoint(out):
    with suppress(OSError):
        files = (path for path in Path(out).glob(".limitlab/*/*/*/*.npz"))
        return max((path.stat().st_mtime_ns for path in files), default=0)
    return 0
