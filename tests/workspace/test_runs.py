import pytest

from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files

GOOD = '[runs."a run"]\nfile = "src/../k.rs"\nkernel = "k"\ngrid = 2\nblock = [4, 8]\nrtol = 0\n'


def read(folder, text):
    (folder / runs.FILE_NAME).write_text(text)
    return runs.read(folder, Files())


def test_a_good_file_has_no_invalid_run(tmp_path):
    assert runs.read(tmp_path, Files()) == ([], [])
    (saved,), problems = read(tmp_path, f"version = 1\n\n{GOOD}")
    assert (saved.name, saved.line, saved.grid, saved.block, saved.rtol) == ("a run", 2, (2, 1, 1), (4, 8, 1), 0)
    assert (saved.path, problems) == ((tmp_path / "k.rs").as_posix(), [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("grid = [1, 1, 1, 1]", "give one to three numbers"),
        ("block = true", "give one to three numbers"),
        ("shared = -1", "give a number of bytes"),
        ("atol = nan", "give a number that is not negative"),
        ("args = [1]", "give a table"),
        ("blocks = 1", "has `blocks`, which is none of: file, kernel"),
    ],
)
def test_an_invalid_run_leaves_the_others_usable(tmp_path, line, words):
    (saved,), (problem,) = read(tmp_path, f'{GOOD}[runs.bad]\nfile = "k.rs"\nkernel = "k"\n{line}')
    assert saved.name == "a run" and problem.diagnostic.code == "invalid-run" and words in problem.diagnostic.message
    assert problem.source.line_of(problem.diagnostic.span.start) == 6


@pytest.mark.parametrize("text", ["runs = 1", f"other = 1\n{GOOD}"])
def test_a_file_of_another_shape_has_no_runs(tmp_path, text):
    saved, (problem,) = read(tmp_path, text)
    assert saved == [] and "has only `version`, and a table" in problem.diagnostic.message
