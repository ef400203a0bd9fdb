import os

import pytest

from oxide_lsp.features import batch
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import Settings
from oxide_lsp.workspace.settings_file import settings_of
from tests.compile.projects import manifest, write
from tests.conftest import EXAMPLES


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "[compile]\ntimeout = 5\n# the timeout of a run\n[run]\ntimeout = -1 # wrong\n[prove]\ntimeout = 5",
        "version = 1\n\nrun.on = 'tpu' # wrong\n# on",
        "[run]\non = 'cpu'\n\n[compiler] # wrong\narch = 'sm_90'\n# compiler",
        "[compile]\narch = 'sm_90'\nfeatures = [ # wrong\n  'features',\n  1,\n]",
        "[rules]\nstride-zero = 'off'\n'stride.zero' = 'off' # wrong",
        "\n\nprove = { enable = true, timeot = 1 } # wrong",
        "# version\nversion = 7 # wrong",
    ],
)
def test_a_wrong_setting_is_reported_on_its_line(tmp_path, text, line_end):
    (tmp_path / "oxide-lsp.toml").write_bytes(text.replace("\n", line_end).encode("utf-8-sig"))
    _, problem = settings_of(tmp_path, Files(), Settings())
    span = problem.diagnostic.span
    assert problem.source.data[span.start : span.end].rstrip().endswith(b"# wrong")


@pytest.mark.parametrize("has_manifest", [False, True])
def test_a_path_that_is_not_utf8_is_refused(tmp_path, has_manifest):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    files = {"src/lib.rs": (EXAMPLES / "scale.rs").read_text()}
    write(folder, files | {"Cargo.toml": manifest("kernels")} if has_manifest else files)
    messages = [diagnostic.message for diagnostic in batch.check([tmp_path], compile_=True).diagnostics]
    assert messages and all("rename the file or its folder" in message for message in messages)
