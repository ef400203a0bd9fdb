import pytest

from oxide_lsp.workspace import versions
from tests.workspace import against_cargo


async def test_generated_workspaces_are_read_as_cargo_builds_them(tmp_path):
    assert await against_cargo.failures([*range(1, 11), 132, 228], tmp_path) == {}


@pytest.mark.parametrize(
    ("requirement", "inside", "outside"),
    [
        ("1.2", "1.9.0", "2.0.0"),
        ("^1.2.3", "1.2.3", "1.2.2"),
        ("0.2", "0.2.9", "0.3.0"),
        ("0.0.3", "0.0.3", "0.0.4"),
        ("0", "0.7.1", "1.0.0"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("=1.2", "1.2.7", "1.3.0"),
        ("1.*", "1.8.0", "2.0.0"),
        (">=1.2, <1.5", "1.4.9", "1.5.0"),
        (">1.2", "1.3.0", "1.2.9"),
    ],
)
def test_version_requirements(requirement, inside, outside):
    assert versions.matches(requirement, inside) and not versions.matches(requirement, outside)
    assert versions.matches("*", outside)
