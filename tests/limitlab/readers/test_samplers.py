"""The files that samplers write."""

from pathlib import Path

import h5py
import numpy as np
import pandas
import pytest
import xarray

from limitcore import InputError
from limitlab import read_draws
from tests.limitlab.readers.formats import CODA_INDEX, THETA, coda, file, saved, stan, zipped

A, B = THETA[0].T


def test_each_coda_chain_has_its_own_index():
    for name, text in {"index": CODA_INDEX, "index0": "pD 1 12\n"}.items():
        file(text, f"CODA{name}.txt")
    file(coda(THETA[0]), "CODAchain1.txt")
    file(coda(THETA[1, :, :1]), "CODAchain0.txt")
    np.testing.assert_array_equal(read_draws("CODAchain0.txt", "pD"), THETA[1, :, 0])
    for passed in ([], ["CODAindex.txt"], ["CODAindex.txt", "CODAindex0.txt"]):
        with pytest.raises(InputError, match=r"CODAchain0\.txt: there is no variable 'theta"):
            read_draws([*passed, "CODAchain1.txt", "CODAchain0.txt"], "theta[1]")
    swapped = "theta[2] 1 12\ntheta[1] 13 24\n"
    for run, index, values in (
        ("run1", CODA_INDEX, THETA[0]),
        ("run2", swapped, THETA[1, :, ::-1]),
    ):
        file(index, f"{run}.ind")
        file(coda(values), f"{run}.out")
    np.testing.assert_array_equal(read_draws(["run1.out", "run2.out"]), THETA.reshape(-1, 2))


def test_chain_0_does_not_borrow_an_index():
    file(CODA_INDEX, "CODAindex.txt")
    with pytest.raises(InputError, match="index that was written with it"):
        read_draws(file(coda(THETA[0, :, :1]), "CODAchain0.txt"), "theta[1]")


@pytest.mark.parametrize(("draws", "thin"), [(12, 1), (12, 5), (300, 1)])
def test_a_coda_chain_with_no_index_is_refused(draws, thin):
    lines = [f"{thin * i}\t{i % 7}.5\n" for i in range(1, draws + 1)]
    with pytest.raises(InputError, match=f"starts again after {draws} .* index file"):
        read_draws(file("".join(lines * 2), "chain.txt"))
    assert read_draws(file("".join(lines), "chain.txt")).values.shape == (draws,)


def test_a_coda_chain_cut_inside_a_number():
    file(CODA_INDEX, "run.ind")
    for lost in (2, 6, len(coda(THETA[0]).splitlines()[-1]) + 1):
        with pytest.raises(InputError, match=r"cut short.* --partial"):
            read_draws(file(coda(THETA[0])[:-lost], "run.out"))
        np.testing.assert_array_equal(read_draws("run.out", partial=True), THETA[0, :-1])


@pytest.mark.parametrize("stated", ["num_samples = {}", "warmup=0\n# iter={}"])
def test_stan_states_its_number_of_draws(stated):
    def fit(iterations):
        text = stan(THETA[0], thin=2).replace("  num_warmup = 0", stated.format(iterations))
        return file(text)

    assert len(read_draws(fit(23))) == 12
    with pytest.raises(InputError, match=r"12 draws, and its header states 13.* --partial"):
        read_draws(fit(25))
    assert "its header states 13" in read_draws(fit(25), partial=True).notes[1]


def test_generated_quantities_leave_out_the_warm_up_of_their_fit():
    head = "# stan_version_major = 2\n# method = generate_quantities\n"
    head += "#   fitted_params = /elsewhere/fit.csv\ny\n"
    file(head + "".join(f"{y}\n" for y in [99] * 5 + list(B)), "gq.csv")
    with pytest.raises(InputError, match=r"fit\.csv.* warm-up.*--discard"):
        read_draws("gq.csv")
    assert [len(read_draws("gq.csv", discard=rows)) for rows in (0, 5)] == [17, 12]
    file(stan(THETA[0], saved="1", warm=5), "fit.csv")
    np.testing.assert_array_equal(draws := read_draws("gq.csv"), B)
    assert "5 rows of warm-up" in draws.notes[0]
    np.testing.assert_array_equal(read_draws(file(head + "".join(f"{y}\n" for y in B))), B)


@pytest.mark.parametrize(
    "text",
    [
        stan(THETA[0, :1]).replace("sample (Default)", "optimize"),
        stan(THETA[0]).replace("accept_stat__,theta.1,theta.2", "theta,p_theta,g_theta"),
    ],
    ids=["optimize", "diagnostic"],
)
def test_stans_other_files_are_not_draws(text):
    with pytest.raises(InputError, match="not draws"):
        read_draws(file(text), "theta")


def test_an_old_header_names_save_warmup_twice():
    text = stan(THETA[0], saved="1", warm=5).replace("lp__", "# save_warmup=1\nlp__")
    np.testing.assert_array_equal(read_draws(file(text)), THETA[0])


@pytest.mark.parametrize("names", ["z.real,z.imag", "z:1,z:2", "z.1:1,z.1:2", "z.1.real,z.1.imag"])
def test_complex_numbers_and_tuples_have_components(names):
    file(stan(THETA[0]).replace("theta.1,theta.2", names))
    np.testing.assert_array_equal(read_draws("draws", "z"), THETA[0])
    np.testing.assert_array_equal(read_draws("draws", names.split(",")[1]), B)


def netcdf(dataset, name="a.nc", **options):
    dataset.to_netcdf(name, engine="h5netcdf", **options)
    return name


