"""Read large files of draws, each in a process of its own, beside a library's plain reader.

uv run python -m benchmarks.readers [MEGABYTES ...]

It prints the least CPU seconds of three, and the peak memory beyond that of reading a tiny file, in
units of the file's unpacked size. It exits with 1 if that is over 5, or if a CSV file takes over
MOST_TIME times as long as in pandas. It needs Linux, for the peak memory.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import xarray
from pandas import read_csv
from pyarrow import csv

import limitlab
from limitcore import text

MOST_MEMORY, SLACK_MEGABYTES = 5, 100
MOST_TIME = 2.1
"""For CSV, in units of pandas' time."""
NAMES = ["t[0]", "t[1]", "t[2]", "t[3]"]
HEADER = ",".join(NAMES)
PIECE = 2**21
"""A file of text repeats about so many bytes of rows, which are quicker to copy than to format."""


def draws(rows, columns=4):
    return np.random.default_rng(0).normal(size=(max(rows, 64), columns))


def repeated(path, header, rows, size):
    with path.open("w") as file:
        file.write(header)
        for _ in range(max(round(size / len(rows)), 1)):
            file.write(rows)


def table(path, size, header=HEADER, **options):
    frame = pandas.DataFrame(draws(min(size, PIECE) // 80))
    repeated(path, f"{header}\n", frame.to_csv(index=False, header=False, **options), size)


def short_rows(path, size):
    repeated(path, "t\n", "".join(f"{x:.2f}\n" for x in draws(min(size, PIECE) // 5, 1).flat), size)


def european(path, size):
    table(path, size, ";".join(NAMES), sep=";", decimal=",")


def from_r(path, size):
    frame = pandas.DataFrame(draws(min(size, PIECE) // 80))
    frame.insert(0, "chain", np.arange(len(frame)) % 4)
    rows = frame.rename(index=str).to_csv(header=False, quoting=2)
    repeated(path, f'"","chain",{HEADER}\n', rows, size)


def stan(path, size):
    table(path, size, "# stan_version_major = 2\n# method = sample\nt.1,t.2,t.3,t.4")


def coda(path, size):
    rows = max(size // 27, 64)
    columns = pa.table({"iteration": np.arange(1, rows + 1), "t": draws(rows, 1).ravel()})
    csv.write_csv(columns, path, csv.WriteOptions(include_header=False, delimiter=" "))
    path.with_suffix(".ind").write_text(f"t 1 {rows}\n")


def zipped(path, size):
    table(plain := path.with_suffix(""), size)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(plain, plain.name)


def chains(path, size):
    chain = json.dumps(dict(zip(NAMES, draws(min(size, PIECE) // 83).T.tolist(), strict=True)))
    count = max(round(size / len(chain)), 1)
    # Equal chains would be refused as copies, so each has its own first and last draws.
    own = (re.sub(r"(?<=: )\[([^]]*)]", rf"[{i}, \1, {i}]", chain) for i in range(count))
    path.write_text("[" + ",".join(own) + "]")


def parquet(path, size):
    pandas.DataFrame(draws(size // 32), columns=NAMES).to_parquet(path, use_dictionary=False)


def arviz(path, size):
    values = draws(size // 128 * 4).reshape(4, -1, 4)
    dataset = xarray.Dataset({"t": (("chain", "draw", "k"), values)})
    dataset.to_netcdf(path, group="posterior", engine="h5netcdf")


def excel(path, size):
    """The rows' XML is repeated, since no writer is quick enough."""
    pandas.DataFrame([[0.5] * 4], columns=NAMES).to_excel(small := path.with_stem("0"), index=False)
    cells = ("".join(f"<c><v>{x}</v></c>" for x in row) for row in draws(min(size, PIECE) // 140))
    rows = "".join(f"<row>{each}</row>" for each in cells)
    with zipfile.ZipFile(small) as source, zipfile.ZipFile(path, "w") as book:
        for name in source.namelist():
            more = rows * max(round(size / len(rows)), 1) if "sheet1" in name else ""
            part = source.read(name).decode().replace("</sheetData>", more + "</sheetData>")
            book.writestr(name, part)


FORMATS = {
    "CSV": ("a.csv", table, "pandas", read_csv),
    "CSV, rows of 5 bytes": ("a.csv", short_rows, "pandas", read_csv),
    "CSV, decimal commas": (
        "a.csv",
        european,
        "pandas",
        lambda p: read_csv(p, sep=";", decimal=","),
    ),
    "CSV from R, mixed chains": ("a.csv", from_r, "pandas", read_csv),
    "CSV, zipped": ("a.csv.zip", zipped, "pandas", read_csv),
    "Stan": ("a.csv", stan, "pandas", lambda path: read_csv(path, comment="#")),
    "CODA": ("a.out", coda, "pandas", lambda path: read_csv(path, sep=" ", header=None)),
    "JSON": ("a.json", chains, "json", lambda path: json.loads(path.read_text())),
    "Excel": ("a.xlsx", excel, "pandas", lambda path: pandas.read_excel(path, engine="calamine")),
    "Parquet": ("a.parquet", parquet, "pandas", pandas.read_parquet),
    "NumPy": ("t.npy", lambda path, size: np.save(path, draws(size // 32)), "NumPy", np.load),
    "ArviZ": ("a.nc", arviz, "xarray", lambda path: xarray.load_dataset(path, group="posterior")),
}


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(kind, tiny, large):
    """In a fresh process. The tiny file pays for the imports."""
    peer = FORMATS[kind][3]
    limitlab.read_draws(tiny), peer(Path(tiny))
    before = peak_bytes()
    limitlab.read_draws(large)
    memory = peak_bytes() - before
    times = [[seconds(read, Path(large)) for read in (limitlab.read_draws, peer)] for _ in range(3)]
    print(json.dumps([*np.min(times, axis=0), memory]))


def seconds(read, path):
    began = time.process_time()
    read(path)
    return time.process_time() - began


def row(kind, megabytes):
    name, write, peer, _ = FORMATS[kind]
    with tempfile.TemporaryDirectory() as tiny, tempfile.TemporaryDirectory() as large:
        paths = [Path(tiny, name), Path(large, name)]
        for path, size in zip(paths, (4000, megabytes * 10**6), strict=True):
            write(path, size)
        size = max(path.stat().st_size for path in Path(large).iterdir())
        command = [sys.executable, "-m", __spec__.name, "--measure", kind, *paths]
        ours, theirs, memory = json.loads(subprocess.check_output(command))
    cells = kind, f"{size / 1e6:.0f}", f"{ours:.2f}", f"{ours / theirs:.2f} × {peer}"
    within = memory <= MOST_MEMORY * size + SLACK_MEGABYTES * 1e6
    within &= not kind.startswith("CSV") or ours <= MOST_TIME * theirs
    return (*cells, f"{memory / 1e6:.0f}", f"{memory / size:.1f}"), within


def main(sizes):
    rows, good = [("Format", "MB", "CPU s", "Time", "Memory, MB", "× size")], True
    for megabytes in sizes:
        for kind in FORMATS:
            # A sheet holds at most 2²⁰ rows.
            cells, within = row(kind, min(megabytes, 140) if kind == "Excel" else megabytes)
            rows, good = [*rows, cells], good and within
            print(*cells, file=sys.stderr)
    print(text.table(rows))
    return int(not good)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        raise SystemExit(main(list(map(int, sys.argv[1:])) or [40]))
