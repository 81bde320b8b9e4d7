import os
import subprocess
import sys

import numpy as np
import pytest

from limitcore import InputError
from limitcore.engine import compiler

PROGRAM = """
import sys, limits
sde = limits.JumpDiffusion(drift=sys.argv[1], diffusion="x/1e99")
end = limits.solve(sde, x0=1.0, save_at=[1], dt=1, solver="milstein", replicas=1).values.item()
print(end, "scipy.stats" in sys.modules)
"""


def solve(cache, drift="2*x"):
    environment = os.environ | {"LIMITLAB_CACHE": str(cache)}
    command = [sys.executable, "-c", PROGRAM, drift]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.slow
def test_a_hit_compiles_nothing_and_damage_does_no_harm(tmp_path):
    assert solve(tmp_path) == "3.0 False\n"
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert solve(tmp_path) == "3.0 False\n"
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert solve(tmp_path, "3*x") == "4.0 False\n"
    cached = list(tmp_path.rglob("*.nb?"))
    assert cached
    for path in cached:
        path.write_bytes(b"damaged")
    assert solve(tmp_path).startswith("3.0")


@pytest.mark.slow
def test_it_runs_where_no_cache_can_be_made(tmp_path):
    (tmp_path / "file").touch()
    assert solve(tmp_path / "file" / "cache").startswith("3.0")


def flipped(data, rng):
    """With one to three bits changed, each as likely in a header as in the rest."""
    damaged = bytearray(data)
    for place in {rng.integers(rng.choice([min(len(data), 200), len(data)])) for _ in range(3)}:
        damaged[place] ^= 1 << rng.integers(8)
    return bytes(damaged)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """A function that builds a small kernel as a new process would, and says if it compiled."""
    (tmp_path / "small_kernel.py").write_text("def scale(x):\n    return FACTOR * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LIMITLAB_CACHE", str(tmp_path / "cache"))

    def build():
        monkeypatch.setattr(compiler, "_KERNELS", {})
        scale = compiler.kernel("small_kernel", "scale", "f8(f8)", definitions=lambda: "FACTOR = 3")
        assert scale(2.5) == 7.5
        return not scale.stats.cache_hits

    return build


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_cache_is_mended(own_cache, tmp_path, seed):
    rng = np.random.default_rng(seed)
    assert [own_cache(), own_cache()] == [True, False]
    (source,), (code,) = (list(tmp_path.glob(f"cache/*.{suffix}")) for suffix in ("py", "nbc"))
    whole = source.read_bytes()
    for damaged in (flipped(whole, rng), whole.replace(b"FACTOR = 3", b"FACTOR = 7"), b""):
        source.write_bytes(damaged)
        own_cache()
        assert source.read_bytes() == whole
    data = code.read_bytes()
    for damaged in (flipped(data, rng), data[:900] + bytes(200) + data[1100:]):
        code.write_bytes(damaged)
        assert [own_cache(), own_cache()] == [True, False]


def test_numba_without_its_compiler_is_named(own_cache, monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    with pytest.raises(InputError, match="NUMBA_DISABLE_JIT"):
        own_cache()


def test_a_numba_without_the_private_attributes_is_named(monkeypatch):
    from limitcore import InputError
    from limitcore.engine import machine_code

    monkeypatch.setattr(machine_code.caching.Cache, "__init__", lambda self, function: None)
    with pytest.raises(InputError, match="_cache_file"):
        machine_code.require_known_numba.__wrapped__()
