"""A Cargo package in which there is something to choose: an instance, features, and whether to fetch."""

import subprocess

from tests.compile.projects import manifest, write

KERNELS = """use cuda_core::{CudaModule, CudaStream, LaunchConfig};
use cuda_device::{DisjointSlice, kernel, thread};

#[cfg(feature = "wide")]
const STEP: u32 = 2222;
#[cfg(not(feature = "wide"))]
const STEP: u32 = 1111;

#[kernel]
pub fn repeat<const N: u32>(mut out: DisjointSlice<u32>) {
    if let Some(cell) = out.get_mut(thread::index_1d()) {
        *cell = N * STEP;
    }
}

#[kernel]
pub unsafe fn stamp(to: *mut u32) {
    *to = constants::STAMP;
}

pub unsafe fn stamp_twice(stream: &CudaStream, module: &CudaModule, config: LaunchConfig, to: *mut u32) {
    cuda_host::cuda_launch! { kernel: stamp, stream: stream, module: module, config: config, args: [to] };
    cuda_host::cuda_launch! { kernel: stamp, stream: stream, module: module, config: config, args: [to] };
}
"""


def with_choices(folder, outside):
    """Writes it, and returns the variables for Cargo. `stamp` needs a git repository that is made under `outside`."""
    repository = outside / "constants"
    write(repository, {"Cargo.toml": manifest("constants"), "src/lib.rs": "#![no_std]\npub const STAMP: u32 = 4242;"})
    git = ["git", "-c", "user.name=tests", "-c", "user.email=tests@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=Start"]):
        subprocess.run([*git, *arguments], cwd=repository, check=True, capture_output=True)
    tables = f"""
        [workspace]

        [dependencies]
        constants = {{ git = "{repository.as_uri()}" }}

        [features]
        default = ["checked"]
        checked = []
        wide = []
    """
    write(folder, {"Cargo.toml": manifest("tiles", tables), "src/lib.rs": KERNELS})
    return {"CARGO_HOME": str(outside / "cargo-home")}
