"""Workers, checkpoints, growth and crashes. Exits with 1 if a figure is out of bounds.

uv run python -m benchmarks.scaling [--only PART]

What would limit 1,000 workers is extrapolated from two. A task lasts one checkpoint interval, 10 s
by default, so they return 100 tasks a second. A study meets the limits in this order:

- Groups: A task runs one group, of at least 32 replicas. So 32,768 replicas keep at most 1,024
  workers busy, and the slowest sets the time. Steps cannot be shared out, and rungs run in turn.
  More replicas help.
- The unshared part: 14 s is as long as 1,000 workers need for 4 hours of one core's work, and it
  grows with the replicas. So use them for days of work.
- Traffic: Each task carries the model, which is 3.4 MB for a product target's stationary start, and
  its group's state both ways. That model alone is 340 MB/s through the command. A longer
  `--checkpoint-every` helps.
- CPU of the command and the scheduler: 100 small tasks a second take 70% and 58% of a core, so the
  command is full at about 1,400 workers. The remedy is the same.
"""

import argparse
import random
import subprocess
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import discrete
from benchmarks.timing import seconds
from limitcore import text
from limitcore.engine import checkpoints
from tests import processes
from tests.processes import newest_checkpoint, started, until
from tests.reference import DOUBLE_WELL, QUADRATIC, schedule

KILLS = 20
STUDY = """
[problem]
kind = "product"
potential = "x**4/4 - x**2/2"
[algorithm]
kind = "rwm"
ell = 1
start = 2
[ladder]
sizes = [8, 32, {}]
times = [1]
"""


def lpsa(steps, replicas=32_768, **options):
    plan = schedule(0.8, 0.7, 0.5)
    return discrete.lpsa(QUADRATIC, plan, save_at=[steps], replicas=replicas, rng=0, **options)


def chains(dim, **options):
    return discrete.rwm(DOUBLE_WELL, ell=1, dim=dim, x0=2.0, save_at=[1], rng=0, **options)


def command(folder, dim, out, *options):
    (study := Path(folder, "study.toml")).write_text(STUDY.format(dim))
    arguments = ("run", study, "--out", Path(folder, out), "--quiet", *options)
    return started("limitlab", *arguments, stderr=subprocess.DEVNULL)


def finished(folder, dim, out, *options):
    with command(folder, dim, out, *options) as process:
        process.wait()
    return Path(folder, out, "results.json").read_bytes()


def dimension_for(wanted):
    """At which one thread takes about so many seconds."""
    chains(8, replicas=32)
    return round(64 * (wanted / seconds(partial(chains, 64, threads=1))) ** 0.5)


def workers(folder):
    dim, times = dimension_for(300), []
    for count in (1, 2):
        with processes.cluster(folder, count) as (client, _):
            chains(8, client=client)  # The workers import and load their kernel.
            options = ("--scheduler", client.scheduler.address)
            times.append(seconds(partial(finished, folder, dim, f"{count} workers", *options)))
            if count == 2:
                yield from task_cost(client)
    alone = seconds(partial(finished, folder, dim, "2 workers"))
    yield True, ("The same command from its checkpoints, which no worker shares", f"{alone:.0f} s")
    words = f"{times[0]:.0f} s and {times[1]:.0f} s: × {times[0] / times[1]:.2f}"
    yield times[0] >= max(60, 1.7 * times[1]), (f"The command on 1 and 2 workers, N = {dim}", words)


def task_cost(client):
    def cpu():
        return np.array([time.process_time(), client.run_on_scheduler(time.process_time)])

    tasks, original = [], checkpoints.Store.keep
    with tempfile.TemporaryDirectory() as scratch, checkpoints.kept_in(Path(scratch), 1e-9):
        checkpoints.Store.keep = lambda *given: tasks.append(original(*given))
        before = cpu()
        saves = np.arange(1, 26) * 4
        discrete.lpsa(
            QUADRATIC, schedule(0.8, 0.7, 0.5), save_at=saves, replicas=1024, client=client
        )
        ours, schedulers = 1e3 * (cpu() - before) / len(tasks)
        checkpoints.Store.keep = original
    yield (
        True,
        (
            "CPU for a task and its checkpoint",
            f"client {ours:.1f} ms, scheduler {schedulers:.1f} ms",
        ),
    )


