import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys, limits
sde = limits.JumpDiffusion(drift=sys.argv[1], diffusion="x/1e99")
end = limits.solve(sde, x0=1.0, save_at=[1], dt=1, solver="milstein", replicas=1).values.item()
print(end, "sympy" in sys.modules, "scipy.stats" in sys.modules)
"""


def solve(cache, drift="2*x"):
    environment = os.environ | {"LIMITLAB_CACHE": str(cache)}
    command = [sys.executable, "-c", PROGRAM, drift]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.slow
def test_a_hit_skips_heavy_imports_and_damage_does_no_harm(tmp_path):
    assert solve(tmp_path) == "3.0 True False\n"
    assert solve(tmp_path) == "3.0 False False\n"
    assert solve(tmp_path, "3*x") == "4.0 True False\n"
    cached = list(tmp_path.rglob("*.nb?"))
    assert cached
    for path in cached:
        path.write_bytes(b"damaged")
    assert solve(tmp_path).startswith("3.0")


def test_it_runs_where_no_cache_can_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert solve(tmp_path / "file" / "cache").startswith("3.0")
