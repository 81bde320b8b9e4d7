import gzip
import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas
import pytest

from limitcore import InputError, LimitWarning
from limitlab import read_data, read_draws, read_ladder
from limitlab.studies import study
from tests.limitlab.readers import formats
from tests.limitlab.readers.formats import FRAME, THETA, file, saved, stan
from tests.limitlab.readers.test_data import ENCODINGS

CLEAN, B = FRAME.to_csv(index=False), THETA[0, :, 1]
R = FRAME.set_axis(map(str, range(1, 13))).to_csv(quoting=2)
LAYOUTS = {
    "clean": CLEAN,
    "pandas index": FRAME.to_csv(),
    "write.csv": R,
    "write.csv2": R.replace(",", ";").replace(".", ","),
    "write.table": R.replace(",", " ").removeprefix('"" '),
    "tabs and decimal commas": FRAME.to_csv(sep="\t", decimal=","),
    "spaces and decimal commas": FRAME.to_csv(sep=" ", decimal=",", index=False),
    "quoted decimal commas": FRAME.to_csv(decimal=","),
    "savetxt": saved(np.savetxt, FRAME, header="a b").decode(),
    "savetxt with commas": saved(np.savetxt, FRAME, header="a,b", delimiter=",").decode(),
    "title": "Draws, of Größe 3\n\n" + CLEAN,
    "padded": "Draws,,\n,,\n" + CLEAN.replace("\n", ",\n"),
    "empty rows around": ",\n\n" + CLEAN + ",\n,\n\n",
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "case and spaces": CLEAN.replace("a,b", " A , B "),
    "text column": FRAME.assign(note="x, y").to_csv(sep=";", decimal=","),
    "one column": FRAME.b.to_csv(index=False),
    "one column with decimal commas": FRAME.b.to_csv(index=False).replace(".", ","),
    "doubled carriage returns": FRAME.b.to_csv(index=False).replace("\n", "\r\r\n"),
    "title above one column": "Draws of run 7\n" + FRAME.b.to_csv(index=False),
    "settings above": "Seed,42\nSampler,MALA\n\n" + CLEAN,
    "hash over the index": FRAME.to_csv(index_label="#"),
    "hash over the index, with spaces": FRAME.to_csv(index_label="#", sep=" "),
    "hash before the header": "#" + CLEAN,
    "spaces before quotes": FRAME.assign(note="x;y")[["a", "note", "b"]]
    .to_csv(index=False)
    .replace(",x;y", ', "x, y"'),
    "aligned": FRAME.to_string(index=False),
    "comments among spaces": FRAME.to_csv(sep=" ", index=False).replace("\n-", "\n# new\n-"),
    "a line for Excel": "sep=;\n" + FRAME.b.rename(index=str).to_csv(sep=";", decimal=",")[1:],
    "write.table with an empty column": FRAME.assign(note=None)
    .rename(index=str)
    .to_csv(sep="\t", quoting=2)[3:]
    .replace('""', ""),
    "no last line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_table_reads_like_the_clean_one(text):
    for encode in [str] if "\r" in text else ENCODINGS.values():
        np.testing.assert_array_equal(read_draws(file(encode(text)), "b"), B)


@pytest.mark.parametrize(
    ("contents", "var"),
    [
        (saved(np.savetxt, B), None),
        (saved(np.savetxt, THETA[0]), "x[1]"),
        (pandas.Series(B).to_csv(), None),
        (pandas.Series(B).to_csv(index=False), None),
        (pandas.DataFrame(THETA[0]).to_csv(index=False), "1"),
        (saved(np.savetxt, B, footer="done"), None),
        (saved(np.savetxt, THETA[0], header="draws"), "x[1]"),
        (b"# draws of mu\n\n" + saved(np.savetxt, B), None),
        (b"Draws of mu\n\n" + saved(np.savetxt, B), None),
        (saved(np.save, B), None),
        (saved(np.save, THETA[0]), "x[1]"),
        (saved(np.save, FRAME.to_records()), "b"),
        (saved(np.savez_compressed, a=B + 1, b=B, more=np.array([{}])), "b"),
    ],
    ids=range(13),
)
def test_arrays_and_tables_with_no_names(contents, var):
    np.testing.assert_array_equal(read_draws(file(contents), var), B)


def test_every_format_gives_the_same_chains():
    long = pandas.DataFrame(
        THETA.transpose(1, 0, 2).reshape(-1, 2), columns=["theta[1]", "theta[2]"]
    )
    file(formats.CODA_INDEX, "CODAindex.txt")
    for files in (
        [file(stan(chain), f"{i}.csv") for i, chain in enumerate(THETA)],
        [file(formats.coda(chain), f"CODAchain{i}.txt") for i, chain in enumerate(THETA)],
        ["CODAindex.txt", *(file(formats.coda(c), f"run {i}") for i, c in enumerate(THETA))],
        file(formats.arviz(THETA), "a.nc"),
        file(saved(formats.emcee), "a.h5"),
        file(saved(np.savez, theta=THETA), "a.npz"),
        file(gzip.compress(long.assign(Chain=[1, 2] * 12).to_csv().encode()), "long.csv.gz"),
    ):
        draws = read_draws(files, discard=2)
        np.testing.assert_array_equal(draws, THETA[:, 2:].reshape(-1, 2))
        assert draws.chains == (10, 10)
    np.testing.assert_array_equal(
        read_draws("a.nc", "THETA[south]", group="prior").values[:12], B + 9
    )


@pytest.mark.parametrize("word", ["1", "true"])
@pytest.mark.parametrize(("thin", "rows"), [(1, 10), (3, 4)])
@pytest.mark.parametrize("marker", [True, False])
def test_stans_warm_up_is_left_out_and_counted(word, thin, rows, marker):
    draws = read_draws(
        file(stan(THETA[0], saved=word, warm=10, thin=thin, marker=marker)), "theta.2"
    )
    np.testing.assert_array_equal(draws, B)
    assert re.search(rf"\b{rows} rows of warm-up", repr(draws))
    assert len(read_draws(file(stan(THETA[0], saved="false", warm=10)))) == 12
    renamed = stan(THETA[0], saved=word, warm=10, thin=thin, marker=marker).replace("lp__", "Lp")
    np.testing.assert_array_equal(read_draws(file(renamed), "theta.2"), B)


@pytest.mark.parametrize("row", ["1,#DIV/0!", "0.5,about 2", "-,-", "0.5x,0.3 kg"])
def test_a_mistyped_first_row_is_not_taken_for_the_header(row):
    with pytest.raises(InputError, match="line 2 "):
        read_draws(file(CLEAN.replace("a,b\n", f"a,b\n{row}\n")), "b")


def test_a_name_has_many_spellings_unless_they_tell_columns_apart():
    for name in ("theta.2", "theta[2]", "THETA[2]", "theta[ 2 ]"):
        np.testing.assert_array_equal(read_draws(file(stan(THETA[0])), name), B)
    both = file(CLEAN.replace("a,b", "theta.1,THETA[1]"))
    np.testing.assert_array_equal(read_draws(both, "THETA.1"), B)
    with pytest.raises(InputError, match="2 columns could be"):
        read_draws(both, "Theta[1]")


@pytest.mark.parametrize(
    "text",
    [stan(THETA[0])[:-3], stan(THETA[0])[:-12], CLEAN[:-12], saved(np.savetxt, THETA[0])[:-5]],
    ids=range(4),
)
def test_a_cut_line_is_refused_unless_the_user_accepts_it(text):
    var = ["a", "b"] if text[:1] == "a" else None
    with pytest.raises(InputError, match=r"cut\.csv: line .* cut short.* --partial"):
        read_draws(file(text, "cut.csv"), var)
    draws = read_draws("cut.csv", var, partial=True)
    np.testing.assert_array_equal(draws, THETA[0, :-1])
    assert "1 row cut short" in draws.notes[0]


def test_unequal_and_interrupted_chains():
    files = [file(stan(THETA[0]), "long.csv"), file(stan(THETA[1, :5]), "short.csv")]
    padded = np.where(np.arange(24).reshape(2, 12, 1) < 17, THETA, np.nan)
    for given, name in ((files, "short.csv"), (file(formats.arviz(padded), "a.nc"), "a.nc")):
        with pytest.warns(LimitWarning, match=f"5 draws in {name}"):
            assert read_draws(given, partial=True).chains == (12, 5)
    with pytest.raises(InputError, match=r"7 rows of NaN, which may be failed draws.* --partial"):
        read_draws("a.nc")
    draws = read_draws(file(saved(formats.emcee, padding=38)))
    assert "stopped after 12 of 50" in draws.notes[1]
    np.testing.assert_array_equal(draws, THETA.reshape(-1, 2))


def test_files_are_joined_by_name_and_not_by_place():
    first, second = (
        file(FRAME.set_axis([f"t[{c}]" for c in k], axis=1).to_csv(), k) for k in ("pq", "qp")
    )
    np.testing.assert_array_equal(read_draws([first, second]).values[12:], THETA[0, :, ::-1])
    with pytest.raises(InputError, match="same variables"):
        read_draws([file(FRAME.a.to_csv(), "a"), file(FRAME.b.to_csv(), "b")])


def test_sizes_and_weights():
    file(FRAME.assign(h=[0.1, 0.5] * 6, w=range(12)).to_csv())
    rungs = read_ladder("draws", "b", size="h", weights="w", independent=True)
    assert rungs[0.5].mean() == pytest.approx(np.average(B[1::2], weights=range(1, 12, 2)))
    assert (list(rungs), rungs[0.1].chains) == ([0.1, 0.5], None)
    with pytest.raises(InputError, match="read_ladder"):
        read_draws(file(FRAME.assign(n=[10, 100] * 6).to_csv()), "b")


class Bomb:
    def __reduce__(self):
        return Path("unpickled").touch, ()


@pytest.mark.parametrize(
    ("contents", "var", "message"),
    [
        (CLEAN, None, "several variables"),
        ("b\n1.2.3\n" + "0.5\n" * 6, None, "line 2 holds"),
        (saved(np.save, np.zeros((0, 5))), None, "0 draws"),
        (CLEAN, "bb", "Did you mean 'b'"),
        (CLEAN + "1,NA\n2,inf\n3,1\n", "b", "line 14 has no value .* 2 of 15"),
        (CLEAN + "1\n2,3\n", "b", "line 14 has 1 cells"),
        (FRAME.to_csv() + "Total,1,2\n", "b", "row of totals"),
        (pandas.Series([1.5, np.nan, 2.5], name="b").to_csv(index=False), "b", "no value"),
        ("1,25\n3,75\n2,5\n", None, "decimal comma"),
        ("", None, "is empty"),
        (stan(THETA[0, :0], saved="1", warm=9, marker=False), None, "within its warm-up"),
        (saved(np.save, [1, np.nan]), None, "1 NaN"),
        (saved(np.save, [1j, 2]), None, "real numbers"),
        (saved(np.save, np.zeros((50, 4, 2))), None, "more chains than draws"),
        (saved(np.save, np.array([Bomb()])), None, "never loaded"),
        (pickle.dumps(Bomb()), None, "never loaded"),
        (saved(np.save, B)[:-9], None, "file is whole"),
        (formats.CODA_INDEX, None, "its chain files"),
    ],
    ids=range(18),
)
def test_a_doubtful_file_is_refused(contents, var, message):
    with pytest.raises(InputError, match=message):
        read_draws(file(contents), var)
    assert not Path("unpickled").exists()


def test_a_huge_file_is_refused_before_it_takes_memory():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    file(saved(np.lib.format.write_array_header_1_0, header), "huge.npy")
    with open("huge.csv", "wb") as sparse:
        sparse.truncate(2**30)
    tracemalloc.start()
    for name in ("huge.npy", "huge.csv"):
        with pytest.raises(InputError, match="limit"):
            read_draws(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


@pytest.mark.parametrize(
    ("text", "more", "clients"),
    [(formats.LIBSVM, "client = 2", 2), (formats.LIBSVM, "", 1), (formats.LEAF, "", 2)],
    ids=range(3),
)
def test_libsvm_and_leaf_are_problem_data(text, more, clients):
    columns = read_data(file(text, "data"))
    features = [columns[name] for name in columns if name.isdecimal()]
    np.testing.assert_array_equal(features, [[0.5, 0, -2, 1], [0, 0.2, 0, 1], [-1, 1, 0, 0]])
    np.testing.assert_array_equal(np.array(columns["label"]) > 0, [1, 0, 1, 0])
    file(f'[problem]\nkind = "logistic"\ndata = "data"\nridge = 0.1\n{more}', "study.toml")
    assert study.outline(Path("study.toml"))[1].problem.dim == 4 * clients


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (formats.LIBSVM + "1 2:x\n", "line 6"),
        (formats.LIBSVM + "1 99999999999:1\n", "limit is 1,024"),
        (formats.LEAF[:-9], "not whole LEAF"),
    ],
    ids=range(3),
)
def test_doubtful_problem_data_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_data(file(text))


