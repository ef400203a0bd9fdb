import fcntl
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.compile.projects import manifest, write
from tests.editors import vscode
from tests.server.projects import with_choices

SOURCE = """use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

fn position() -> usize {
    thread::index_1d().get()
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn halve(input: &[f32], mut out: DisjointSlice<f32>) {
        let i = position();
        if i < out.len() {
            let half = input[i] * 0.5;
            unsafe { *out.get_unchecked_mut(i) = half };
        }
    }
}

fn main() {}
"""
CORRECT = SOURCE.replace("fn position", "#[cuda_device::device]\nfn position")


@pytest.fixture(scope="session")
def vsix(tmp_path_factory, worker_id):
    """The packaged extension. The first worker that needs it builds it for all."""
    own_folder = tmp_path_factory.getbasetemp()
    shared_folder = own_folder if worker_id == "master" else own_folder.parent
    packaged = shared_folder / "oxide-lsp.vsix"
    with (shared_folder / "vsix.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not packaged.exists():
            shutil.copy(vscode.package(), packaged)
    return packaged


@pytest.fixture
def project(tmp_path):
    """rust-analyzer can check it too. Its rustc leaves a mark when the preview uses it."""
    folder = tmp_path / "my kérnels"
    mark = tmp_path / "compiled"
    write(folder, {"Cargo.toml": manifest("kernels") + "\n[workspace]", "src/main.rs": CORRECT})
    write(tmp_path, {"rustc": f'#!/bin/sh\ntouch "{mark}"\nexec rustc "$@"\n'})
    (tmp_path / "rustc").chmod(0o755)
    (folder / "oxide-lsp.toml").write_text(f'[compile]\nrustc = "{tmp_path}/rustc"\n[run]\non = "cpu"')
    return folder


@pytest.fixture
def tiles(project, env, tmp_path):
    """A second package in that folder, with a generic kernel, features and a dependency to fetch."""
    env.update(with_choices(project / "tiles", tmp_path))
    return project / "tiles"


@pytest.fixture
def env(tmp_path):
    return environment(tmp_path)


def environment(home):
    folders = {f"XDG_{kind}_HOME": str(home / kind) for kind in ("STATE", "DATA", "CACHE", "CONFIG")}
    return os.environ | folders | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
