import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from limitlab.report import pages
from limitlab.store import publication
from limitlab.studies import catalogue
from tests.limitlab.conftest import BRIDGE, METROPOLIS, QUADRATIC


def save(text, name="study.toml"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def snapshot(folder):
    paths = (path for path in Path(folder).rglob("*") if ".limitlab" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def results(folder="out"):
    return json.loads(Path(folder, "results.json").read_text())["studies"]


def earlier_output():
    Path("out/plots").mkdir(parents=True)
    for name in ("report.html", "plots/study-qq.png"):
        save("earlier", f"out/{name}")
    save('{"versions": {"limitlab": "0"}, "studies": [{"name": "study"}]}', "out/results.json")
    return snapshot("out")


BAD = {
    "unstable drift": (
        METROPOLIS + '[limit]\nkind = "ou"\nmean_reversion = -1\nnoise_cov = 1',
        "pull back in every direction",
    ),
    "small eta0": (QUADRATIC.replace("eta0 = 3", "eta0 = 0.1"), "Take eta0 above 2/μ"),
    "indefinite": (QUADRATIC.replace("[[2, 0.5]", "[[-2, 0.5]"), "hessian is indefinite"),
    "infeasible": (
        QUADRATIC.replace("beta", "start = [1, 0]\nbeta"),
        "nearest feasible start is [0.5, -0.5]",
    ),
    "shapes": (QUADRATIC.replace("[1, -2]", "[1, -2, 3]"), "linear must be a list of 2 numbers"),
    "claim's shape": (
        QUADRATIC + '[limit]\nkind = "reset"\ndrift = [1]\nrate = 1',
        "for all 2 coordinates",
    ),
    "unknown key": (QUADRATIC.replace("alpha", "alhpa"), "Did you mean 'alpha'?"),
    "misplaced key": (QUADRATIC + "seed = 3", "Move it above the first table"),
    "unknown kind": (QUADRATIC.replace("lpsa", "LSPA"), "Did you mean 'lpsa'?"),
    "wrong pairing": (
        METROPOLIS.replace('"rwm"\nell', '"lpsa"\nalpha = 1\neta0'),
        "cannot run on a product",
    ),
    "missing table": (QUADRATIC.partition("[algorithm]")[0], "needs a [algorithm] table"),
    "nan": (QUADRATIC.replace("0.7", "nan"), "beta must be one finite number"),
    "quoted number": (QUADRATIC.replace("0.7", '"0.7"'), "must be a valid number"),
    "code": (METROPOLIS.replace("x**2/2", "open('made', 'w')"), "not plain arithmetic"),
    "code in a law": (
        METROPOLIS + "[limit]\nkind = 'law'\nlaw = 'norm(open(1))'",
        "not plain arithmetic",
    ),
    "invalid law": (
        METROPOLIS + '[limit]\nkind = "law"\nlaw = "beta(3)"',
        "Write beta(a, b, loc, scale)",
    ),
    "log density": (METROPOLIS.replace("x**2/2", "-x**2/2"), "minus the log density"),
    "half line": (METROPOLIS.replace("x**2/2", "x - log(x)"), "theorem does not apply"),
    "corner": (METROPOLIS.replace("x**2/2", "abs(x)"), "The chain can run, but"),
    "no trace": (
        METROPOLIS.replace('"product"\npotential = "x**2/2"', '"hilbert"\neigenvalues = "1/j"'),
        "no finite sum",
    ),
    "misspelt law": (
        METROPOLIS.replace("start = 2", 'start = "nrom(0, 1)"'),
        "Did you mean 'norm'",
    ),
    "points of a product": (METROPOLIS + "points = [0.5]", "is for a Hilbert target"),
    "too many modes": (BRIDGE + "modes = 5", "from 1 to 4"),
    "half a claim": (METROPOLIS + '[limit]\nkind = "rwm"\ndrift = 1', "together"),
    "not toml": (QUADRATIC.replace("0.7", "0,7"), "not valid TOML"),
    "newer format": ("format = 2\n" + QUADRATIC, "Upgrade limitlab"),
    "too large": (QUADRATIC.replace("300", "134217728"), "fewer replicas"),
    "overflow": (
        QUADRATIC.replace("alpha = 1", "alpha = 0.01").replace("100]", "10000]"),
        "Lower eta0",
    ),
}


@pytest.mark.parametrize(("text", "remedy"), BAD.values(), ids=BAD)
def test_bad_input_gets_one_message_and_leaves_earlier_output_whole(limitlab, text, remedy):
    before = earlier_output()
    outcome = limitlab("run", save(text), "--out", "out", "--quiet")
    errors = [line for line in outcome.stderr.splitlines() if not line.startswith("Warning")]
    assert (outcome.exit_code, len(errors)) == (2, 1)
    assert remedy in errors[0]
    assert snapshot("out") == before
    assert not Path("made").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_late_failure_leaves_earlier_output_whole(limitlab, monkeypatch, failure, status):
    before, fail = earlier_output(), mock.Mock(side_effect=failure)
    monkeypatch.setattr(pages, "write_page", fail)
    assert limitlab("run", save(QUADRATIC), "--out", "out").exit_code == status
    assert fail.called
    assert snapshot("out") == before


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures", "few_particles")
def test_same_results_on_one_and_two_threads(limitlab):
    studies = save(QUADRATIC), save(METROPOLIS.replace("x**2/2", "x**4/4"), "chain.toml")
    for threads in ("1", "2"):
        assert limitlab("run", *studies, "--out", threads, "--threads", threads).exit_code == 0
    assert limitlab("run", studies[0], "--out", "3", "--seed", "5").exit_code == 0
    assert Path("1/results.json").read_bytes() == Path("2/results.json").read_bytes()
    assert results("3")[0]["seed"] == 5
    assert results("3")[0]["checks"] != results("1")[0]["checks"]


@pytest.mark.usefixtures("no_pictures")
def test_exit_statuses_and_options(limitlab):
    assert limitlab("run", "wrong-limit", "--out", "out").exit_code == 1
    assert results()[0]["verdict"] == "disagrees"
    strict = limitlab("run", save(METROPOLIS), "--strict", "--quiet")
    assert (strict.exit_code, strict.stdout) == (1, "")
    assert "even a perfect sample may not agree" in strict.stderr
    assert limitlab("run", "study.toml", "--strict", "--tolerance", "0.4").exit_code == 0
    assert "Did you mean 'wrong-limit'" in limitlab("run", "wrong-limt").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ('kind = "reset"\ndrift = [1.25, 1.25]\nrate = 1', 0),
        ('kind = "reset"\ndrift = [-1.25, -1.25]\nrate = 1', 1),
        ('kind = "law"\nlaw = "expon(scale=1.25*sqrt(2))"', 0),
        ('kind = "law"\nlaw = "expon(0, 1)"', 1),
        ('kind = "ou"\nmean_reversion = [[1, 0], [0, 1]]\nnoise_cov = [[1, 0], [0, 1]]', 1),
    ],
)
@pytest.mark.usefixtures("no_pictures")
def test_a_study_can_state_its_own_claim(limitlab, claim, status):
    # The optimum is (−3/2, 3/2), where the gradient is (−5/4, −5/4).
    assert limitlab("run", save(f"{QUADRATIC}[limit]\n{claim}"), "--out", "out").exit_code == status
    assert results()[0]["limit"].startswith("Your claim")


