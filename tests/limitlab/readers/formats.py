"""Small files in each format that the readers take."""

import io
import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas
import xarray

THETA = np.random.default_rng(0).normal(size=(2, 12, 2)).round(5)
"""(chains, draws, components)."""
FRAME = pandas.DataFrame(THETA[0], columns=["a", "b"])


def file(contents, name="draws"):
    Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return name


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def workbook(**sheets):
    with pandas.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return buffer.getvalue()


CONTAINERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "write.table": lambda frame: (
        frame.rename(index=str).to_csv(sep=" ", quoting=2).removeprefix('"" ')
    ),
    "zip": lambda frame: zipped({"a/b.csv": frame.to_csv(), "__MACOSX/a/._b.csv": "\0"}),
    "xlsx": lambda frame: workbook(notes=pandas.DataFrame({"about": ["A test"]}), main=frame),
    "parquet": lambda frame: frame.to_parquet(),
    "json": lambda frame: json.dumps(frame.to_dict("list")),
}
"""Ways to save any table."""


def stan(values, *, saved="0", warm=0, thin=1, marker=True):
    head = ["stan_version_major = 2", "method = sample (Default)", f"  num_warmup = {warm}"]
    head += [f"  save_warmup = {saved}", f"  thin = {thin} (Default)"]
    lines = [f"# {line}" for line in head] + ["lp__,accept_stat__,theta.1,theta.2"]
    lines += ["-1,0.9,99,99"] * (-(-warm // thin) * (saved in ("1", "true")))
    lines += ["# Adaptation terminated", "# 0.5, 0.25"] * marker
    return "\n".join(lines + [f"-1,0.9,{a},{b}" for a, b in values]) + "\n"


def saved(write, *arguments, **options):
    write(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def arviz(values):
    dims = ("chain", "draw", "school")
    posterior = xarray.Dataset({"theta": (dims, values)}, {"school": ["North", "South"]})
    tree = xarray.DataTree.from_dict({"prior": posterior + 9, "posterior": posterior})
    return bytes(tree.to_netcdf(engine="h5netcdf"))


def emcee(buffer, padding=0):
    with h5py.File(buffer, "w") as file:
        file["mcmc/chain"] = np.pad(THETA.transpose(1, 0, 2), [(0, padding), (0, 0), (0, 0)])
        file["mcmc"].attrs["iteration"] = THETA.shape[1]


CODA_INDEX = "theta[1] 1 12\ntheta[2] 13 24\n"


def coda(values):
    return "".join(f"{101 + i}  {x}\n" for column in values.T for i, x in enumerate(column))


LIBSVM = "+1 1:0.5 3:-1 \n-1 2:2e-1 3:1 # a note\n\n+1 1:-2\n-1 1:1 2:1\n"
LEAF = json.dumps(
    {
        "users": ["p", "q"],
        "num_samples": [3, 1],
        "user_data": {
            "p": {"x": [[0.5, 0, -1], [0, 0.2, 1], [-2, 0, 0]], "y": [1, 0, 1]},
            "q": {"x": [[1, 1, 0]], "y": [0]},
        },
    }
)