COUNTS = pandas.Series([3, 0, 12, 7, 7, 1, 25, 4, 2, 9, 3, 6], name="k")
PAIRS = "".join(f"{k + 2},{k}\n" for k in COUNTS)


@pytest.mark.parametrize(
    ("text", "var"),
    [
        (COUNTS.to_csv(), None),
        (COUNTS.rename(None).to_csv(), None),
        (COUNTS.to_csv(quoting=2), None),
        ("# j,k\n" + PAIRS, "k"),
        ("Counts\nj,k\n" + PAIRS, "k"),
        (COUNTS.astype(float).to_csv(header=False), None),
        (gzip.compress(COUNTS.to_csv().encode()), None),
    ],
    ids=range(7),
)
def test_whole_numbers_and_an_index_with_no_name(text, var):
    np.testing.assert_array_equal(read_draws(file(text), var), COUNTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Length, mm\n" + PAIRS, "decimal comma"),
        ("Counts\n" + COUNTS.to_csv(header=False), "decimal comma"),
        ("Length\n" + PAIRS, "decimal comma"),
        (CLEAN.replace("a,b", "10,100"), "--header 1 if it names them, and --header 0"),
        (CLEAN.replace("a,b", "size,100"), "--header 1 if it names them, and --header 0"),
        ("y\nfailed\n0.7\n0.1\n", "--header 1 if the lines below it are rows"),
        ("y\nlost at step 3\nlost at step 9\n" + "0.7\n0.1\n" * 3, "--header 1 if the lines"),
        ('""\n""\n' + "0.7\n0.1\n" * 3, "line 1 has no value"),
        ("0.5\n" + "0.7,0.2\n0.1,0.3\n" * 3, "line 1 has 1 cells"),
        (FRAME.b.to_csv(index=False) + f"{B.sum()}\n", "totals"),
        (FRAME.b.to_csv() + "Summe,3\n", "totals"),
        (stan(THETA[0], saved="1", warm=10) * 2, "joined"),
    ],
    ids=range(12),
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_draws(file(text))


def test_a_first_zero_is_a_draw_where_others_are_written_so():
    np.testing.assert_array_equal(read_draws(file("0\n0.5\n0\n1.5\n")), [0, 0.5, 0, 1.5])
    assert "line 1 was read as the header" in read_draws(file("0\n0.5\n0.0\n1.5\n")).notes[1]


def test_a_space_after_the_comma_makes_two_numbers():
    np.testing.assert_array_equal(read_draws(file(PAIRS.replace(",", ", ")), "x[1]"), COUNTS)
