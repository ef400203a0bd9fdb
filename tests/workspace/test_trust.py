from oxide_lsp.workspace import trust


def test_trust_covers_what_is_inside_a_folder_and_nothing_beside_it(tmp_path):
    trust.trust(tmp_path / "project")
    assert trust.is_trusted(tmp_path / "project") and trust.is_trusted(tmp_path / "project" / "src")
    assert not trust.is_trusted(tmp_path) and not trust.is_trusted(tmp_path / "project-2")