def test_list_and_new(limitlab):
    assert {"rwm-bridge"} < set(catalogue.builtin()) <= set(limitlab("list").stdout.split())
    assert limitlab("new", "rwm-gaussian").exit_code == 0
    short = tomllib.loads(Path("rwm-gaussian.toml").read_text(encoding="utf-8"))
    whole = tomllib.loads(catalogue.builtin()["rwm-gaussian"].read_text(encoding="utf-8"))
    del whole["replicas"], whole["ladder"]["sizes"]
    assert short == whole
    save("mine", "rwm-gaussian.toml")
    assert limitlab("new", "rwm-gaussian").exit_code == 2
    assert Path("rwm-gaussian.toml").read_text() == "mine"


def test_the_other_package_named_limits_is_explained(tmp_path):
    (tmp_path / "limits").mkdir()
    (tmp_path / "limits/__init__.py").write_text('"""Rate limiting."""')
    outcome = subprocess.run(
        [sys.executable, "-m", "limitlab", "run"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert outcome.returncode == 2
    assert "environment of its own" in outcome.stderr


def test_the_command_starts_without_heavy_imports():
    program = "import sys, limitlab.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.slow
def test_a_move_that_fails_half_way_is_undone(limitlab, monkeypatch):
    before, replace, moved = earlier_output(), publication._replace, []

    def until_the_last(source, target):
        if target == Path("out/results.json"):
            raise OSError(28, "No space left")
        replace(source, target)
        moved.append(target.name)

    monkeypatch.setattr(publication, "_replace", until_the_last)
    assert limitlab("run", save(METROPOLIS), "--out", "out").exit_code == 2
    assert "report.html" in moved
    assert snapshot("out") == before


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (METROPOLIS, ("--target", "0.1"), "The rest is for LPSA"),
        (METROPOLIS.partition("[algorithm]")[0], (), "Give --dim"),
        (METROPOLIS.replace("start = 2", 'start = "stationary"'), ("--simulate=9",), "a burn-in"),
        (QUADRATIC, ("--dim", "9"), "for a sampler"),
        (QUADRATIC.partition("[algorithm]")[0], (), "Give --target"),
        (QUADRATIC, ("--target", "-1"), "target must be above 0"),
        (QUADRATIC, ("--learning-rate", "50"), "Lower --learning-rate"),
        (QUADRATIC, ("--decay", "2"), "from 0 to 1"),
    ],
)
def test_a_bad_question_gets_one_message_and_writes_nothing(limitlab, text, options, message):
    Path("study.toml").write_text(text)
    outcome = limitlab("plan", "study.toml", *options)
    assert (outcome.exit_code, Path("limitlab-out").exists()) == (2, False)
    assert message in outcome.stderr
