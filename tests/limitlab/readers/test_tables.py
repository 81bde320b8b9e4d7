"""Tables of draws: no row is dropped and no variable is pooled without a word."""

import gzip
import io
import json
import struct
import tracemalloc

import numpy as np
import openpyxl
import pandas
import pytest

from limitcore import InputError
from limitlab import read_draws, read_ladder
from limitlab.readers.tables import delimited
from tests.limitlab.readers.formats import CONTAINERS, FRAME, THETA, file, workbook, zipped
from tests.limitlab.readers.test_draws import CLEAN, LAYOUTS, B

each_container = pytest.mark.parametrize("save", CONTAINERS.values(), ids=CONTAINERS)
COUNTS = pandas.DataFrame(np.random.default_rng(0).poisson(9, (12, 3)))


@each_container
def test_each_container_gives_the_same_chains(save):
    frame = FRAME.assign(chain=[1, 2] * 6, note=["mean", "missing", "x, y"] * 4)
    draws = read_draws(file(save(frame)), ["a", "b"])
    np.testing.assert_array_equal(draws, np.concatenate([THETA[0, ::2], THETA[0, 1::2]]))
    assert draws.chains == (6, 6)
    assert "read 12 rows, in 2 chains." in draws.notes[0]
    assert "pooled over the column 'note'" in draws.notes[1]


@each_container
def test_diverged_replicas_are_missing_values(save):
    frame = FRAME.copy()
    frame.iloc[[0, 3, 4, 8]] = np.nan
    with pytest.raises(InputError, match=r"no value.* in column 'b', where 4 of 12 cells"):
        read_draws(file(save(frame)), "b")


@pytest.mark.parametrize("separator", ";\t ")
def test_an_empty_row_is_missing_with_any_separator(separator):
    frame = FRAME.copy()
    frame.iloc[[2, 11]] = np.nan
    with pytest.raises(InputError, match=r"line 4 has no .* 1 of 11 .* 1 empty row after"):
        read_draws(file(frame.to_csv(index=False, sep=separator)), "b")


@pytest.mark.parametrize("word", ["None", "<NA>", "missing"])
@pytest.mark.parametrize("header", [True, False])
def test_a_missing_first_draw_is_no_header(word, header):
    text = pandas.Series([None, None, *B], name="b").to_csv(index=False, header=header, na_rep=word)
    with pytest.raises(InputError, match=f"line {1 + header} has no value .* 2 of 14"):
        read_draws(file(text))


def test_a_named_variable_tells_the_header():
    with pytest.raises(InputError, match="line 2 holds 'failed'"):
        read_draws(file(CLEAN.replace("a,b\n", "a,b\nfailed,failed\n")), "b")


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("hashed", [range(12), [0, 5, 11]])
def test_a_label_may_start_with_a_hash(header, hashed):
    labels = [f"{'#' if i in hashed else 'r'}{i}" for i in range(12)]
    text = "# A comment, of two cells\n" * header + FRAME.set_axis(labels).to_csv(header=header)
    np.testing.assert_array_equal(read_draws(file(text), "b" if header else "x[2]"), B)


def test_what_is_left_out_is_counted():
    text = "Run 7\n" + CLEAN.replace("\n-", "\n\n-", 1) + ",\n"
    assert read_draws(file(text), "b", discard=3).notes == (
        "draws: read 9 rows, in 1 chain. Left out: 1 row above the header, 1 blank line, 1 empty "
        "row after the table, 3 rows discarded, 3 from each chain.",
    )


FAILURES = ["#ZAHL!", "#ERROR!", "#SPILL!", "#ЧИСЛО!", "#N/D", "Err:502", "NA", "failed", "# lost"]


@pytest.mark.parametrize("mark", FAILURES)
@pytest.mark.parametrize("columns", [["b"], ["a", "b"], ["b", "a"]], ids="".join)
@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [2, 5, 8, 11], list(range(3, 12))], ids=str)
def test_a_failed_draw_is_a_row_whatever_it_holds(mark, columns, rows):
    frame = FRAME[columns].astype(object)
    frame.loc[rows, "b"] = mark
    with pytest.raises(InputError, match=f"line {rows[0] + 2} .* {len(rows)} of 12 cells"):
        read_draws(file(frame.to_csv(index=False)), "b")


