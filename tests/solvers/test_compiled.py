import importlib
import sys

import numba.core.caching
import pytest

SOURCE = """
from graphcov._core.compiled import Kernel, Step

@Step
def double(x):
    return 2 * x

@Kernel
def quadruple(x):
    return double(double(x))
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load a kernel as a new process would, with a cache of its own."""
    (tmp_path / "loops.py").write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)

    def fresh():
        monkeypatch.delitem(sys.modules, "loops", raising=False)
        return importlib.import_module("loops").quadruple

    return fresh


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_cache_is_passed_by_and_then_renewed(load, tmp_path, suffix, kept):
    load().compiled(1)
    (file,) = tmp_path.rglob(f"*quadruple*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    for hits in (0, 1):
        kernel = load().compiled
        assert kernel(3) == 12
        assert kernel.stats.cache_hits.total() == hits


def test_a_full_disk_is_passed_by(load, monkeypatch):
    def refuse(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "_open_for_write", refuse)
    assert load().compiled(3) == 12
