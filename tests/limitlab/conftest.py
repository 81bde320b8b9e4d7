from pathlib import Path

import pytest
from typer.testing import CliRunner

from limitlab.cli import app

QUADRATIC = """title = "Small"
replicas = 300

[problem]
kind = "quadratic"
hessian = [[2, 0.5], [0.5, 1]]
linear = [1, -2]
constraints = [[1, 1]]
noise_cov = [[1, 0], [0, 1]]

[algorithm]
kind = "lpsa"
eta0 = 3
alpha = 1
beta = 0.7

[ladder]
sizes = [10, 100]
"""
METROPOLIS = """replicas = 300

[problem]
kind = "product"
potential = "x**2/2"

[algorithm]
kind = "rwm"
ell = 1
start = 2

[ladder]
sizes = [4, 8]
times = [1]
"""
BRIDGE = """replicas = 300

[problem]
kind = "bridge"
potential = "(x**2 - 1)**2"
beta = 4
ends = [-1, 1]

[algorithm]
kind = "rwm"
ell = 1
start = "line"

[ladder]
sizes = [4, 8]
times = [0.5]
points = [0.5]
functionals = { "<b>$area$" = "x" }
"""


@pytest.fixture
def limitlab(tmp_path, monkeypatch):
    """The command, run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("limitlab.report.pages.draw", lambda *_, **__: [])


@pytest.fixture
def run(limitlab):
    def once(text, out, *options):
        Path("study.toml").write_text(text)
        outcome = limitlab("run", "study.toml", "--out", out, *options)
        assert outcome.exit_code == 0, outcome.stderr
        return Path(out, "results.json").read_bytes(), outcome.stdout

    return once


@pytest.fixture
def few_particles(monkeypatch):
    """For a test that compares two outputs, to which the limit's accuracy does not matter."""
    for name in ("_PRODUCT_PARTICLES", "_HILBERT_PARTICLES"):
        monkeypatch.setattr(f"limits.metropolis.samplers.{name}", 2**13)