def overhead(folder):
    """The time inside the checkpoints' code is the figure: two whole runs differ by more noise."""
    original = checkpoints.Store.keep
    for name, run in (("RWM", partial(chains, dimension_for(50))), ("LPSA", partial(lpsa, 60_000))):
        spent = []
        checkpoints.Store.keep = lambda *given, spent=spent: spent.append(
            seconds(partial(original, *given))
        )
        with checkpoints.kept_in(Path(folder, name), checkpoints.SECONDS):
            kept = seconds(run)
        checkpoints.Store.keep = original
        words = f"{sum(spent) / kept:.1%} of {kept:.1f} s, and {seconds(run):.1f} s without"
        yield sum(spent) < 0.05 * kept, (f"Writing {len(spent)} checkpoints, {name}", words)


def growth(folder):
    def cost(steps, replicas):
        with checkpoints.kept_in(Path(tempfile.mkdtemp(dir=folder)), 1):
            return seconds(partial(lpsa, steps, replicas))

    def peak(steps):
        tracemalloc.start()
        cost(steps, 64)
        found = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        return found

    base = np.median([cost(5000, 16_384) for _ in range(5)])
    for name, more in (("replicas", (5000, 163_840)), ("steps", (50_000, 16_384))):
        ratio = cost(*more) / base
        yield ratio < 12, (f"Ten times the {name}", f"× {ratio:.1f} the time")
    few, many = peak(10**6), peak(10**7)
    yield (
        many < 1.2 * few,
        ("Peak of allocated memory, 10⁶ and 10⁷ steps", f"{few:.1f} and {many:.1f} MB"),
    )


def survival(folder):
    dim, often = dimension_for(40), ("--checkpoint-every", 0.2)
    expected, found = finished(folder, dim, "one", "--threads", 1), {}
    found["Two threads"] = finished(folder, dim, "two", "--threads", 2)
    with processes.cluster(folder) as (client, both):
        options = ("--scheduler", client.scheduler.address, *often)
        half = (
            seconds(lambda: found.update({"Two workers": finished(folder, dim, "both", *options)}))
            / 2
        )
        with command(folder, dim, "lost", *options) as process:
            time.sleep(half)
            both[0].kill()
            process.wait()
        found["A worker killed half way"] = Path(folder, "lost/results.json").read_bytes()
    rng, out, kills = random.Random(0), Path(folder, "killed"), 0
    while kills < KILLS:
        before = newest_checkpoint(out)
        with command(folder, dim, out, *often) as process:
            # A moment in the simulation, or once that is done, in the checks and the writing.
            until(
                lambda t=before: (
                    newest_checkpoint(out) > t
                    or any(out.glob(".*/.partial-*/data/*"))
                    or process.poll() is not None
                )
            )
            time.sleep(rng.uniform(0, 2))
            kills += process.poll() is None
    found[f"Killed at {KILLS} random moments"] = finished(folder, dim, out)
    for name, results in found.items():
        yield (
            results == expected,
            (name, "same results.json" if results == expected else "DIFFERENT"),
        )


def start(folder):
    def ask():
        with started("limitlab", "--help", stdout=subprocess.DEVNULL) as process:
            process.wait()

    took = np.median([seconds(ask) for _ in range(7)])
    yield took < 0.5, ("limitlab --help", f"{took:.2f} s")


def main():
    parts = {part.__name__: part for part in (start, growth, overhead, workers, survival)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts), action="append")
    failed = False
    for name in parser.parse_args().only or parts:
        with tempfile.TemporaryDirectory() as folder:
            passes, rows = zip(*parts[name](folder), strict=True)
        print(text.table(rows), flush=True)
        failed |= not all(passes)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
