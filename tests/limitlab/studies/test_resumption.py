"""One answer, however the work is shared out or cut short."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5netcdf
import numpy as np
import pytest

import discrete
import limitlab as package
from limitcore import InputError
from limitcore.engine import checkpoints, cluster
from limitlab.store import output
from tests import processes
from tests.discrete.test_own import Walk
from tests.limitcore.engine.test_executor import SIMULATIONS
from tests.limitlab.conftest import BRIDGE, METROPOLIS, QUADRATIC
from tests.processes import newest_checkpoint, started, until

LONG = METROPOLIS.replace("300", "2048").replace("[4, 8]", "[8, 512]")


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize(
    ("text", "more", "share"),
    [
        (METROPOLIS, ("300", "600"), "50%"),
        (METROPOLIS, ("300", "100"), "100%"),
        (METROPOLIS, ("[4, 8]", "[4, 8, 20]"), "38%"),
        (QUADRATIC, ("[10, 100]", "[10, 100, 400]"), "25%"),
    ],
    ids=["more replicas", "fewer", "a larger dimension", "more steps"],
)
@pytest.mark.slow
def test_a_larger_study_reuses_the_work_done(run, text, more, share):
    run(text, "out")
    results, printed = run(text.replace(*more), "out")
    assert f"{share} came from checkpoints" in printed
    assert results == run(text.replace(*more), "fresh", "--checkpoint-every", "0")[0]


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.slow
def test_a_changed_study_and_a_damaged_checkpoint_are_noticed(run):
    run(METROPOLIS, "out")
    results, printed = run(changed := METROPOLIS.replace("ell = 1", "ell = 2"), "out")
    assert "has changed" in printed
    assert results == run(changed, "fresh")[0]
    assert len(list(Path("out/.limitlab/checkpoints").glob("*/"))) == 1
    assert "came from" in run(changed, "out")[1]
    pieces = sorted(Path("out").rglob("*.npz"))
    assert len(pieces) >= 2
    for i, path in enumerate(pieces):
        data = path.read_bytes()
        path.write_bytes(data[:-900] + bytes(99) + data[-801:] if i % 2 else data[: 99 * i])
    again, printed = run(changed, "out")
    assert again == results
    assert "came from" not in printed


def size_of(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.slow
def test_finished_work_is_stored_once_and_is_not_simulated_again(run):
    text = QUADRATIC.replace("300", "2000")
    results = run(text, "out")[0]
    # Of a replica's 28 numbers, data/ lacks 4 of its generator, 4 spare normals and 4 projections.
    most = 2000 * 12 * 8
    assert size_of("out/.limitlab/checkpoints") < most
    again, printed = run(text, "out")
    assert (again, "100% came from" in printed) == (results, True)
    assert not Path("out/set-aside").exists()

    run(text.replace("2000", "64"), "out")
    assert size_of("out/.limitlab/checkpoints") < most
    shutil.rmtree("out/set-aside")
    again, printed = run(text, "out")
    assert (again, "100% came from" in printed) == (results, False)


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_edited_data_do_not_come_back_as_checkpoints(run):
    results = run(QUADRATIC, "out")[0]
    with h5netcdf.File("out/data/study.nc", "r+") as file:
        file["state"][...] = 0.0
    again, printed = run(QUADRATIC, "out")
    assert (again, "came from" in printed) == (results, False)
    assert Path("out/data/study.edited-1.nc").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures", "few_particles")
def test_functionals_in_another_order_are_not_taken_from_the_old_columns(run):
    orders = 'a = "x", b = "x**2"', 'b = "x**2", a = "x"'
    first, second = (BRIDGE.replace('"<b>$area$" = "x"', each) for each in orders)
    run(first, "out")
    assert run(second, "out")[0] == run(second, "fresh")[0]


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_a_short_or_another_run_leaves_longer_and_unfinished_work(limitlab, run, monkeypatch):
    run(QUADRATIC, "out")
    run(QUADRATIC.replace("[10, 100]", "[7, 30]"), "out")
    assert "100% came from" in run(QUADRATIC, "out")[1]

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    Path("study.toml").write_text(METROPOLIS)
    with monkeypatch.context() as patch:
        patch.setattr("limitlab.addition.Addition.finish", interrupt)
        assert "same command goes on" in limitlab("run", "study.toml", "--out", "out").stderr
    run(QUADRATIC, "out")
    assert "100% came from" in run(METROPOLIS, "out")[1]


@pytest.mark.slow
def test_edited_files_are_kept_stale_figures_go_and_mixed_runs_are_refused(limitlab, run):
    run(QUADRATIC, "out")
    Path("out/tables/verdicts.tex").write_text("edited")
    Path("out/plots/study-forecast.pdf").write_text("edited")
    other = Path("out/data/study.nc").read_bytes()
    Path("study.toml").write_text(METROPOLIS)
    assert "kept as verdicts.edited-1.tex" in limitlab("run", "study.toml", "--out", "out").stderr
    assert Path("out/tables/verdicts.edited-1.tex").read_text() == "edited"
    assert [path.suffix for path in Path("out/plots").glob("*forecast*")] == [".pdf"]
    Path("out/data/study.nc").write_bytes(other)
    assert "from another run" in limitlab("report", "out").stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("plan", "mala-stationary"), "plots/mala-stationary-tuning.png"),
        (("paper", "--quick", "--figure", "1"), "figure-01-quick.png"),
    ],
)
def test_plan_and_paper_spare_other_peoples_files(limitlab, command, name):
    (theirs := Path("out", name)).parent.mkdir(parents=True)
    theirs.write_text("theirs")
    assert "in the way" in limitlab(*command, "--out", "out").stderr
    assert theirs.read_text() == "theirs"


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.slow
def test_changed_data_are_noticed(run):
    text = """replicas = 64
    problem = { kind = "least-squares", data = "d", label = "y", features = ["x"], ridge = 1 }
    algorithm = { kind = "lpsa", eta0 = 0.3, alpha = 0.6 }
    ladder.sizes = [9]"""
    for y in (3, 4):
        Path("d").write_text(f"y,x\n1,1\n0,2\n{y},4\n")
        assert ("has changed" in run(text, "out")[1]) == (y == 4)
        assert Path("out/set-aside/study-1").exists() == (y == 4)


@pytest.mark.usefixtures("no_pictures")
def test_a_full_disk_a_second_run_and_other_peoples_files(limitlab, run, monkeypatch):
    expected, written = run(METROPOLIS, "fresh")[0], []
    theirs = [Path("out", name) for name in ("notes.txt", "plots/mine.png", "data/study.nc")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("theirs")
    asked = ("run", "study.toml", "--out", "out", "--threads", "1")
    assert "no record of writing it" in limitlab(*asked).stderr
    theirs[-1] = theirs[-1].rename("out/data/other.nc")
    with output.locked(Path("out")):
        assert "Another limitlab is writing" in limitlab(*asked).stderr

    def fill_up(path, data, write=checkpoints.write_whole):
        written.append(path)
        if len(written) > 2:
            raise OSError(28, "No space left on device")
        write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "write_whole", fill_up)
        assert "has room" in limitlab(*asked).stderr
    results, printed = run(METROPOLIS, "out")
    assert (results, "33% came from" in printed) == (expected, True)
    assert [path.read_text() for path in theirs] == ["theirs"] * 3


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_ctrl_c_and_a_kill_then_the_same_answer(run):
    expected = run(LONG, "fresh")[0]
    command = ("limitlab", "run", "study.toml", "--out", "out", "--checkpoint-every", 0.05)
    for blow, status in ((signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL)):
        before = newest_checkpoint("out")
        with started(*command, "--quiet", stderr=subprocess.DEVNULL) as process:
            until(
                lambda t=before: (
                    newest_checkpoint("out") > t and any(Path("out").glob(".*/*/*/*-512-*/*.npz"))
                )
            )
            process.send_signal(blow)
            assert process.wait(60) == status
    results, printed = run(LONG, "out")
    assert results == expected
    assert "came from checkpoints" in printed
    assert not list(Path("out").rglob(".partial-*"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::limitcore.LimitWarning")
@pytest.mark.usefixtures("no_pictures")
def test_two_workers_give_the_same_numbers_even_if_one_is_killed(run, tmp_path, monkeypatch):
    with processes.cluster(tmp_path) as (client, workers):
        own = {"own": lambda **k: discrete.simulate(Walk(), over="dimension", sizes=[4], **k)[0]}
        for simulate in (SIMULATIONS | own).values():
            here, there = (simulate(replicas=200, rng=3, client=c).values for c in (None, client))
            np.testing.assert_array_equal(here, there)
        expected, keep, kept = run(LONG, "here")[0], checkpoints.Store.keep, []

        def kill_half_way(shelf, piece):
            keep(shelf, piece)
            kept.append(piece.step > 8)
            if sum(kept) == 2:
                workers[0].kill()

        with monkeypatch.context() as patch:
            patch.setattr(checkpoints.Store, "keep", kill_half_way)
            options = ("--scheduler", client.scheduler.address, "--checkpoint-every", "0.02")
            assert run(LONG, "there", *options)[0] == expected
        assert workers[0].poll() == -signal.SIGKILL
        monkeypatch.setattr(cluster, "code_digest", lambda: "another version")
        with pytest.raises(InputError, match="same ones everywhere"):
            package.run("study.toml", "refused", client=client)


@pytest.mark.filterwarnings("ignore::limitcore.LimitWarning")
def test_a_missing_extra_and_a_wrong_client_are_named(limitlab, monkeypatch):
    Path("study.toml").write_text(METROPOLIS)
    assert "address is empty" in limitlab("run", "study.toml", "--scheduler", "").stderr
    with pytest.raises(InputError, match=r"dask\.distributed\.Client"):
        package.run("study.toml", client="an address")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "extra `cluster`" in limitlab("run", "study.toml", "--scheduler", "x").stderr


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.slow
def test_an_open_bound_is_stored(run):
    claim = '[limit]\nkind = "sde"\ndrift = "-0.48*x"\ndiffusion = 0.98\nbounds = [-10, inf]\n'
    at_rest = METROPOLIS.replace("start = 2", 'start = "stationary"')
    results = json.loads(run("tolerance = 0.3\n" + at_rest + claim, "out")[0])
    assert results["studies"][0]["settings"]["limit"]["bounds"] == [-10, "inf"]