@pytest.mark.parametrize("mark", FAILURES[:7])
def test_failed_draws_at_the_top_are_no_header(mark):
    with pytest.raises(InputError, match=r"line 1 .* 2 of 14 cells"):
        read_draws(file(f"{mark}\n{mark}\n" + FRAME.b.to_csv(index=False, header=False)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b\n" + "0.5\n\n\n0.7\n\n" * 4 + "0.1\n", "line 3 has no value .* 12 of 21"),
        (CLEAN + "# again\n5,6\n", "line 14 has 1 cells.* 1 of 14 lines"),
        (CLEAN * 2, "line 14 repeats the header"),
        ("# a b\n1 2\n# note\n\n3 4\n# note\n5 x\n", "line 7 holds 'x'"),
        ("a,b\n1,2,3\n1,5,6\n1,8,9\n", "line 1 names 2 columns"),
    ],
    ids=range(5),
)
def test_no_line_below_the_header_is_dropped(text, message):
    with pytest.raises(InputError, match=message):
        read_draws(file(text), "b")


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return file(buffer.getvalue())


def test_a_sheets_errors_are_failed_draws_at_either_end():
    numbers, errors = [[x] for x in B], [["#NUM!"]] * 3
    with pytest.raises(InputError, match=r"row 14 has no value, or an error,.* 3 of 15"):
        read_draws(sheet(["b"], *numbers, *errors))
    with pytest.raises(InputError, match=r"row 1 has no value, or an error,.* 3 of 15"):
        read_draws(sheet(*errors, *numbers))
    np.testing.assert_array_equal(read_draws(sheet([], ["b"], *numbers, [None], ["\u00a0"])), B)


def test_typed_cells_keep_their_values_under_any_decimal_mark():
    name = sheet(["#", "b"], [1, 1.125], [2, "1.125"], [3, "2,5"])
    np.testing.assert_array_equal(read_draws(name, decimal=","), [1.125, 1125, 2.5])
    name = file('{"b": [1.125, "2,5", 3]}')
    np.testing.assert_array_equal(read_draws(name, decimal=","), [1.125, 2.5, 3])


def test_an_option_settles_each_doubt():
    name = file(COUNTS.to_csv(index=False))
    for var in (None, "x[1]"):
        with pytest.raises(InputError, match="--header 1 if it names them, and --header 0 if"):
            read_draws(name, var)
    np.testing.assert_array_equal(read_draws(name, "1"), COUNTS[1])
    np.testing.assert_array_equal(read_draws(name, "1", header=1), COUNTS[1])
    np.testing.assert_array_equal(read_draws(name, "x[1]", header=0), [1, *COUNTS[1]])
    with pytest.raises(InputError, match=r'--decimal "\." if it is two'):
        read_draws(file("1,25\n3,75\n2,5\n"))
    np.testing.assert_array_equal(read_draws(name, decimal=","), [1.25, 3.75, 2.5])
    np.testing.assert_array_equal(read_draws(name, "x[1]", decimal="."), [25, 75, 5])
    with pytest.raises(InputError, match=r"thousands separator.*--decimal"):
        read_draws(file("a;b\n1;1.250\n2;980\n3;2.500\n"), "b")
    np.testing.assert_array_equal(read_draws(name, "b", decimal=","), [1250, 980, 2500])
    np.testing.assert_array_equal(read_draws(name, "b", decimal="."), [1.25, 980, 2.5])
    with pytest.raises(InputError, match=r"line 2 holds '0\.5'"):
        read_draws(file("a;b\n1;0.5\n2;0,7\n"), "b", decimal=",")


@pytest.mark.parametrize(
    "text",
    [CLEAN + "1,true\n", json.dumps([{"b": [0.5, True]}]), '{"b": [[1.5, 2], [true, 3]]}'],
    ids=range(3),
)
def test_true_among_numbers_is_an_error(text):
    with pytest.raises(InputError, match=r"holds '[Tt]rue'"):
        read_draws(file(text), "b")


@pytest.mark.parametrize(("word", "summary"), [("Mean", np.mean), ("Sum", np.sum)])
def test_a_summary_is_told_from_a_method_by_its_value(word, summary):
    def table(value):
        rows = pandas.DataFrame({"run": [*"abcdef", word, *"ghijkl"], "b": np.insert(B, 6, value)})
        return file(rows.to_csv(index=False))

    assert len(read_draws(table(0.25), "b")) == 13
    for rows in (B, B[:6]):
        with pytest.raises(InputError, match="line 8 looks like a row of totals"):
            read_draws(table(summary(rows)), "b")