def test_dates_name_the_components():
    days, dims = pandas.to_datetime(["2024-03-01", "2024-03-02"]), ("chain", "draw", "day")
    dataset = xarray.Dataset({"y": (dims, THETA)}, {"day": days})
    files = netcdf(dataset), netcdf(dataset.isel(day=[1, 0]) + 1, "b.nc")
    np.testing.assert_array_equal(read_draws(files), np.concatenate([*THETA, *(THETA + 1)]))
    np.testing.assert_array_equal(read_draws("b.nc", "y[2024-03-02]").values[:12], B + 1)
    later = netcdf(dataset.assign_coords(day=days + pandas.Timedelta(days=1)), "c.nc")
    with pytest.raises(InputError, match="same variables"):
        read_draws(["a.nc", later])


@pytest.mark.parametrize("group", [None, "posterior"])
def test_stacked_chains(group):
    dataset = xarray.Dataset({"y": (("chain", "draw", "k"), THETA)})
    stacked = dataset.stack(sample=("draw", "chain")).reset_index("sample")
    draws = read_draws(netcdf(stacked, group=group))
    np.testing.assert_array_equal(draws, THETA.reshape(-1, 2))
    assert draws.chains == (12, 12)
    bare = xarray.Dataset({"y": ("sample", B)})
    np.testing.assert_array_equal(read_draws(netcdf(bare, group=group)), B)


def test_emcee_in_a_nested_group():
    def add(name, shift):
        with h5py.File("a.h5", "a") as stored:
            stored[f"runs/{name}/chain"] = THETA.transpose(1, 0, 2) + shift
            stored[f"runs/{name}"].attrs["iteration"] = 12

    add("one", 0)
    np.testing.assert_array_equal(read_draws("a.h5"), THETA.reshape(-1, 2))
    add("two", 1)
    with pytest.raises(InputError, match='--group "runs/one"'):
        read_draws("a.h5")
    np.testing.assert_array_equal(read_draws("a.h5", group="/runs/two"), THETA.reshape(-1, 2) + 1)


def test_one_field_name_in_two_arrays():
    file(saved(np.savez, warm=A.astype([("mu", float)]), kept=B.astype([("mu", float)])))
    with pytest.raises(InputError, match=r"warm\.mu.*kept\.mu"):
        read_draws("draws", "mu")
    np.testing.assert_array_equal(read_draws("draws", ["warm.mu", "kept.mu"]), THETA[0])


def test_a_field_name_in_utf_8():
    contents = saved(np.lib.format.write_array, B.astype([("θ", float)]), version=(3, 0))
    np.testing.assert_array_equal(read_draws(file(contents), "θ"), B)


def test_components_with_one_label_are_kept_apart():
    values = np.dstack([THETA, THETA[..., :1] + 5])
    netcdf(xarray.Dataset({"y": (("chain", "draw", "k"), values)}, {"k": ["A", "A", "B"]}))
    np.testing.assert_array_equal(read_draws("a.nc"), values.reshape(-1, 3))
    np.testing.assert_array_equal(read_draws("a.nc", "y[A#2]").values[:12], B)
    with pytest.raises(InputError, match=r"several columns are named 'y\[A\]'"):
        read_draws(file("y[A],y[A],y[B]\n0.1,0.2,0.3\n0.4,0.5,0.6\n"))


def test_a_zarr_store_is_told_how_to_be_converted():
    Path("fit.zarr").mkdir()
    file("{}", "fit.zarr/zarr.json")
    for name in ("fit.zarr", file(zipped({".zgroup": "{}", "posterior/x/0": ""}))):
        with pytest.raises(InputError, match=r"zarr store.*to_netcdf"):
            read_draws(name)


STAYS = [6, 3, 1, 1, 4, 2, 9, 1, 2, 5, 1, 3]
COSMOLOGY = "".join(f"{k}  6.5\t{a}\t{b}\t\n" for k, a, b in zip(STAYS, A, B, strict=True))
"""Spaces and tabs, as MontePython mixes them."""


def test_spaces_and_tabs_together_are_read_as_loadtxt_reads_them():
    lines = COSMOLOGY.splitlines(keepends=True)
    file("".join([*lines[:5], "# After 5 accepted steps: update proposal\n", *lines[5:]]))
    np.testing.assert_array_equal(read_draws("draws"), np.loadtxt("draws"))


def test_the_weights_of_cobaya_and_getdist_are_used():
    file("#  weight  minuslogpost  a  b\n" + COSMOLOGY, "cobaya.1.txt")
    file("a  \\alpha\nb*  \\beta\n", "run.paramnames")
    for name in (
        "cobaya.1.txt",
        file(COSMOLOGY, "run_1.txt"),
        file("# m L p q\n" + COSMOLOGY, "run_3.txt"),
    ):
        assert read_draws(name, "b").mean() == pytest.approx(np.average(B, weights=STAYS))
        assert read_draws(name, "b", ignore="weight").mean() == pytest.approx(B.mean())
    assert read_draws("run_1.txt", "x[3]").mean() == pytest.approx(np.average(B, weights=STAYS))
    with pytest.raises(InputError, match="cut short"):
        read_draws(file(COSMOLOGY[:-4], "run_2.txt"), "b")
    file("a\n", "run.paramnames")
    with pytest.raises(InputError, match=r"4 columns, and run\.paramnames lists 1"):
        read_draws("run_1.txt", "a")
