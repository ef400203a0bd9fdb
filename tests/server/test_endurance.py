import os

from oxide_lsp.workspace import cache
from tests.server.endurance import CACHE_MEGABYTES, endure


async def test_rapid_edits_with_helpers_killed(tmp_path, cold_starts):
    found = await endure(tmp_path, 150)
    assert found.counts["kills"] and found.counts["fresh"] and found.counts["marked as stale"]
    assert found.lies == [] and found.left_behind == []
    assert 0 < found.cache_megabytes <= CACHE_MEGABYTES


def test_the_cache_loses_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("OXIDE_LSP_CACHE", str(tmp_path))
    for age, (kind, name) in enumerate(
        [("ptx", "newest"), ("builds", "old"), ("libraries", "used"), ("debug", "older")]
    ):
        folder = cache.entry(kind, name)
        (folder / "data").write_bytes(bytes(2**20))
        os.utime(folder, (1000 - age, 1000 - age))
    cache.entry("libraries", "used")
    assert [folder.name for folder in cache.trim(2.5)] == ["older", "old"]
    assert cache.size(tmp_path) == 2 * 2**20
