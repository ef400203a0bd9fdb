"""A pytest plugin for running Python's tests of kernels on a machine that has a GPU and no Rust.

With OXIDE_LSP_RECORDING set to a file, `pytest -p tests.gpu.recorded_compiler` keeps there what the preview answers.
If the file exists already, it gives those answers back and starts no rustc. All else is as a user has it.
"""

import json
import os
from pathlib import Path

import cattrs
import pytest

from oxide_lsp.compile.embedded.backend import Embedded
from oxide_lsp.compile.result import Compilation, Entry

FOLDER = "<folder of the crate>"


def question_of(request):
    """The same on any machine."""
    names = {kernel.key: kernel.name for kernel in request.kernels}
    instances = [(names[key], generics) for key, generics in request.instances if key in names]
    return repr((Path(request.crates[0].spec.root).name, sorted(names.values()), instances, request.purpose.name))


def folder_of(request):
    return Path(request.crates[0].spec.root).parent.as_posix()


@pytest.fixture(scope="session", autouse=True)
def recorded_compiler():
    file = Path(os.environ["OXIDE_LSP_RECORDING"])
    is_recording = not file.exists()
    answers = {} if is_recording else json.loads(file.read_text())
    compile_for_real = Embedded.compile

    async def record(backend, request):
        compilation = await compile_for_real(backend, request)
        entries = {kernel.name: compilation.entries.get(kernel.key, []) for kernel in request.kernels}
        answers[question_of(request)] = json.dumps(cattrs.unstructure(entries)).replace(folder_of(request), FOLDER)
        return compilation

    async def replay(backend, request):
        answer = json.loads(answers[question_of(request)].replace(FOLDER, folder_of(request)))
        entries = cattrs.structure(answer, dict[str, list[Entry]])
        compilation = Compilation()
        for kernel in request.kernels:
            if entries[kernel.name]:
                compilation.entries[kernel.key] = entries[kernel.name]
            else:
                compilation.failures[kernel.key] = "it had none when it was recorded"
        return compilation

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Embedded, "compile", record if is_recording else replay)
        yield
    if is_recording:
        file.write_text(json.dumps(answers))
