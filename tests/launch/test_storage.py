import contextlib
import json
import random
from dataclasses import replace

import pytest

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.compile.result import Kind
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import storage
from oxide_lsp.launch.assumptions import AssumedGeometry, AssumedInstance, AssumedSharedMemory, GeometrySource
from oxide_lsp.launch.prepared import LaunchDiagnostic
from tests.launch.launches import PARTICLE, SOURCE, entry, part, prepare, with_one_buffer


def test_a_launch_comes_back_as_it_was_saved(tmp_path):
    mode = part("mode", Kind.SCALAR, variants=(("Add", 0), ("Multiply", None)))
    launch = prepare(entry(part("x", Kind.MATRIX, PARTICLE), mode), arguments={"mode": "Multiply"})
    assumptions = (AssumedInstance("k_f32", ("k_f32", "k_f64")), AssumedGeometry(GeometrySource.HOST_LAUNCH))
    description = replace(
        launch.description,
        assumptions=(*assumptions, AssumedSharedMemory(64), *launch.description.assumptions),
        diagnostics=(LaunchDiagnostic(Severity.WARNING, "launch-coverage", "too few", (SOURCE, 3)),),
        is_cooperative=True,
        shared_lengths={"TILE": 64},
    )
    storage.save(replace(launch, description=description, cubin=b"\x7fELF"), tmp_path)
    loaded = storage.load(tmp_path)
    assert (loaded.description, loaded.ptx, loaded.cubin) == (description, launch.ptx, b"\x7fELF")
    for name, value in launch.values.items():
        assert (loaded.values[name].dtype, loaded.values[name].tobytes()) == (value.dtype, value.tobytes())


def test_saving_again_leaves_no_old_cubin(tmp_path):
    storage.save(replace(with_one_buffer(), cubin=b"old"), tmp_path)
    storage.save(with_one_buffer(), tmp_path)
    assert storage.load(tmp_path).cubin is None


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 3}, "upgrade this one"),
        ({"grid": None}, "is not a prepared launch"),
        ({"assumed": ["anything"]}, "is not a prepared launch"),
    ],
)
def test_a_folder_that_cannot_be_read(tmp_path, changes, words):
    storage.save(with_one_buffer(), tmp_path)
    file = tmp_path / "launch.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    with pytest.raises(ToolError, match=words):
        storage.load(tmp_path)


def test_a_damaged_archive_is_read_or_refused(tmp_path):
    storage.save(with_one_buffer(), tmp_path)
    archive = tmp_path / "arguments.npz"
    whole = archive.read_bytes()
    for length in range(0, len(whole), 7):
        archive.write_bytes(whole[:length])
        with pytest.raises(ToolError, match="is not a prepared launch"):
            storage.load(tmp_path)
    generator = random.Random(0)
    for position in range(len(whole)):
        archive.write_bytes(whole[:position] + generator.randbytes(1) + whole[position + 1 :])
        with contextlib.suppress(ToolError):
            assert storage.load(tmp_path).values["out"].tolist() == [0] * 4


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ToolError, match="name another folder"):
        storage.save(with_one_buffer(), tmp_path / "file" / "launch")