@each_container
def test_logarithms_of_weights(save):
    logs = np.arange(12.0) - 2000
    frame = pandas.DataFrame({"b": B, ".log_weight": logs, ".draw": range(12)})
    draws = read_draws(file(save(frame)))
    assert draws.mean() == pytest.approx(np.average(B, weights=np.exp(logs + 2000)))
    assert "logarithms of weights" in draws.notes[-1]


def test_each_size_has_its_own_scale_of_weights():
    text = "n,b,.log_weight\n1,5,0\n1,7,-Inf\n2,1,-900\n2,3,-900\n"
    rungs = read_ladder(file(text), size="n")
    assert [draws.mean() for draws in rungs.values()] == [5, 2]


def test_a_long_table_is_not_pooled():
    long = FRAME.assign(Chain=[1] * 6 + [2] * 6).melt("Chain", var_name="Parameter")
    draws = read_draws(file(long.to_csv(index=False)), ["b", "a"])
    np.testing.assert_array_equal(draws, THETA[0, :, ::-1])
    assert draws.chains == (6, 6)
    with pytest.raises(InputError, match="no variable 'value'"):
        read_draws("draws", "value")


@pytest.mark.parametrize("pack", [str, lambda text: zipped({"fit.json": text})])
def test_chains_in_json(pack):
    chains = [
        {"theta[1]": list(c[:, 0]), "theta[2]": list(c[:, 1]), "v": c.tolist()} for c in THETA
    ]
    for name in ("theta", "v"):
        draws = read_draws(file(pack(json.dumps(chains))), name)
        np.testing.assert_array_equal(draws, THETA.reshape(-1, 2))
        assert draws.chains == (12, 12)
    del chains[1]["theta[2]"]
    with pytest.raises(InputError, match=r"row 13 has no value .* 12 of 24"):
        read_draws(file(pack(json.dumps(chains))), "theta")


@pytest.mark.parametrize(
    "contents",
    [workbook(one=FRAME + 1, two=FRAME), zipped({"one": (FRAME + 1).to_csv(), "two": CLEAN})],
    ids=["sheets", "files"],
)
def test_one_of_several_tables_is_named(contents):
    with pytest.raises(InputError, match='--group "one"'):
        read_draws(file(contents), "b")
    np.testing.assert_array_equal(read_draws("draws", "b", group="two"), B)


def test_a_sheet_keeps_its_row_numbers():
    book = openpyxl.Workbook()
    for row, value in enumerate(["b", 0.5, 0.7, "high", 0.1, 0.3, 0.2], 3):
        book.active.cell(row, 2, value)
    book.save(buffer := io.BytesIO())
    with pytest.raises(InputError, match="row 6 holds 'high'"):
        read_draws(file(buffer.getvalue()))
    book.active["XFD1048576"] = "stray"
    book.save(buffer := io.BytesIO())
    with pytest.raises(InputError, match=r"reaches to XFD1048576 .* limit"):
        read_draws(file(buffer.getvalue()))


def test_blocks_change_neither_numbers_nor_lines(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 25)
    noted = FRAME.assign(note=['5" tall', "two\n# lines, quoted", ""] * 4).to_csv(index=False)
    noted = noted.replace('"5"" tall"', '5" tall')
    for text in (*LAYOUTS.values(), noted):
        np.testing.assert_array_equal(read_draws(file(text), "b"), B)
    with pytest.raises(InputError, match="line 18 holds 'x'"):
        read_draws(file(noted + "1,x,\n"), "b")


def test_the_limit_is_on_the_unpacked_size(monkeypatch):
    archive = bytearray(zipped({"a.csv": CLEAN}))
    struct.pack_into("<I", archive, archive.rfind(b"PK\x01\x02") + 24, 2**30)
    with pytest.raises(InputError, match="limit of 500 MB, unpacked"):
        read_draws(file(bytes(archive)), "b")
    monkeypatch.setattr("limitlab.readers.samplers.formats.MOST_MEGABYTES", 1)
    file(gzip.compress(b"1\n" * 2**20) * 1000)
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 1 MB, unpacked"):
        read_draws("draws")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def test_a_comment_line_with_no_words_is_no_header(tmp_path):
    (path := tmp_path / "draws.txt").write_text("#\n a b\n1.5 2.5\n3.5 4.5\n")
    assert np.asarray(read_draws(path, "b")).tolist() == [2.5, 4.5]
