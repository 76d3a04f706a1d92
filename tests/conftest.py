import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Every test has its own empty cache, no data but Adult, and a mirror on loopback that nobody serves."""
    monkeypatch.setenv("DPFAIR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("DPFAIR_DATA_MIRROR", "http://127.0.0.1:9")
    monkeypatch.delenv("DPFAIR_DATA_DIR", raising=False)
    monkeypatch.delenv("DPFAIR_READ_ONLY", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def real_data(monkeypatch):
    folder = os.environ.get("DPFAIR_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LSAC and ACS may not be bundled: set DPFAIR_TEST_DATA to a folder that holds them")
    monkeypatch.setenv("DPFAIR_DATA_DIR", folder)
    return Path(folder)
